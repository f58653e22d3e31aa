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
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in paths if _in_file(path.read_bytes(), word)}


def postgres_files_with(workspace, word):
    """The files of its PostgreSQL database that hold it, catalogues included, with their tables."""
    files = """SELECT name, pg_read_binary_file(folder || name, 0, 1 << 29, true)
        FROM (SELECT 'base/' || oid || '/' AS folder FROM pg_database
              WHERE datname = current_database()) AS own, pg_ls_dir(folder) AS name"""
    with workspace.db.maintenance() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        found = [
            name for name, it in connection.exec_driver_sql(files) if _in_file(it or b"", word)
        ]
        relation = "SELECT pg_filenode_relation(0, {})::text"
        return {
            (name, name.isdigit() and connection.exec_driver_sql(relation.format(name)).scalar())
            for name in found
        }


def _in_file(content, word):
    return any(_holds(it, word) for it in (content, *_frames(content)))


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
