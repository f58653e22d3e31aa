"""Move data into and out of a set."""

from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import BaseModel, Json

from judgeops.access import Actor
from judgeops.campaigns.costs.at_import import ImportedSet, with_cost
from judgeops.errors import ForbiddenError, InputError, quoted
from judgeops.files.folder.records import read_labels, read_verdicts
from judgeops.files.items import TEXTS, read_items, with_strata
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.table.reading import read_table
from judgeops.holdout.exporting import export_folder
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Contents
from judgeops.model.spec import Spec
from judgeops.operations import Rows, operation
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from judgeops.sets.previews import ImportPreview, preview_paths
from judgeops.sets.uploads import import_paths, new_strata
from judgeops.workspace import Workspace

ROW_COUNTS_HEADER = "Judgeops-Rows"


class ImportQuery(BaseModel):
    set: str | None = None
    labels_stand: bool | None = None
    options: Json[ReadOptions] | None = None


class Records(Spec):
    """Rows with the fields of items.jsonl, labels.csv and verdicts.csv. `regraded` is as for
    `judgeops import`."""

    items: Rows = []
    labels: Rows = []
    verdicts: Rows = []
    regraded: bool = False


class SetArchive(NamedTuple):
    """A set folder as an open ZIP file. Over HTTP, `rows` is the JSON in ROW_COUNTS_HEADER."""

    name: str
    file: IO[bytes]
    rows: dict[str, int]


@operation("POST", "/sets", "developer")
def define_set(workspace: Workspace, actor: Actor, body: SetDefinition) -> ImportedSet:
    """Create a set from the keys of set.toml, or change the set of that name."""
    return with_cost(workspace, actor, import_contents(workspace, actor, Contents(body)))


@operation("POST", "/imports", "developer")
def import_files(
    workspace: Workspace, actor: Actor, query: ImportQuery, files: list[Path]
) -> ImportedSet:
    """Import files, as `judgeops import` does. Call a folder's files FOLDER/NAME. Send the image
    files that they name under the same paths, in one ZIP file in the field `images`."""
    return import_from(workspace, actor, query, files, shown_from=files[0].parent)


@operation("POST", "/imports/preview", "developer")
def preview_import(
    workspace: Workspace, actor: Actor, query: ImportQuery, files: list[Path]
) -> ImportPreview:
    """Show how `import_files` would read these files, and what it would add. It stores nothing."""
    return preview_from(workspace, actor, query, files, shown_from=files[0].parent)


def import_from(
    workspace: Workspace,
    actor: Actor,
    query: ImportQuery,
    paths: list[Path],
    shown_from: Path | None = None,
) -> ImportedSet:
    """A column of strata that is new to the set joins its strata, if a lead names it."""
    options = query.options or DEFAULTS
    imported = import_paths(
        workspace,
        actor,
        paths,
        name=query.set,
        options=options,
        labels_stand=query.labels_stand,
        shown_from=shown_from,
    )
    notes = list(imported.notes)
    for field in new_strata(stored_set(workspace, imported.set).definition, options):
        from judgeops.holdout.strata import stratify

        try:
            notes.append(stratify(workspace, actor, imported.set, field).finding)
        except (InputError, ForbiddenError) as error:
            notes.append(f"{quoted(field)} did not become a stratum. {error}")
    return with_cost(workspace, actor, imported.model_copy(update={"notes": notes}))


def preview_from(
    workspace: Workspace,
    actor: Actor,
    query: ImportQuery,
    paths: list[Path],
    shown_from: Path | None = None,
) -> ImportPreview:
    return preview_paths(
        workspace,
        actor,
        paths,
        name=query.set,
        options=query.options or DEFAULTS,
        labels_stand=query.labels_stand,
        shown_from=shown_from,
    )


@operation("POST", "/sets/<name>/records", "developer")
def import_records(workspace: Workspace, actor: Actor, name: str, body: Records) -> ImportedSet:
    """Add items, labels and verdicts to a set: all or nothing, and harmless to repeat."""
    definition = stored_set(workspace, name).definition
    contents = Contents(definition, declared=False, regraded=body.regraded)
    if body.items:
        contents.items = with_strata(read_items(body.items, needed=TEXTS), definition.strata)
    if body.labels:
        contents.labels = read_labels(read_table(body.labels), definition)
    if body.verdicts:
        contents.verdicts = read_verdicts(read_table(body.verdicts), definition)
    return with_cost(workspace, actor, import_contents(workspace, actor, contents))


@operation("GET", "/sets/<name>/export", "developer")
def export(workspace: Workspace, actor: Actor, name: str) -> SetArchive:
    """Get the set's folder as a ZIP file. A developer gets only what they may study."""
    # The whole file is written first, so a failure is an error and never a truncated download.
    with TemporaryDirectory(prefix="judgeops-") as scratch:
        folder = Path(scratch) / "set"
        rows = export_folder(workspace, actor, name, folder).rows
        file = TemporaryFile()  # noqa: SIM115 - the caller closes it
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for path in sorted(folder.iterdir()):
                archive.write(path, path.name)
    file.seek(0)
    return SetArchive(name, file, rows)
