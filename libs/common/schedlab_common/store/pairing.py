"""One NATS store belongs to one database.

A service that was given another database, such as the default one on a further machine, would
know none of the runs: it would refuse their leases, drop their reports and sweep their tables.
"""

from functools import partial

from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError
from sqlalchemy import select

from schedlab_common.replication import leader_info
from schedlab_common.retry import keep_trying
from schedlab_common.service import Service
from schedlab_common.settings import StoreSettings
from schedlab_common.store.database import Database
from schedlab_common.store.migrate import open_database
from schedlab_common.store.schema import identity
from schedlab_common.streams import BLOBS, DATABASE_ID, open_streams
from schedlab_core.errors import InputError


async def open_stores(settings: StoreSettings, service: Service) -> tuple[Database, Client]:
    """Waits for the database and for NATS, and makes in each whatever is missing."""
    database = await open_database(settings, service)
    nc = await service.connect()
    js = await open_streams(nc, settings.nats_replicas, partial(setattr, service, "awaited"))
    await keep_trying("pair the database with NATS", lambda: check_pair(database, js))
    service.checks["jetstream"] = partial(leader_info, js, BLOBS)
    return database, nc


async def check_pair(database: Database, js: JetStreamContext) -> None:
    """Claims a store that has no database yet."""
    ours = await database.read(lambda db: db.execute(select(identity.c.id)).scalar_one().encode())
    try:
        theirs = (await js.get_last_msg(BLOBS, DATABASE_ID)).data
    except NotFoundError:
        # The leader refuses this if there is a claim after all, and the caller tries again.
        only_first = {api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: "0"}
        await js.publish(DATABASE_ID, ours, headers=only_first)
        return
    if theirs != ours:
        raise InputError(
            "this NATS holds the runs of another database; give the same --database-url to every "
            "gateway and metrics service. If that database is lost for good, delete the stream "
            f"{BLOBS}, or NATS's whole store"
        )
