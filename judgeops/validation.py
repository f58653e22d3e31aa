"""Turn hand-written settings into checked objects, with errors that say where the fault is."""

import math
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_bytes
from pydantic import BaseModel, ValidationError

from judgeops.errors import InputError, quoted

Shape = TypeVar("Shape", bound=BaseModel)


def encoding_of(sample: bytes) -> str | None:
    """The first of UTF-8, UTF-16 (with its mark) and cp1252 in which `sample` is valid."""
    names = ["utf_8", "utf_16", "cp1252"]
    readings = from_bytes(
        sample, cp_isolation=names, threshold=math.inf, preemptive_behaviour=False
    )
    return min((each.encoding for each in readings), key=names.index, default=None)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        if (encoding := encoding_of(raw)) is None:
            raise InputError(f"{path}: this is not a text file. Save it as UTF-8.")
        return tomllib.loads(raw.decode(encoding).removeprefix("\ufeff"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None


def validated(shape: type[Shape], values: object, where: str) -> Shape:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        if first["type"] == "extra_forbidden":
            problem = "there is no such setting; check its spelling"
        elif first["type"] == "missing":
            problem = "this setting is required"
        elif first["type"] == "value_error":
            problem = first["msg"].removeprefix("Value error, ")
        else:
            problem = f"{first['msg']}, not {quoted(first['input'])}"
        raise InputError(": ".join(filter(None, [where, key, problem])) + ".") from None
