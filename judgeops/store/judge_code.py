"""Find and fingerprint the file that holds a local judge's code, without running it."""

import hashlib
import importlib.util
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".r", ".jl", ".jar")


def module_of(function: str) -> str:
    return function.partition(":")[0] if ":" in function else function.rpartition(".")[0]


def function_file(function: str, folder: Path) -> Path | None:
    """The source of a function's module, in `folder` or else installed."""
    return _module_file(module_of(function), folder)


def program_file(command: Sequence[str], folder: Path) -> Path | None:
    """The command's script, the module after `-m`, or the program if it is given by its path.
    Other files in the command are ignored, since it may write to them."""
    for before, word in zip(("", *command), command, strict=False):
        if before == "-m" and (module := _module_file(word, folder)):
            return module
        if word.lower().endswith(_SCRIPTS) and _is_file(folder / word):
            return folder / word
    if command and "/" in command[0] and _is_file(folder / command[0]):
        return folder / command[0]
    return None


def code_hash(file: Path | None) -> str:
    """Empty if there is no file to read."""
    if file is not None:
        with suppress(OSError):
            status = file.stat()
            return _hash(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return ""


@lru_cache(maxsize=256)
def _hash(file: Path, *_: int) -> str:
    """Line endings are ignored, since a checkout may change them."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _module_file(module: str, folder: Path) -> Path | None:
    top, *inner = module.split(".")
    if not all(map(str.isidentifier, (top, *inner))) or top == "__main__":
        return None
    stems = [folder.joinpath(top, *inner)]
    with suppress(ImportError, ValueError):
        if installed := importlib.util.find_spec(top):  # a dotted name would import its package
            packages = installed.submodule_search_locations or []
            stems += [Path(package, *inner) for package in packages]
            if installed.origin and not packages:
                stems.append(Path(installed.origin).with_suffix(""))
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return next(filter(_is_file, files), None)


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # a word of a command can be too long for a file's name
        return path.is_file()
    return False
