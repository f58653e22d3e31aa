"""Move a set's files in and out over HTTP. A whole folder travels as one ZIP file."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from zipfile import ZIP_DEFLATED, ZipFile

from flask import Response, send_file
from werkzeug.utils import secure_filename

from judgeops.files.folder import reading as folders
from judgeops.files.folder.writing import write_folder
from judgeops.files.options import ReadOptions
from judgeops.files.table.archives import blocks, open_archive
from judgeops.holdout.exporting import exported
from judgeops.sets.importing import Imported
from judgeops.sets.uploads import import_paths
from labeling_ui import forms
from labeling_ui.routing import actor, workspace


def archive(name: str) -> Response:
    """The whole file is written first, so a failure is an error and never a short download."""
    with TemporaryDirectory(prefix="judgeops-") as scratch:
        folder = Path(scratch) / "set"
        with exported(workspace(), actor(), name) as contents:
            write_folder(contents, folder)
        file = TemporaryFile()  # noqa: SIM115 - the response closes it
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
            for path in sorted(folder.rglob("*")):
                zipped.write(path, path.relative_to(folder))
    file.seek(0)
    response = send_file(
        file, as_attachment=True, download_name=f"{secure_filename(name) or 'set'}.zip"
    )
    response.headers["Cache-Control"] = "no-store"
    return response


def import_uploads(name: str | None, options: ReadOptions, labels_stand: bool | None) -> Imported:
    with forms.uploads() as paths:
        return import_paths(
            workspace(),
            actor(),
            [_unpacked(path) for path in paths],
            name=name,
            options=options,
            labels_stand=labels_stand,
            shown_from=paths[0].parent,
        )


def _unpacked(path: Path) -> Path:
    """An uploaded export as its folder. Any other upload stays as it is."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        return path
    with open_archive(path) as zipped:
        members = {PurePosixPath(each.filename).name: each for each in zipped.infolist()}
        if folders.DEFINITION not in members:
            return path
        folder = Path(mkdtemp(dir=path.parent))
        for name in members.keys() & folders.FILES:
            with (folder / name).open("wb") as file:
                file.writelines(blocks(zipped, members[name]))
    path.unlink()
    return folder.rename(path)
