"""Where judgeops keeps its data, and the operator's `config.toml`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from judgeops.errors import InputError
from judgeops.validation import read_toml, validated

Entry = TypeVar("Entry", bound=BaseModel)


@dataclass(frozen=True)
class Settings:
    """`home` holds the SQLite file, the generated secret and `config.toml`."""

    home: Path
    database_url: str | None = None
    server_url: str | None = None
    token: str | None = None

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            home=Path(os.environ.get("JUDGEOPS_HOME") or ".judgeops").expanduser().absolute(),
            database_url=os.environ.get("JUDGEOPS_DATABASE_URL") or None,
            server_url=os.environ.get("JUDGEOPS_URL") or None,
            token=os.environ.get("JUDGEOPS_TOKEN") or None,
        )

    @property
    def config_path(self) -> Path:
        return self.home / "config.toml"

    @property
    def sqlite_path(self) -> Path:
        return self.home / "judgeops.db"

    def section(self, name: str, shape: type[Entry]) -> Entry:
        """The table `[name]` of `config.toml`, read on each call so that edits need no restart."""
        return validated(shape, self._table(name), f"{self.config_path} [{name}]")

    def entries(self, name: str, shape: type[Entry]) -> dict[str, Entry]:
        """Every table `[name.ENTRY]` of `config.toml`."""
        return {
            entry: validated(shape, values, f"{self.config_path} [{name}.{entry}]")
            for entry, values in self._table(name).items()
        }

    def _table(self, name: str) -> dict[str, Any]:
        table = read_toml(self.config_path).get(name, {}) if self.config_path.exists() else {}
        if not isinstance(table, dict):
            raise InputError(f"{self.config_path}: {name} must be a table, written [{name}].")
        return table
