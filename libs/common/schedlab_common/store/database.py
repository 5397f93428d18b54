"""The connection to SQLite or PostgreSQL, used from an event loop.

Writes take turns, across all processes: SQLite has one writer anyway, and on PostgreSQL an
advisory lock gives the same rule. Each is a few short statements, so this costs little, and no
function of the store has a race to think about.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy
from sqlalchemy import Connection, Engine, exc

from schedlab_common.logs import describe_error
from schedlab_common.settings import StoreSettings
from schedlab_common.store.sqlite_files import create_private, fold_log
from schedlab_core.errors import InputError

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_WRITE_LOCK = int.from_bytes(b"schedlab")
_TIMEOUT_S = 20
_READERS = 3
_URL_MEND = "write sqlite:///PATH or postgresql://USER@HOST:PORT/NAME"


class DatabaseUnavailable(ConnectionError):
    """The database is away or slow. A write that raises this may yet have happened."""


class Database:
    def __init__(self, settings: StoreSettings) -> None:
        self.engine = _engine(settings)
        self._writer = ThreadPoolExecutor(1, "sql-write")
        self._readers = ThreadPoolExecutor(_READERS, "sql-read")
        self._last_problem = ""

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(self._readers, False, lambda db: query(db, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(self._writer, True, lambda db: change(db, *args, **kwargs))

    async def check(self) -> None:
        """Readiness takes no token, so the cause, which names hosts and users, goes to the log."""
        try:
            await self.read(lambda db: db.exec_driver_sql("SELECT 1 FROM alembic_version").all())
        except (DatabaseUnavailable, exc.SQLAlchemyError) as error:
            if (problem := describe_error(error)) != self._last_problem:
                log.warning("the database: %s", problem)
            self._last_problem = problem
            raise DatabaseUnavailable("not available") from None
        self._last_problem = ""

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with self.engine.begin() as db:
                if db.dialect.name == "sqlite":
                    db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif write:
                    db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
                yield db
        except exc.DBAPIError as error:
            passing = exc.OperationalError | exc.InterfaceError | exc.InternalError
            if isinstance(error, passing) or error.connection_invalidated:
                raise DatabaseUnavailable(describe_error(error.orig or error)) from None
            raise

    def close(self) -> None:
        """Waits for SQLite's running statements, since an open connection would keep its log."""
        is_sqlite = self.engine.dialect.name == "sqlite"
        for pool in (self._writer, self._readers):
            pool.shutdown(wait=is_sqlite, cancel_futures=True)
        self.engine.dispose()
        if is_sqlite:
            fold_log(Path(str(self.engine.url.database)))

    async def _run(
        self, pool: ThreadPoolExecutor, write: bool, work: Callable[[Connection], T]
    ) -> T:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                call = partial(self._transact, write, work)
                return await asyncio.get_running_loop().run_in_executor(pool, call)
        except TimeoutError:
            raise DatabaseUnavailable(f"no answer in {_TIMEOUT_S} s") from None

    def _transact(self, write: bool, work: Callable[[Connection], T]) -> T:
        with self.transaction(write=write) as db:
            return work(db)


def _engine(settings: StoreSettings) -> Engine:
    try:
        url = sqlalchemy.make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        raise InputError(f"--database-url: cannot read it; {_URL_MEND}") from None
    if url.get_backend_name() == "sqlite":
        return _sqlite_engine(url)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(f"--database-url: {url.drivername} is not supported; {_URL_MEND}")
    url = url.set(drivername="postgresql+psycopg")
    if settings.database_password:
        url = url.set(password=settings.database_password.get_secret_value())
    defaults = {
        "connect_timeout": "5",
        "keepalives_idle": "10",
        "tcp_user_timeout": "30000",
        # A frozen replica must not keep the write lock.
        "options": "-c idle_in_transaction_session_timeout=10s",
    }
    url = url.set(query={**defaults, **url.query})
    return sqlalchemy.create_engine(url, pool_pre_ping=True, hide_parameters=True)


def _sqlite_engine(url: sqlalchemy.URL) -> Engine:
    if url.database in (None, "", ":memory:"):
        raise InputError(f"--database-url names no file; {_URL_MEND}")
    path = Path(str(url.database))
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"--database-url: {path} is not a file in a folder that exists")
    try:
        create_private(path)
    except OSError as error:
        raise InputError(f"--database-url: cannot create {path}: {error.strerror}") from None
    # With no isolation level the driver begins no transaction; `transaction` does.
    options = {"timeout": _TIMEOUT_S / 2, "isolation_level": None}
    engine = sqlalchemy.create_engine(url, connect_args=options, hide_parameters=True)

    @sqlalchemy.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
