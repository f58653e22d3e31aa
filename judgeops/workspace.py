"""A team's settings and database, which every operation takes as its first argument."""

from contextlib import AbstractContextManager
from functools import cached_property

from judgeops.errors import UnavailableError
from judgeops.settings import Settings
from judgeops.store.cache import Cache
from judgeops.store.database import Database, database_url, migrate
from judgeops.store.judge_endpoints import record_endpoints


class Workspace(AbstractContextManager["Workspace"]):
    """Safe to share between threads. The database is opened, and created, on first use.

    `columns` caches pools' arrays and `figures` caches results, both in this process only.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_environment()
        self.columns = Cache(size=128)
        self.figures = Cache(size=512)

    @property
    def exists(self) -> bool:
        """Whether there is a database to look in. Reading must not create one."""
        return self.settings.database_url is not None or self.settings.sqlite_path.exists()

    @cached_property
    def db(self) -> Database:
        if self.settings.database_url is None:
            self.make_home()
        database = Database(database_url(self.settings.database_url or self.settings.sqlite_path))
        try:
            migrate(database)
            record_endpoints(database, self.settings)
        except BaseException:
            database.close()
            raise
        return database

    def make_home(self) -> None:
        try:
            self.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UnavailableError(
                f"Cannot create {self.settings.home}: {error.strerror}. "
                "Set JUDGEOPS_HOME to a folder that you can write to."
            ) from None

    def close(self) -> None:
        if "db" in self.__dict__:
            self.db.close()

    def __exit__(self, *_: object) -> None:
        self.close()
