"""Pull a source's traces into a set, as one import: all or nothing, and harmless to repeat."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from judgeops.access import Actor
from judgeops.calibration.wording import command, counted
from judgeops.errors import ConflictError, InputError, UnavailableError, listed, quoted
from judgeops.files.items import with_strata
from judgeops.files.mapping.criteria import infer_criterion
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import is_among
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import digest, now
from judgeops.model.records import Contents, Item, Origin
from judgeops.model.text_fields import text_field
from judgeops.pulling.api import SourceApi
from judgeops.pulling.gathering import Gathering
from judgeops.pulling.labels import pulled_labels
from judgeops.pulling.notes import pull_notes
from judgeops.pulling.options import PullOptions
from judgeops.pulling.results import Pull, PullCounts
from judgeops.pulling.scores import ScoreRules, columns_of
from judgeops.pulling.sources import source_named
from judgeops.pulling.state import SWEEP_EVERY, PullState, deleted_scores, state_key
from judgeops.pulling.status import record_failure
from judgeops.pulling.tools import READERS
from judgeops.pulling.verdicts import PulledVerdicts
from judgeops.sets.importing import import_contents
from judgeops.store.sets import StoredSet, find_set
from judgeops.validation import validated
from judgeops.workspace import Workspace

PREVIEW_TRACES = 2000
_NOTHING = PullOptions()


def pull(
    workspace: Workspace,
    actor: Actor,
    name: str,
    source: str,
    options: PullOptions = _NOTHING,
    *,
    preview: bool = False,
    sweep: bool = False,
    reset: bool = False,
) -> Pull:
    """`options` join those that the set remembers, or with `reset` replace them."""
    actor.require("lead", "pull from a source")
    source_named(workspace.settings, source)
    if preview:
        return _Pull(workspace, name, source, options, reset).preview()
    with workspace.db.exclusive("pull", name, doing=f"pulling into the set {name!r}"):
        try:
            return _Pull(workspace, name, source, options, reset).store(actor, sweep)
        except Exception as error:
            with suppress(UnavailableError):
                if stored := _stored(workspace, name):
                    record_failure(workspace, stored.id, source, error)
            raise


def require_pulled(workspace: Workspace, name: str, source: str) -> None:
    """A pull that nobody watches only repeats one whose settings a lead has seen."""
    source_named(workspace.settings, source)
    if remembered_options(workspace, name, source) is None:
        raise InputError(
            f"The set has never been pulled from {quoted(source)}. Pull once by hand "
            f"with {command('pull', name, **{'from': source})}."
        )


def remembered_options(workspace: Workspace, name: str, source: str) -> PullOptions | None:
    if (stored := _stored(workspace, name)) is None:
        return None
    with workspace.db.read() as session:
        state = PullState.stored(session, stored, source)
    return state.options if state else None


def _stored(workspace: Workspace, name: str) -> StoredSet | None:
    if not workspace.exists:
        return None
    with workspace.db.read() as session:
        return find_set(session, name)


class _Pull:
    def __init__(
        self, workspace: Workspace, name: str, source: str, given: PullOptions, reset: bool
    ) -> None:
        self._workspace, self._name, self._given, self._time = workspace, name, given, now()
        self._source_name, self._source = source, source_named(workspace.settings, source)
        self._stored = _stored(workspace, name)
        self._known = self._stored.definition if self._stored else None
        self._last: PullState | None = None
        self._deleted: list[str] = []
        if self._stored:
            with workspace.db.read() as session:
                self._last = PullState.stored(session, self._stored, source)
                self._deleted = deleted_scores(session, self._stored, self._last)
        remembered = self._last.options if self._last and not reset else _NOTHING
        self._new = given.beyond(self._last.options) if self._last else given
        self._options = remembered.updated(given)
        self._check_options()

    def preview(self) -> Pull:
        traces, rules = self._read(None, PREVIEW_TRACES)
        notes = []
        if not traces.is_complete:
            notes.append(f"The preview read the newest {counted(traces.listed, 'trace')}.")
        return self._result(traces, rules, None, notes, None)

    def store(self, actor: Actor, sweep: bool) -> Pull:
        start = None
        if self._last and self._known and not sweep:
            lookback = timedelta(days=self._source.lookback_days)
            stamp = self._stamp(self._options, self._known)
            start = self._last.start_of_next(stamp, lookback, self._time)
        traces, rules = self._read(start)
        rules.require_found(self._new)
        rules.require_readable()
        self._require_matched(traces)
        definition, origin = self._definition(rules), Origin(self._source_name, 0)
        new_strata = self._known is not None and definition.strata != self._known.strata
        database, blind = self._workspace.db, self._source.blind_random
        contents = Contents(
            definition,
            items=with_strata(self._items(traces), definition.strata),
            labels=pulled_labels(traces.scored(), rules, blind, origin, database, self._stored),
            verdicts=PulledVerdicts(rules, origin, database, self._stored).of(traces),
            declared=new_strata,
            traffic=True,
        )
        state = PullState(
            options=rules.options,
            time=self._time,
            swept=self._last.swept if self._last and start else self._time,
            listed=self._last.listed if self._last and start else traces.listed,
            stamp=self._stamp(rules.options, definition),
            programs=tuple(sorted(rules.programs)),
            scored=tuple(sorted(rules.scored)),
            unversioned=rules.unversioned,
            deleted=tuple(it for it in self._deleted if not is_among(it, rules.options.judge)),
        )
        imported = import_contents(
            self._workspace,
            actor,
            contents,
            name=self._name,
            source=f"pull from {self._source_name}",
            state={state_key(self._source_name): state.model_dump(mode="json")},
        )
        notes = list(imported.notes)
        if self._known and rules.criteria:
            notes.append(f"Added the criterion {listed(rules.criteria)}.")
        if start:
            notes.append(
                f"Traces from before {start:%Y-%m-%d} are read again on "
                f"{state.swept + SWEEP_EVERY:%Y-%m-%d}, or now with --all."
            )
        added = PullCounts(
            **{kind: imported.added.get(kind, 0) for kind in PullCounts.model_fields}
        )
        return self._result(traces, rules, start, notes, added)

    def _check_options(self) -> None:
        if self._known and self._known.has_checklists:
            raise InputError("A trace has no checks, so a set of checklists cannot be pulled into.")
        if self._known and self._given.holdout not in (None, self._known.holdout):
            raise InputError("Only a new set takes a holdout share. Leave out --holdout.")
        for part in ("span", "input", "output") if self._last else ():
            earlier = getattr(self._last and self._last.options, part)
            if earlier != getattr(self._options, part):
                how = f"with {quoted(earlier)} as" if earlier else "without"
                raise InputError(
                    f"The set's items were pulled {how} --{part}, and new ones must be alike. "
                    "Undo those pulls, or use a new set."
                )

    def _read(
        self, start: datetime | None, most: int | None = None
    ) -> tuple[Gathering, ScoreRules]:
        options, last, known = self._options, self._last, self._known
        shown = [name for it in known.criteria.values() for name in it.show] if known else []
        fields = [*options.keep, *shown, *options.by, *(known.strata if known else ())]
        database = self._workspace.db if self._stored else None
        with SourceApi(self._source_name, self._source) as api:
            reader = READERS[self._source.api](api, options.span)
            traces = Gathering(reader, options, fields, database, self._stored)
            traces.read(max(filter(None, (start, options.since)), default=None), most)
        columns = columns_of(traces.scored(), self._source.blind_random)
        for name in options.where:
            if is_among(name, [*traces.score_names, *options.judge]):
                raise InputError(
                    f"{quoted(name)} is a score. Traces chosen by a score would give wrong error "
                    "rates and hide drift, so filter only on what a trace had before it was graded."
                )
        return traces, ScoreRules(self._source_name, columns, options, known, last, self._deleted)

    def _require_matched(self, traces: Gathering) -> None:
        """Refuse a new option that matches nothing, since the set would remember the typo."""
        given = self._new
        for name in (*given.where, *given.by, *given.keep) if traces.listed else ():
            if not is_among(name, traces.fields_found) and not text_field(name):
                raise InputError(
                    f"No trace has the field {quoted(name)}. They have: "
                    f"{listed(sorted(traces.field_names), 30)}."
                )
        if not (self._stored or len(traces)):
            why = "no finished trace that the options choose" if traces.listed else "no traces"
            raise InputError(f"{quoted(self._source_name)} has {why}, so no set was created.")
        for part in ("input", "output") if len(traces) and not self._last else ():
            if (path := getattr(given, part)) and part not in traces.paths_found:
                raise InputError(f"No trace's {part} has {quoted(path)}. Correct --{part}.")

    def _unchanged(self) -> StoredSet | None:
        """The set as it is now. Reading the source holds no lock, and what was read assumes the
        same items and judges."""
        before, after = self._stored, _stored(self._workspace, self._name)
        if before and after and (before.id, before.undos) == (after.id, after.undos):
            if before.definition.judges.keys() <= after.definition.judges.keys():
                return after
        elif not (before or after):
            return None
        raise ConflictError(
            "Nothing was pulled: meanwhile the set or a judge was created, renamed or deleted, or "
            "an import was undone. Pull again."
        )

    def _items(self, traces: Gathering) -> Iterator[Item]:
        """The import asks for them first, once it holds the set's lock."""
        self._unchanged()
        yield from traces.items()

    def _definition(self, rules: ScoreRules) -> SetDefinition:
        """The set's strata and criteria, with those that the pull adds. They are read again, since
        a lead may have edited them meanwhile."""
        options, stored = rules.options, self._unchanged()
        known = stored.definition if stored else None
        strata = known.strata if known else ()
        new = [name for name in self._given.by if not is_among(name, strata)]
        stated: dict[str, Any] = {
            "name": self._name,
            "criteria": rules.criteria,
            "strata": [*strata, *new],
        }
        if known:
            stated["criteria"] = rules.criteria | known.criteria
        elif not rules.criteria:
            criterion = infer_criterion([], ReadOptions(question=options.question))
            stated["criteria"] = {criterion.answer_scale.default_criterion: criterion}
        if options.holdout is not None and not known:
            stated["holdout"] = options.holdout
        return validated(SetDefinition, stated, "")

    def _stamp(self, options: PullOptions, definition: SetDefinition) -> str:
        """After an undo, a later pull's cursor may stand for items that are gone."""
        source = self._source
        return digest(
            options.model_dump(mode="json"),
            source.model_dump(include={"api", "url", "project", "user_env", "blind_random"}),
            self._stored.undos if self._stored else 0,
            sorted(definition.strata),
            sorted(definition.criteria),
        )

    def _result(
        self,
        traces: Gathering,
        rules: ScoreRules,
        start: datetime | None,
        notes: list[str],
        added: PullCounts | None,
    ) -> Pull:
        earlier = self._last.options if self._last else None
        return Pull(
            set=self._name,
            source=self._source_name,
            preview=added is None,
            created=added is not None and self._stored is None,
            since=max(filter(None, (start, self._options.since)), default=None),
            traces=len(traces),
            new=sum(trace.position is None for trace in traces.scored()),
            added=added or PullCounts(),
            scores=rules.readings(),
            fields=sorted(traces.field_names),
            options=rules.options,
            notes=[*pull_notes(self._name, self._source_name, traces, rules, earlier), *notes],
        )
