"""The SQLModel tables, one module per subject."""

import importlib
import pkgutil

from sqlalchemy import MetaData
from sqlmodel import SQLModel


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return SQLModel.metadata
