"""Read and validate hand-written settings, with errors that say where the mistake is."""

import tomllib
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from judgeops.decoding import codec_for
from judgeops.errors import InputError, quoted

Shape = TypeVar("Shape", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        return tomllib.loads(raw.decode(codec_for(BytesIO(raw), str(path))))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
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
