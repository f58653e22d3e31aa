"""Read ZIP archives, with limits on their expanded size that guard against ZIP bombs."""

import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, quoted
from judgeops.size_limits import MIB

_ZSTANDARD = 93
_ALWAYS_ALLOWED = 64 * MIB
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    struct.error,
    NotImplementedError,
    UnicodeError,
)


@contextmanager
def open_archive(path: Path, *, in_memory: bool = False) -> Iterator[zipfile.ZipFile]:
    """Refuse an archive whose declared size is too large. `blocks` enforces the declared sizes.

    If it will be read `in_memory`, its compression ratio is limited too.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
            allowed = size_limits.ARCHIVE_BYTES
            if in_memory:
                by_ratio = size_limits.ARCHIVE_RATIO * path.stat().st_size
                allowed = min(allowed, max(_ALWAYS_ALLOWED, by_ratio))
            if expanded > allowed:
                raise LimitError(
                    f"{path}: this expands to {expanded // MIB:,} MiB, and the limit for it is "
                    f"{allowed // MIB:,} MiB. Split it, or save it as CSV or JSON."
                )
            yield archive
    except _DAMAGE as error:
        raise InputError(
            f"{path}: the file is damaged or cut short ({error}). Save or copy it again."
        ) from None


def blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's bytes, a block at a time."""
    import zstandard

    if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED, _ZSTANDARD):
        raise zipfile.BadZipFile("it is encrypted, or compressed in an unusual way")
    # `zipfile` lacks Zstandard, and hides data beyond the declared size that other readers see.
    # So it opens an entry without a size or a checksum, and both are checked here.
    entry, is_zstandard = copy(member), member.compress_type == _ZSTANDARD
    entry.compress_type = zipfile.ZIP_STORED if is_zstandard else member.compress_type
    entry.file_size, entry.header_offset = sys.maxsize, max(member.header_offset, 0)
    del entry.CRC
    size = checksum = 0
    try:
        with archive.open(entry) as file:
            stream: Any = file
            if is_zstandard:
                stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            while size <= member.file_size and (block := stream.read(MIB)):
                size, checksum = size + len(block), zlib.crc32(block, checksum)
                yield block
    except zstandard.ZstdError as error:
        raise zipfile.BadZipFile(str(error)) from None
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile(f"{quoted(member.filename)} is not as its entry describes it")


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > size_limits.MEMBER_BYTES:
        raise LimitError(
            f"{archive.filename}: {quoted(member.filename)} expands beyond the limit of "
            f"{size_limits.MEMBER_BYTES // MIB} MiB for one part of an archive. "
            "Split the file."
        )
    return b"".join(blocks(archive, member))
