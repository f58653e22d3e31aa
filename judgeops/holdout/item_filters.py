"""Which of a set's items a search finds.

Every filter only narrows the split that the actor may list, and every message and list of values
comes from that split or from the rubric. No verdict of a held-out item is shown or filtered on,
even for a lead, who might then label to suit the judge.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from judgeops.access import Actor
from judgeops.calibration.report import answers_rubric
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.holdout.visibility import Mask, require_judge, sees_holdout, sees_judge
from judgeops.model.checks import ITEM, item_key
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.scales import MISSING, NOT_APPLICABLE, UNRESOLVED, Scale
from judgeops.model.verdicts import REFERRED, Verdicts
from judgeops.model.words import holds, phrases_of
from judgeops.store.search.index import items_with
from judgeops.store.search.remarks import Remark, current_remarks
from judgeops.workspace import Workspace

LONGEST_QUERY = 500
_WORDS = 'Whole words, all of which must occur, in any case. "Quote" a phrase.'
_ANSWER = "A value of the scale, pass, fail, unresolved, given or missing."


class ItemFilter(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    search: Annotated[str, Field(max_length=LONGEST_QUERY, description=f"{_WORDS} Or an id.")] = ""
    split: Split = "tune"
    stratum: Annotated[list[str], Field(description="FIELD=VALUE")] = []
    labelled: bool = False
    label: Annotated[str | None, Field(description=_ANSWER)] = None
    verdict: Annotated[str | None, Field(description=f"{_ANSWER} Or referred.")] = None
    judge: Annotated[str | None, Field(description="Show and filter on its verdicts only.")] = None
    criterion: Annotated[str | None, Field(description="Filter on its answers only.")] = None
    flagged: bool = False
    noted: Annotated[bool, Field(description="Only items with a rater's note.")] = False
    note: Annotated[str, Field(max_length=LONGEST_QUERY, description=f"In a note. {_WORDS}")] = ""
    retired: Annotated[bool, Field(description="Include the items that were retired.")] = False
    blind: Annotated[
        bool, Field(description="Hide the answers to items that you may still be asked to rate.")
    ] = True


class Selection:
    """Create it only for an actor who may list the filter's split."""

    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        pool: Pool,
        asked: ItemFilter,
        to_rate: Sequence[int],
    ) -> None:
        self._workspace, self._actor, self.pool, self.asked = workspace, actor, pool, asked
        self.phrases, self.note_phrases = phrases_of(asked.search), phrases_of(asked.note)
        self.blind = blind_items(pool, to_rate)
        self._criteria = list(pool.definition.criteria)
        if asked.criterion:
            self._criteria = [pool.definition.criterion_name(asked.criterion)]
        self._verdicts = self._asked_verdicts() if asked.judge or asked.verdict else {}

    def found(self) -> tuple[Mask, Mask]:
        """The items, retired ones included, and the blind ones that were passed over whatever
        their answers are."""
        asked, pool = self.asked, self.pool
        found = _listable(pool, asked.split) & self._in_strata()
        if asked.labelled:
            found &= np.any([pool.labels[it].reference != MISSING for it in self._criteria], 0)
        if asked.flagged:
            found &= self._remarked(lambda remark: remark.flagged)
        passed_over = self.blind & self._tells_answers()
        if (by_answers := self._by_answers()) is not None:
            found &= by_answers | passed_over
        if self.phrases:
            found &= self._by_text(found)
        return found & ~passed_over, found & passed_over

    def remarks(self, at: int) -> list[Remark]:
        return [it for it in self._remarks.get(at, ()) if it.criterion in self._criteria]

    def verdicts(self, at: int) -> dict[str, dict[str, str | None]]:
        shown: dict[str, dict[str, str | None]] = {}
        if self.blind[at] or self.pool.holdout[at]:
            return shown
        for (judge, criterion), verdicts in self._verdicts.items():
            if verdicts and (code := int(verdicts.values[at])) != MISSING:
                scale = self.pool.definition.criteria[criterion].answer_scale
                referred = verdicts.referred is not None and verdicts.referred[at]
                answer = "referred" if referred else scale.answer(code, float(verdicts.numbers[at]))
                shown.setdefault(judge, {})[criterion] = answer
        return shown

    def _by_text(self, wanted: Mask) -> Mask:
        pool = self.pool
        found = items_with(self._workspace.db, pool.set_id or 0, wanted, self.phrases)
        found[list(pool.positions([self.asked.search]).values())] = True
        if pool.definition.has_checklists:
            found |= pool.columns.field(ITEM).equals(item_key(self.asked.search))
        return found

    def _in_strata(self) -> Mask:
        """Values of one field are alternatives."""
        pool, by_field = self.pool, dict[str, list[str]]()
        spelled = {fold(field): field for field in pool.definition.strata}
        for name, _, value in (text.partition("=") for text in self.asked.stratum):
            if (field := spelled.get(fold(name))) is None:
                raise NotFoundError(f"The set's strata are by {listed(pool.definition.strata)}.")
            if fold(value) not in map(fold, stratum_values(self._actor, pool, field)):
                raise NotFoundError(f"The field {quoted(field)} has no value {quoted(value)}.")
            by_field.setdefault(field, []).append(value)
        inside = np.ones(pool.size, np.bool_)
        for field, values in by_field.items():
            inside &= pool.field(field).equals(*values)
        return inside

    def _tells_answers(self) -> bool:
        """Whether the filters show what others think, and not only that they have rated."""
        asked = self.asked
        values = {fold(it) for name in self._criteria for it in self.pool.labels[name].scale.values}
        by_value = fold(asked.label or "given") not in {"given", "missing"} - values
        return bool(by_value or asked.verdict or asked.noted or asked.note)

    def _by_answers(self) -> Mask | None:
        asked, masks = self.asked, []
        if asked.label or asked.verdict:
            known = [it for name in self._criteria if (it := self._answered(name)) is not None]
            if not known:
                raise self._no_such_answer()
            masks.append(np.any(known, 0))
        if asked.noted or self.note_phrases:
            phrases = self.note_phrases
            masks.append(
                self._remarked(
                    lambda it: bool(it.note) and all(holds(it.words, p) for p in phrases)
                )
            )
        return np.asarray(np.all(masks, 0)) if masks else None

    def _answered(self, criterion: str) -> Mask | None:
        """The items with this label and this verdict on one criterion. None if it has no such."""
        asked, labels, size = self.asked, self.pool.labels[criterion], self.pool.size
        found = np.ones(size, np.bool_)
        if asked.label:
            mask = _answering(labels.scale, asked.label, labels.reference, labels.mean)
            if labels.not_applicable is not None:
                if fold(asked.label) == NOT_APPLICABLE:
                    mask = labels.not_applicable
                elif mask is not None and fold(asked.label) == "unresolved":
                    mask &= ~labels.not_applicable
            if mask is None:
                return None
            found &= mask
        if asked.verdict:
            unjudged = np.full(size, MISSING, np.int8), np.full(size, np.nan)
            by_a_judge = np.zeros(size, np.bool_)
            for (_, about), verdicts in self._verdicts.items():
                if about == criterion:
                    codes, numbers = (verdicts.routed, verdicts.numbers) if verdicts else unjudged
                    mask = _answering(labels.scale, asked.verdict, codes, numbers)
                    if mask is None:
                        return None
                    by_a_judge |= mask
            found &= by_a_judge
        return found

    def _no_such_answer(self) -> InputError:
        asked = {"label": self.asked.label, "verdict": self.asked.verdict}
        named = " and ".join(f"the {kind} {quoted(it)}" for kind, it in asked.items() if it)
        choices = ", ".join(answer_choices(self.pool, self._criteria))
        return InputError(f"No item can have {named}. Use one of: {choices}.")

    def _asked_verdicts(self) -> dict[tuple[str, str], Verdicts | None]:
        """By judge and criterion, those of the current versions. Beside development judges, an
        evaluation judge counts only when it is named."""
        pool, definition, asked = self.pool, self.pool.definition, self.asked
        if asked.verdict and asked.split != "tune":
            raise InputError(
                "A holdout item is never shown beside its verdicts, so only the tune split can be "
                "filtered by verdict."
            )
        visible = [it for it in definition.judges if sees_judge(self._actor, definition, it)]
        judges = [it for it in visible if definition.judges[it].role == "development"] or visible
        if asked.judge:
            judges = [definition.judge_name(asked.judge)]
            require_judge(self._actor, definition, judges[0], "see an evaluation judge's verdicts")
        if not judges:
            raise InputError("The set has no judge whose verdicts you can filter by.")
        versions = {(j, c): pool.version(j, c) for j in judges for c in self._criteria}
        return {
            key: pool.verdicts(version) if version and answers_rubric(pool, version) else None
            for key, version in versions.items()
        }

    @cached_property
    def _remarks(self) -> dict[int, list[Remark]]:
        pool = self.pool

        def load() -> dict[int, list[Remark]]:
            with self._workspace.db.read() as session:
                return current_remarks(session, pool.set_id or 0, pool.definition, pool.size)

        return self._workspace.columns.get(("remarks", pool.set_id), pool.stamp, load)

    def _remarked(self, is_wanted: Callable[[Remark], bool]) -> Mask:
        found = np.zeros(self.pool.size, np.bool_)
        found[[at for at in self._remarks if any(map(is_wanted, self.remarks(at)))]] = True
        return found


def _listable(pool: Pool, split: Split) -> Mask:
    """Unlike `Pool.within`, with the items that are stored but enter no figure."""
    in_split = {"tune": ~pool.holdout, "holdout": pool.holdout}.get(split, True)
    return in_split & ~pool.unlisted


def blind_items(pool: Pool, to_rate: Sequence[int]) -> Mask:
    """`to_rate` as a mask, with every check of an item that is on it."""
    blind = np.zeros(pool.size, np.bool_)
    blind[[at for at in to_rate if at < pool.size]] = True
    return blind[pool.first_rows(np.arange(pool.size))] if pool.definition.has_checklists else blind


def stratum_values(actor: Actor, pool: Pool, field: str) -> list[str]:
    """The values of a field among the items that the actor may list."""
    strata = pool.field(field)
    listable = _listable(pool, "all" if sees_holdout(actor) else "tune")
    counts = np.bincount(strata.codes, listable, minlength=len(strata.names))
    return [name for name, count in zip(strata.names, counts, strict=True) if count]


def answer_choices(pool: Pool, criteria: Sequence[str]) -> list[str]:
    """What a label or a verdict can be filtered by. They come from the rubric, and no item."""
    choices: list[str] = []
    for scale in (pool.definition.criteria[name].answer_scale for name in criteria):
        choices += [] if scale.continuous else scale.values
        choices += ["pass", "fail"] * bool(scale.passing)
        choices += [NOT_APPLICABLE] * scale.per_item
    return list(dict.fromkeys([*choices, "unresolved", "given", "missing"]))


def _answering(
    scale: Scale, answer: str, codes: NDArray[np.int8], numbers: NDArray[np.float64]
) -> Mask | None:
    """Where `codes` are this answer, or None if the scale has none such. Its values come first."""
    classes = range(len(scale.values))
    meanings = {"unresolved": [UNRESOLVED], "missing": [MISSING], "referred": [REFERRED]}
    meanings["given"] = [UNRESOLVED, REFERRED, *classes]
    if scale.passing:
        meanings["pass"] = [code for code in classes if scale.passes[code]]
        meanings["fail"] = [code for code in classes if not scale.passes[code]]
    meanings |= {fold(value): [code] for code, value in enumerate(scale.values)}
    if fold(answer) in meanings:
        return np.isin(codes, meanings[fold(answer)], kind="table")
    if scale.continuous and scale.code(answer) >= 0:
        is_near = np.isclose(numbers, float(answer), rtol=1e-6, atol=0)
        return np.asarray(is_near & (codes != REFERRED))
    return None
