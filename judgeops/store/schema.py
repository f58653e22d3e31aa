"""Migrate a database to this release's format. A newer one is refused without a change."""

from pathlib import Path

from sqlalchemy import inspect, text

from judgeops.errors import InputError, quoted
from judgeops.store.database import Database

FORMATS = ("0001", "0002")
"""Every migration, oldest first. Listing them here avoids importing Alembic on every start."""

MIGRATIONS = Path(__file__).with_name("migrations")


def stored_format(database: Database) -> str | None:
    with database.read() as session:
        connection = session.connection()
        if not inspect(connection).has_table("alembic_version"):
            return None
        return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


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
