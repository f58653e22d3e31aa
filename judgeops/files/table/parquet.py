"""Stream a Parquet file's rows as JSON values. Importing this loads pyarrow, which is slow."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from judgeops import size_limits
from judgeops.errors import InputError
from judgeops.files.table.cells import json_value
from judgeops.files.table.datafile import too_large
from judgeops.model.records import Origin

_BATCH_ROWS = 256
_PANDAS_INDEX = "__index_level_"


def column_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return [name for name in file.schema_arrow.names if not name.startswith(_PANDAS_INDEX)]


def rows(path: Path) -> Iterator[tuple[int, list[Any]]]:
    with _opened(path) as file:
        number = 0
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            named = zip(batch.schema.names, batch.columns, strict=True)
            columns = [_values(it) for name, it in named if not name.startswith(_PANDAS_INDEX)]
            may_be_large = batch.nbytes > size_limits.ITEM_BYTES
            for cells in map(list, zip(*columns, strict=True)):
                number += 1
                if may_be_large and len(str(cells)) > size_limits.ITEM_BYTES:
                    raise too_large(Origin(str(path), number))
                if cells.count(None) < len(cells):
                    yield number, cells


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with (
            path.open("rb") as source,
            pq.ParquetFile(source, buffer_size=size_limits.MIB, pre_buffer=False) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"{path}: this Parquet file is damaged or cut short ({cause}). Save or copy it again."
        ) from None


def _values(column: Any) -> list[Any]:
    kind = column.type
    if kind in (pa.string(), pa.large_string(), pa.bool_()) or pa.types.is_integer(kind):
        return list(column.to_pylist())
    # Widened directly, a single-precision 0.7 would be 0.699999988, and miss a threshold of 0.7.
    column = column.cast(_with(kind, pa.string()), safe=False).cast(_with(kind, pa.float64()))
    return [_plain(value) for value in column.to_pylist(maps_as_pydicts="lossy")]


def _with(kind: Any, narrow_float: Any) -> Any:
    """The type with another in place of narrow floats, and with times that Python can hold."""
    if kind in (pa.float16(), pa.float32()):
        return narrow_float
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with(field.type, narrow_float)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_with(kind.value_type, narrow_float))
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _with(kind.item_type, narrow_float))
    return kind


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, bytes):
        try:
            return value.decode()  # some writers do not mark text as such
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.total_seconds() if hasattr(value, "total_seconds") else json_value(value)
