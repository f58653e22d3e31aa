"""Stage a set's contents, then publish them in one transaction."""

from contextlib import suppress
from dataclasses import replace

from sqlalchemy import func, update
from sqlmodel import Session

from judgeops import progress
from judgeops.access import Actor
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import now
from judgeops.model.pool import Round
from judgeops.model.pool_building import RecordChecker, check_strata, field_names, round_of
from judgeops.model.records import Contents
from judgeops.model.retired_items import RETIRED_ITEMS, from_history
from judgeops.model.versions import JudgeVersion
from judgeops.store.imports import mark_seen
from judgeops.store.items import ITEMS
from judgeops.store.labels import LABELS
from judgeops.store.mappings import stored_mappings
from judgeops.store.pools import LAG, refresh_snapshots
from judgeops.store.referred_outputs import OUTPUTS, add_labelled_outputs
from judgeops.store.retired_items import add_retired, follow_reinstated
from judgeops.store.rounds import add_round, mark_retired, round_infos
from judgeops.store.search.index import update_index
from judgeops.store.sets import SETS, add_history
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.items import StagedItems
from judgeops.store.staging.labels import StagedLabels
from judgeops.store.staging.recording import Provenance, record_import
from judgeops.store.staging.verdicts import StagedVerdicts
from judgeops.store.tables.base import table
from judgeops.store.tables.holdout import HoldoutLook
from judgeops.store.tables.mappings import MappingRow
from judgeops.store.tables.sets import DefinitionChange
from judgeops.store.verdicts import VERDICTS, stored_versions

_INDEXING = 0.25
"""The share of its own time that a large import then gives to the search index. The first search
does the rest."""


class _DryRunError(Exception):
    """Rolls back the transaction that would publish a dry run."""


def write_contents(
    area: StagingArea,
    actor: Actor,
    definition: SetDefinition,
    contents: Contents,
    provenance: Provenance | None = None,
) -> None:
    """`definition` becomes the set's definition. With a `provenance`, it can be undone."""
    try:
        _write(area, actor, definition, contents, provenance)
    except _DryRunError:
        area.discard()
        return
    except Exception:
        with suppress(UnavailableError):  # otherwise the next import discards the rows
            area.discard()
        raise
    with suppress(UnavailableError):  # the import is complete; these speed up later reads
        if area.added.total() >= LAG:
            area.database.analyze([ITEMS, LABELS, VERDICTS])
        refresh_snapshots(area.database, area.set.id)
        if area.added["items"] >= LAG:
            size, took = area.set.item_count + area.added["items"], now() - area.time
            update_index(area.database, area.set.id, size, seconds=took.total_seconds() * _INDEXING)


def _write(
    area: StagingArea,
    actor: Actor,
    definition: SetDefinition,
    contents: Contents,
    provenance: Provenance | None,
) -> None:
    with area.database.read() as session:
        stored = stored_versions(session, area.set.id)
    versions = [*contents.versions, *(row.version for row in stored.values())]
    _refuse_mixing_missed_images(versions)
    checker = RecordChecker(definition, versions)
    contents = replace(
        contents,
        items=progress.counted(contents.items, "Reading items"),
        labels=progress.counted(contents.labels, "Reading labels"),
        verdicts=progress.counted(contents.verdicts, "Reading verdicts"),
    )
    items = StagedItems(area, actor, checker, contents)
    labels = StagedLabels(area, checker, contents.labels)
    verdicts = StagedVerdicts(
        area,
        checker,
        stored,
        contents.verdicts,
        regraded=contents.regraded,
        traffic=contents.traffic,
    )
    rounds = []
    for draw in contents.draws:
        area.look_up(draw.eligible)
        rounds.append(round_of(draw, area.positions, items.size))
    retirements = from_history(contents.history.get(RETIRED_ITEMS, ()), area.look_up)
    check_strata(checker.definition, list(items.field_names), items.size)
    with area.transaction() as session:
        history = dict(contents.history)
        history.pop(RETIRED_ITEMS, None)
        referred = history.pop(OUTPUTS.name, ())
        area.added["history"] = add_history(session, area.set.id, history)
        area.added["history"] += add_labelled_outputs(
            session, area.set.id, checker.definition, referred
        )
        for staged in (items, labels, verdicts):
            staged.publish(session)
        new_rounds = _publish_rounds(session, area, rounds)
        area.added["history"] += follow_reinstated(session, area.set.id, retirements)
        retired = add_retired(session, area.set.id, retirements)
        area.added["history"] += len(retired)
        _publish_set(session, area, actor, checker.definition, items)
        _publish_mappings(session, area, actor, contents)
        if provenance:
            after = checker.definition.model_dump(mode="json")
            record_import(session, area, provenance, after, items, verdicts, new_rounds, retired)
        if area.added["history"] and _brings_tries(contents):
            session.flush()
            mark_seen(session, area.set.id)
        if contents.dry_run:
            raise _DryRunError


def _brings_tries(contents: Contents) -> bool:
    """Whether its figures were shown before it was exported. An undo must then record them."""
    versions = {version.id for version in contents.versions}
    looks = contents.history.get(table(HoldoutLook).name, ())
    return any(look["version"] in versions for look in looks)


def _publish_mappings(
    session: Session, area: StagingArea, actor: Actor, contents: Contents
) -> None:
    """Each import keeps its own mappings, so that undoing another one leaves them. One that adds
    nothing only teaches a table that the set has never read: an old file changes no mapping."""
    for_leads, mappings = actor.has("lead") or not area.set.revision, contents.mappings
    if mappings and area.set.revision and not area.added.total():
        stored = stored_mappings(session, area.set.id, for_leads=for_leads)
        tables = [mapping.get("columns") for mapping in stored]
        mappings = [mapping for mapping in mappings if mapping["columns"] not in tables]
    session.add_all(
        MappingRow(set_id=area.set.id, time=area.time, for_leads=for_leads, mapping=mapping)
        for mapping in mappings
    )


def _publish_rounds(session: Session, area: StagingArea, rounds: list[Round]) -> list[str]:
    """The ids of those that are new."""
    new = []
    stored = {info.id: info for info in round_infos(session, area.set.id)} if rounds else {}
    for draw in rounds:
        if draw.info.id not in stored:
            add_round(session, area.set.id, draw)
            stored[draw.info.id] = draw.info
            new.append(draw.info.id)
        elif draw.info.retired and not stored[draw.info.id].retired:
            mark_retired(session, area.set.id, draw.info.id)
    area.added["rounds"] = len(new)
    return new


def _publish_set(
    session: Session, area: StagingArea, actor: Actor, definition: SetDefinition, items: StagedItems
) -> None:
    before, after = area.set.definition.model_dump(mode="json"), definition.model_dump(mode="json")
    added, is_new = area.added, not area.set.revision
    if before != after and not is_new:
        session.add(DefinitionChange(set_id=area.set.id, by=actor.name, before=before))
        added["definitions"] = 1
    if is_new or added.total():
        values = {
            "definition": after,
            "field_names": field_names(items.field_names),
            "item_count": items.size,
            "batch_count": items.batch_count if added["items"] else SETS.c.batch_count,
            "revision": func.abs(SETS.c.revision) + 1,
            "label_imports": SETS.c.label_imports + int(bool(added["labels"] or added["rounds"])),
            "field_edits": SETS.c.field_edits + int(bool(added["fields"])),
        }
        session.connection().execute(update(SETS).filter_by(id=area.set.id).values(values))


def _refuse_mixing_missed_images(versions: list[JudgeVersion]) -> None:
    """Verdicts of one id are pooled, and an earlier release's have the id of today's."""
    seeing = {version.id for version in versions if version.images == "sent"}
    for version in versions:
        if version.images == "missed" and version.id in seeing:
            raise InputError(
                f"Some verdicts of {quoted(version.judge)} come from an earlier release, which "
                "showed it no images, and others were given with them. Import this as a new set."
            )
