"""Ask a model for instructions that would have avoided a judge's errors.

This is like the reflection step of the `gepa` package, without its search, whose calls can be
neither listed beforehand nor stopped at a cap.
"""

from collections.abc import Sequence

from judgeops.errors import InputError, listed, quoted, shortened
from judgeops.judges.caller import CallOptions, cause_of
from judgeops.judges.calls import Call, CallResult
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.examples import ShownExample, with_notes
from judgeops.judges.prompts import (
    DATA_RULE,
    Prompt,
    Prompter,
    example_images,
    example_parts,
    numbered,
    tagged,
)
from judgeops.model.additions import MAX_INSTRUCTIONS, Example
from judgeops.model.definition import Criterion, Judge
from judgeops.model.identity import digest
from judgeops.model.pictures import can_be_shown
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.scales import Nominal
from judgeops.model.versions import JudgeVersion
from judgeops.settings import Settings

WORDS = 150
_REASON_LENGTH = 1000
_TASK = f"""\
You write instructions for a model that grades the outputs of an AI system. You get its criterion, \
and cases with the verdict that people gave, the grader's verdict and its reason. Find what the \
grader gets wrong, and write rules that would make it agree with people on new cases of the same \
kind, without spoiling what it gets right. State no fact or answer from a single case. Your text \
replaces any present instructions, so keep what is useful in them. Use at most {WORDS} words.

{DATA_RULE}

Reply with one JSON object and nothing else. It has two keys: first "reason", which is the whole \
text of the instructions, and then "verdict", which is "done"."""
_CAUSES = {
    "truncated": "its reply was cut short",
    "unreadable": "its reply was not the JSON that was asked for",
}
"""Where a judge's cause would mislead."""
_REPLY = Criterion.model_construct(question="", scale=Nominal.name, values=("done",))
"""The writer replies as a judge does, so that the same caller serves it."""


def writer_of(settings: Settings, judge: Judge, endpoint: str, model: str | None) -> Judge:
    """On the judge's own endpoint, its model is the default."""
    endpoints = settings.entries("endpoints", Endpoint)
    if endpoint not in endpoints:
        raise InputError(
            f"There is no endpoint {quoted(endpoint)} to write instructions. config.toml has: "
            f"{listed(endpoints)}."
        )
    if not model and endpoint == judge.endpoint:
        model = judge.model
    if not model and not endpoints[endpoint].is_local:
        raise InputError(f"Name the writer's model, to ask for at {quoted(endpoint)}.")
    return Judge(endpoint=endpoint, model=model or endpoint)


class WriterRequest(Prompter):
    """The one prompt that shows the writer these `cases`, with the `base` version's answers."""

    def __init__(self, pool: Pool, base: JudgeVersion, cases: Sequence[Example]) -> None:
        self._pool, self._base = pool, base
        criterion = pool.definition.criteria[base.criterion]
        scale = criterion.answer_scale
        positions, cases = with_notes(pool, base.criterion, cases)
        records, verdicts = dict(pool.verdict_records(base, positions)), pool.verdicts(base)
        shown, images = [], example_images([], criterion)
        for case, at, item in zip(cases, positions, pool.items(positions), strict=True):
            example = ShownExample(case, item, scale.orders[0])
            parts = example_parts(example, base.criterion, criterion)
            images |= example_images([example], criterion)
            parts["people"] = parts.pop("verdict")
            verdict = scale.answer(verdicts.values[at], verdicts.numbers[at])
            parts["grader"] = criterion.asked_of(item).answer_scale.said(verdict) or ""
            if reason := records[at][0].rationale:
                parts["grader_reason"] = shortened(reason, _REASON_LENGTH)
            shown.append(parts)
        setting = {
            "criterion": criterion.question,
            "guidance": criterion.guidance,
            "answers": scale.judge_instruction,
            "prompt_template": base.prompt or "",
            "present_instructions": base.additions.instructions if base.additions else "",
        }
        setting = {name: text for name, text in setting.items() if text}
        self._code = code = digest(setting, shown)[:10]
        user = [*tagged(setting, code).values(), *numbered(shown, "Case", code)]
        user.append("Write the instructions for the grader.")
        self.call = Call(Item("instructions"), base.criterion)
        images = {key: image for key, image in images.items() if can_be_shown(image)}
        self.only_prompt = Prompt(_TASK, "\n\n".join(user), {}, _REPLY, self.call, images)

    def prompt(self, call: Call, criterion: Criterion, salt: str = "") -> Prompt:
        return self.only_prompt

    def proposal(self, reply: CallResult) -> tuple[str, str | None]:
        """The instructions in the writer's reply, or "" and the cause. Copied cases would put
        users' text and raters' notes where the judge takes them for orders."""
        if reply.problem:
            return "", _CAUSES.get(reply.problem) or cause_of({reply.problem: 1})
        if self._code in reply.reason:
            return "", "it copied its prompt"
        return reply.reason.strip()[:MAX_INSTRUCTIONS], None

    def caller(self, settings: Settings, writer: Judge, options: CallOptions) -> EndpointCaller:
        """It has the judge's name, under which its use is logged."""
        judge = self._base.judge
        definition = self._pool.definition.model_copy(update={"judges": {judge: writer}})
        return EndpointCaller(settings, definition, judge, options, prompter=self)
