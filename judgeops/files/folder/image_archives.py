"""Carry the image files that a set's files name to a server, in one ZIP file."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.folder.images import named_files, names_image
from judgeops.files.options import ReadOptions
from judgeops.files.table.datafile import blocks
from judgeops.files.table.reading import read_table

_SUFFIX = re.compile(rb"\.(?:png|jpe?g|gif|webp)", re.I)
_TEXT_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")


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
        return file.suffix.lower() in (".xlsx", ".parquet")
    with file.open("rb") as stream:
        tail = b""
        while block := stream.read(size_limits.MIB):
            if _SUFFIX.search(tail := tail[-16:] + block.replace(b"\0", b"")):  # also in UTF-16
                return True
    return False


def unpack_images(zipped: ZipFile, folder: Path, within: str = "") -> None:
    """Write the archive's images that lie `within` one of its folders, and nothing else."""
    for member in zipped.infolist():
        name = _plain(member.filename)
        if not (names_image(name) and name.startswith(within)) or name.startswith(("/", "../")):
            continue
        path = folder / name.removeprefix(within)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(blocks(zipped, member))
        except (OSError, ValueError):
            raise InputError(f"{quoted(name)} cannot be an image's path. Rename it.") from None


def _plain(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))
