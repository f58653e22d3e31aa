"""Read ZIP archives, with limits on their expanded size that guard against ZIP bombs."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, quoted
from judgeops.size_limits import MIB

_ZSTANDARD = 93
_BLOCK = MIB
_ALWAYS_ALLOWED = 64 * MIB
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, NotImplementedError, UnicodeError)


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
    with Path(str(archive.filename)).open("rb") as file:
        # The lengths of the name and the extra field are at byte 26 of the local header.
        file.seek(max(member.header_offset, 0) + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        packed = file.read(min(member.compress_size, size_limits.ARCHIVE_BYTES))
    size = checksum = 0
    try:
        for block in _expanded(packed, member.compress_type):
            size, checksum = size + len(block), zlib.crc32(block, checksum)
            if size > member.file_size:
                break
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


def _expanded(packed: bytes, method: int) -> Iterator[bytes]:
    """`zipfile` lacks Zstandard, and hides data beyond the declared size that other readers see."""
    import zstandard

    if method == _ZSTANDARD:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        yield from iter(partial(reader.read, _BLOCK), b"")
    elif method == zipfile.ZIP_DEFLATED:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        for start in range(0, len(packed), _BLOCK):
            rest = packed[start : start + _BLOCK]
            while block := inflater.decompress(rest, _BLOCK):
                rest = inflater.unconsumed_tail
                yield block
    else:
        yield packed
