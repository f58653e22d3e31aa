"""Connections, transactions, locks and migrations, for both SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import URL, Connection, Engine, Executable, Table, event, func, select
from sqlmodel import Session

from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.model.identity import digest

_POLL_SECONDS = 0.01
WAIT_SECONDS = 60
"""How long a writer waits for another before it gives up."""

FORMATS = ("0001", "0002", "0003", "0004", "0005")
"""Every migration, oldest first. Listing them here avoids importing Alembic on every start."""

MIGRATIONS = Path(__file__).with_name("migrations")


def database_url(location: str | Path) -> URL:
    if isinstance(location, Path):
        return URL.create("sqlite", database=str(location))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InputError(
        "JUDGEOPS_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE. "
        "Unset it to use SQLite."
    )


class Database:
    """A write transaction is durable once its block ends. Never nest two of them."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url)
        # SQLite makes waiting writers poll, so threads queue here instead.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self, *, snapshot: bool = False) -> Iterator[Session]:
        """With `snapshot`, all queries see one state on PostgreSQL, as they do on SQLite."""
        with self._outages(), Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                _driver(session.connection()).execute("BEGIN")
            elif snapshot:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    def rows(self, query: Executable, values: Mapping[str, object] | None = None) -> Sequence[Any]:
        """One query's rows, without the cost of a session and a transaction."""
        with self._outages(), self.engine.connect() as connection:
            return connection.execute(query, values).all()

    def scalar(self, query: Executable) -> Any:
        """The first value of one query, or None."""
        rows = self.rows(query)
        return rows[0][0] if rows else None

    @contextmanager
    def write(self) -> Iterator[Session]:
        """SQLite serialises writers. PostgreSQL does not, so lock the rows that you read."""
        with self.transaction() as connection, session_on(connection) as session:
            yield session

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """`write` without the cost of a session."""
        with self._outages(), self._writer, self.engine.begin() as connection:
            if self.is_sqlite:
                _driver(connection).execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def maintenance(self) -> Iterator[Connection]:
        """A connection outside any transaction. Its settings may change: it is not reused."""
        with self._outages(), self._writer, self.engine.connect() as connection:
            try:
                yield connection.execution_options(isolation_level="AUTOCOMMIT")
            finally:
                connection.invalidate()

    @contextmanager
    def exclusive(self, *key: str, doing: str, wait: float = 10 * WAIT_SECONDS) -> Iterator[None]:
        """Hold a named lock across transactions and processes. It ends if the process dies.

        `key` identifies it, such as `"set", name`. `doing` only completes the error message.
        """
        busy = UnavailableError(f"Another process is still {doing}. Try again when it is done.")
        take = self._file_lock if self.is_sqlite else self._advisory_lock
        with self._outages(), take(digest(key), wait, busy):
            yield

    def insert_rows(self, session: Session, into: Table, rows: Iterable[Sequence[object]]) -> None:
        """Insert plain values for every column, in order, with the driver's bulk insert."""
        names = ", ".join(f'"{column.name}"' for column in into.columns)
        driver = _driver(session.connection())
        if self.is_sqlite:
            marks = ", ".join("?" * len(into.columns))
            driver.executemany(f"INSERT INTO {into.name} ({names}) VALUES ({marks})", rows)
            return
        statement = f"COPY {into.name} ({names}) FROM STDIN"
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)

    def analyze(self, tables: Iterable[Table]) -> None:
        """Update PostgreSQL's statistics after adding many rows. Until then it plans for a small
        table, and scans a whole set to find a few rows."""
        if not self.is_sqlite:
            with self.write() as session:
                names = ", ".join(f'"{table.name}"' for table in tables)
                session.connection().exec_driver_sql(f"ANALYZE {names}")

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _file_lock(self, key: str, wait: float, busy: Exception) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            lock = FileLock(f"{self.url.database}.locks/{key}").acquire(wait, _POLL_SECONDS)
        except Timeout:
            raise busy from None
        except OSError as error:
            raise UnavailableError(f"Cannot write beside the database: {error.strerror}.") from None
        with lock:
            yield

    @contextmanager
    def _advisory_lock(self, key: str, wait: float, busy: Exception) -> Iterator[None]:
        """An open transaction keeps dead rows from VACUUM, and so does a statement that waits. So
        the lock is polled for, and held, by a separate connection."""
        number, deadline = int(key[:15], 16), time.monotonic() + wait
        with self.engine.connect() as connection:
            while not connection.scalar(select(func.pg_try_advisory_lock(number))):
                connection.rollback()
                if time.monotonic() >= deadline:
                    raise busy
                time.sleep(_POLL_SECONDS)
            try:
                connection.commit()
                yield
            finally:
                try:
                    connection.execute(select(func.pg_advisory_unlock(number)))
                except sa.exc.SQLAlchemyError:
                    connection.invalidate()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        """Turn an outage, a full disk or a corrupt file into UnavailableError."""
        driver = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, driver.Error) as error:
            cause = getattr(error, "orig", None) or error
            outage = (driver.OperationalError, driver.InterfaceError, sa.exc.TimeoutError)
            if not isinstance(cause, outage) and type(cause) is not sqlite3.DatabaseError:
                raise
            where = self.url.database if self.is_sqlite else self.url.render_as_string()
            problem = str(cause).strip().splitlines()[0]
            raise UnavailableError(f"The database {where} cannot be used: {problem}.") from error


@contextmanager
def session_on(connection: Connection) -> Iterator[Session]:
    """A session inside the connection's transaction, which its owner commits."""
    with Session(connection, expire_on_commit=False) as session:
        yield session
        session.flush()


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


def _sqlite_engine(url: URL) -> Engine:
    engine = sa.create_engine(
        url,
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        pool_size=16,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA journal_size_limit = 67108864")

    return engine


def _postgres_engine(url: URL) -> Engine:
    return sa.create_engine(
        url,
        connect_args={} if "connect_timeout" in url.query else {"connect_timeout": 10},
        pool_size=16,
        max_overflow=16,
        pool_pre_ping=True,
        pool_use_lifo=True,
        hide_parameters=True,
    )


def stored_format(database: Database) -> str | None:
    with database.read() as session:
        connection = session.connection()
        if not sa.inspect(connection).has_table("alembic_version"):
            return None
        return connection.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()


def migrate(database: Database) -> None:
    """Run the missing migrations in one transaction, so that a crash leaves none half done."""
    if _is_current(database):
        return
    from alembic import command
    from alembic.config import Config

    with database.exclusive("schema", doing="upgrading the database"):
        if _is_current(database):
            return
        if database.is_sqlite:
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with database.write() as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


def _is_current(database: Database) -> bool:
    version = stored_format(database)
    if version is not None and version not in FORMATS:
        raise InputError(
            f"The database has format {quoted(version)}, from a newer judgeops; this one knows "
            f"formats up to {FORMATS[-1]}. It was left untouched. Upgrade judgeops."
        )
    return version == FORMATS[-1]
