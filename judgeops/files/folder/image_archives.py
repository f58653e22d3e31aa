"""Carry the image files that a set's files name to a server, in one ZIP file."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.folder.images import named_files
from judgeops.files.options import ReadOptions
from judgeops.files.table.datafile import blocks
from judgeops.files.table.reading import read_table
from judgeops.model.transcript.images import SUFFIXES

_SUFFIX = re.compile(rb"\.(?:png|jpe?g|gif|webp)", re.I)
_TEXT_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
_BINARY_SUFFIXES = (".xlsx", ".parquet")


def pack_images(files: Iterable[tuple[str, Path]], options: ReadOptions, archive: Path) -> bool:
    """`files` have the names that they will have on the server. False if they name no image."""
    images: dict[str, Path] = {}
    for name, file in files:
        if not _may_name_images(file):
            continue
        with suppress(InputError):  # the server reads the file too, and says what is wrong
            for row in read_table(file, encoding=options.encoding, sheet=options.sheet):
                for relative, path in named_files(row.cells, file.parent):
                    images[_plain(posixpath.join(posixpath.dirname(name), relative))] = path
    with ZipFile(archive, "w", strict_timestamps=False) as zipped:
        for name, path in images.items():
            zipped.write(path, name)
    return bool(images)


def _may_name_images(file: Path) -> bool:
    if file.suffix.lower() not in _TEXT_SUFFIXES:
        return file.suffix.lower() in _BINARY_SUFFIXES
    with file.open("rb") as stream:
        tail = b""
        while block := stream.read(size_limits.MIB):
            if _SUFFIX.search(tail := tail[-16:] + block.replace(b"\0", b"")):  # also in UTF-16
                return True
    return False


def unpack_images(zipped: ZipFile, folder: Path, within: str = "") -> list[str]:
    """Write the archive's images that lie `within` one of its folders, and nothing else."""
    return _unpack(zipped, folder, SUFFIXES, within)


def unpack_tables_and_images(zipped: ZipFile, folder: Path) -> list[str]:
    """The tables' paths within the folder. There are none if the archive has no image."""
    has_images = unpack_images(zipped, folder)
    return _unpack(zipped, folder, _TEXT_SUFFIXES + _BINARY_SUFFIXES) if has_images else []


def _unpack(
    zipped: ZipFile, folder: Path, suffixes: tuple[str, ...], within: str = ""
) -> list[str]:
    members = {_plain(member.filename): member for member in zipped.infolist()}
    names = [
        name
        for name in sorted(members)
        if name.lower().endswith(suffixes)
        and name.startswith(within)
        and not name.removeprefix(within).startswith(("/", "../", "__MACOSX/"))
    ]
    for name in names:
        path = folder / name.removeprefix(within)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(blocks(zipped, members[name]))
        except (OSError, ValueError):
            raise InputError(f"{quoted(name)} cannot be a file's path. Rename it.") from None
    return names


def _plain(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))
