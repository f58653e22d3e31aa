"""Read uploaded files, among which a whole folder may come as one ZIP file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from judgeops.files.folder import reading as folders
from judgeops.files.folder.image_archives import unpack_images, unpack_tables_and_images
from judgeops.files.folder.images import names_image
from judgeops.files.options import ReadOptions
from judgeops.files.table.datafile import blocks, open_archive
from judgeops.operations.transfer import ImportQuery, import_files
from judgeops.sets.importing import Imported
from labeling_ui import forms
from labeling_ui.routing import actor, workspace


@contextmanager
def uploaded_files() -> Iterator[list[Path]]:
    with forms.uploads() as paths:
        with forms.uploads("images", required=False) as archives:
            for archive in archives:
                with open_archive(archive) as zipped:
                    unpack_images(zipped, paths[0].parent)
        data_files = [path for path in paths if not names_image(path.name)] or paths
        yield [unpacked for path in data_files for unpacked in _unpacked(path)]


def import_uploads(name: str | None, options: ReadOptions, labels_stand: bool | None) -> Imported:
    query = ImportQuery.model_construct(set=name, options=options, labels_stand=labels_stand)
    with uploaded_files() as files:
        return import_files.function(workspace(), actor(), query, files)


def _unpacked(path: Path) -> list[Path]:
    """An uploaded set folder as its folder, and a folder of tables and images as its tables. Any
    other upload stays as it is."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        return [path]
    folder = Path(mkdtemp(dir=path.parent))
    with open_archive(path) as zipped:
        members = {PurePosixPath(member.filename).name: member for member in zipped.infolist()}
        if folders.DEFINITION in members:
            for name in members.keys() & folders.FILES:
                with (folder / name).open("wb") as file:
                    file.writelines(blocks(zipped, members[name]))
            top = members[folders.DEFINITION].filename.removesuffix(folders.DEFINITION)
            unpack_images(zipped, folder, within=top)
            names = ["."]
        else:
            names = unpack_tables_and_images(zipped, folder)
    if not names:
        return [path]
    path.unlink()
    folder.rename(path)
    return [path / name for name in names]
