"""Add other tools' files to a set that may already hold some of their outputs."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from judgeops.errors import InputError, quoted
from judgeops.files.importers.as_set import READER_VERSION, tool_contents
from judgeops.files.importers.tool_file import GradedOutput, ToolFile
from judgeops.files.options import ReadOptions
from judgeops.model.definition import SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.records import Content, Contents, Item


class ToolImport:
    """One import of several tools' files into a set. `pool` is None while the set is new."""

    def __init__(self, pool: Pool | None) -> None:
        self._pool = pool
        self._items: dict[str, Item] = {}
        self._tags: dict[str, set[str]] = defaultdict(set)
        for version in pool.versions if pool else ():
            self._tags[version.criterion].add(version.tag)

    def contents(
        self, file: ToolFile, options: ReadOptions, known: SetDefinition | None
    ) -> Contents:
        """The file's contents, without the items that an earlier file of this import had."""
        if self._pool:
            _find_stored(file, self._pool)
        contents = tool_contents(file, options, known, self._tags)
        if file.no_output_error and known is None:
            raise InputError(file.no_output_error)
        for verdict in contents.verdicts:
            self._tags[verdict.criterion].add(verdict.version or "")
        items = [item for item in contents.items if self._items.get(item.id) != item]
        self._items |= {item.id: item for item in items}
        return replace(contents, items=items)


def _find_stored(file: ToolFile, pool: Pool) -> None:
    """Match the file's outputs to stored items, by their current ids or their former ones."""
    ids = (item_id for graded in file.outputs for item_id in (graded.item.id, *graded.former_ids))
    positions = pool.positions(ids)
    same: list[tuple[GradedOutput, int]] = []
    former: list[tuple[GradedOutput, int]] = []
    for graded in file.outputs:
        if graded.item.id in positions:
            same.append((graded, positions[graded.item.id]))
        elif file.no_output_error:
            raise InputError(file.no_output_error)
        else:
            former += [(graded, positions[key]) for key in graded.former_ids if key in positions]
    for (graded, _), stored in zip(same, pool.items(position for _, position in same), strict=True):
        if not graded.family_stated:  # a derived family depends on the file's other tasks
            graded.item.family = stored.family
        if file.no_output_error:
            graded.item.output, graded.item.output_b = stored.output, stored.output_b
    wanted = [position for _, position in former]
    complete = _read_in_full(pool, wanted)
    for (graded, position), stored in zip(former, pool.items(wanted), strict=True):
        graded.item = _completed(file, graded, stored, is_complete=position in complete)


def _read_in_full(pool: Pool, positions: Collection[int]) -> set[int]:
    """The positions of the items that a release after 0.1.0 imported."""
    return {
        position
        for version in (pool.versions if positions else ())
        for position, verdicts in pool.verdict_records(version, positions).items()
        if any(READER_VERSION.items() <= (verdict.details or {}).items() for verdict in verdicts)
    }


def _completed(file: ToolFile, graded: GradedOutput, stored: Item, *, is_complete: bool) -> Item:
    """The stored item that has one of the output's former ids, with the evidence that it lacks.

    Its texts and its labels stay. If it `is_complete` already, the output is another attempt.
    """
    item = graded.item
    fields = dict(item.fields)
    lacks_turns = (item.input, item.output) != (stored.input, stored.output)
    if lacks_turns:
        fields["evidence"] = [*_turns(item.input, "user"), *_turns(item.output, "assistant")]
        if "evidence" in item.fields:
            fields["evidence"] += _turns(str(item.fields["evidence"]), "evidence")
    questions = (file.questions.get(verdict.criterion) for verdict in graded.verdicts)
    other_rubric = item.reference != stored.reference and any(
        question.in_reference for question in questions if question
    )
    other_shape = bool(stored.family) != bool(item.family) or stored.output_b != item.output_b
    differing = [name for name, value in fields.items() if stored.fields.get(name) != value]
    if is_complete and (other_rubric or differing):
        return item
    if other_rubric or other_shape or any(name in stored.fields for name in differing):
        raise item.origin.error(
            f"the set already has this output as {quoted(stored.id)}, from an earlier release that "
            "read its rubric or evidence differently. Import the file into a new set, with --set."
        )
    return replace(stored, fields=fields, origin=item.origin)


def _turns(content: Content, role: str) -> list[dict[str, Any]]:
    return [{"role": role, "content": content}] if isinstance(content, str) else content
