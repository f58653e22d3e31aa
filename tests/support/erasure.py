"""Search everything that judgeops has stored for a word, however it is packed."""

import io
import zipfile

import zstandard
from sqlalchemy import select

from judgeops.store.tables import all_tables

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


def tables_with(workspace, word):
    """The columns that hold it, as TABLE.COLUMN."""
    found = set()
    with workspace.db.read() as session:
        for table in all_tables().sorted_tables:
            for row in session.connection().execute(select(table)).mappings():
                found |= {f"{table.name}.{key}" for key, it in row.items() if _holds(it, word)}
    return found


def files_with(folder, word):
    """The files that hold it, in their bytes or in any compressed value that is still whole."""
    found = set()
    for path in (path for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if _holds(content, word) or any(_holds(it, word) for it in _frames(content)):
            found.add(path.name)
    return found


def _holds(value, word):
    if not isinstance(value, bytes):
        return word.lower() in str(value).lower()
    if value.startswith(_ZSTANDARD):
        value = zstandard.decompress(value)
    if value.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(value))
        value = b"".join(map(archive.read, archive.namelist()))
    return word.lower().encode() in value.lower()


def _frames(content):
    for piece in content.split(_ZSTANDARD)[1:]:
        try:
            unpacked = zstandard.ZstdDecompressor().decompressobj().decompress(_ZSTANDARD + piece)
        except zstandard.ZstdError:
            continue
        yield b" " + unpacked
