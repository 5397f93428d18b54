"""Brings a database up to this release's schema."""

import asyncio
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import exc

from schedlab_common.retry import keep_trying
from schedlab_common.service import Service
from schedlab_common.settings import StoreSettings
from schedlab_common.store.database import Database
from schedlab_core.errors import InputError


def alembic_config() -> Config:
    config = Config()
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """One transaction under the write lock: of two at once, the second finds nothing to do."""
    config = alembic_config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    try:
        with database.transaction(write=True) as db:
            found = MigrationContext.configure(db).get_current_revision()
            if found and found not in known:
                raise InputError(
                    f"the database has schema {found}, which this schedlab does not know; "
                    "upgrade schedlab, or give it a database of its own"
                )
            config.attributes["connection"] = db
            command.upgrade(config, "head")
    except exc.DatabaseError as error:
        raise InputError(f"cannot set up the database: {error.orig}") from None


async def open_database(settings: StoreSettings, service: Service) -> Database:
    """Waits for the database, migrates it, and makes readiness depend on it."""
    database = Database(settings)
    service.closers.append(database.close)
    service.awaited = "the database"
    await keep_trying("reach the database", lambda: asyncio.to_thread(migrate, database))
    service.checks["database"] = database.check
    return database
