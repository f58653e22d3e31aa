"""The graders whose verdicts the set records. Each compares an output with its reference."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from calibration_sets.build.scenario import Item

PASS_SCORE = 0.5
MIN_WORD_SHARE = 0.75
BATCH_SIZE = 16
PROMPT = (
    '{output}\n\nBased on the paragraph above, can we conclude that "{reference}"? '
    "Answer yes or no."
)

_TERM = re.compile(r"\d+(?:\.\d+)?|[a-z]+")
_STOP_WORDS = frozenset(
    {"a", "an", "are", "as", "at", "be", "for", "in", "is", "on", "that", "the", "to", "was"}
)


@dataclass(frozen=True)
class Verdict:
    passed: bool
    score: float | None
    rationale: str


def grade_by_overlap(items: Sequence[Item]) -> dict[str, Verdict]:
    """Pass an output that has all of the reference's numbers and most of its terms."""
    verdicts = {}
    for item in items:
        wanted = set(_TERM.findall(item.reference.lower())) - _STOP_WORDS
        missing = wanted - set(_TERM.findall(item.output.lower()))
        found = len(wanted) - len(missing)
        has_numbers = not any(term[0].isdigit() for term in missing)
        rationale = f"Found {found} of the reference's {len(wanted)} terms."
        if missing:
            rationale += f" Missing: {', '.join(sorted(missing))}."
        passed = has_numbers and found / len(wanted) >= MIN_WORD_SHARE
        verdicts[item.id] = Verdict(passed, None, rationale)
    return verdicts


def grade_by_entailment(items: Sequence[Item], model_name: str) -> dict[str, Verdict]:
    """Score the probability that the output entails the reference."""
    tokenizer, model = _load(model_name, "AutoModelForSequenceClassification")
    classes = [model.config.id2label[index].lower() for index in range(model.config.num_labels)]
    verdicts = {}
    for batch in _batches(items):
        inputs = tokenizer(
            [item.output for item in batch],
            [item.reference for item in batch],
            padding=True,
            return_tensors="pt",
        )
        for item, row in zip(batch, model(**inputs).logits.softmax(-1).tolist(), strict=True):
            shares = dict(zip(classes, row, strict=True))
            measured = ", ".join(f"{name} {share:.2f}" for name, share in sorted(shares.items()))
            score = shares["entailment"]
            verdicts[item.id] = Verdict(
                score >= PASS_SCORE, score, f"Answer against reference: {measured}."
            )
    return verdicts


def grade_by_prompt(items: Sequence[Item], model_name: str) -> dict[str, Verdict]:
    """Ask a T5 model, and score "yes" against "no" as the first token of its reply."""
    tokenizer, model = _load(model_name, "AutoModelForSeq2SeqLM")
    yes_and_no = [tokenizer(word).input_ids[0] for word in ("yes", "no")]
    verdicts = {}
    for batch in _batches(items):
        prompts = [PROMPT.format(output=item.output, reference=item.reference) for item in batch]
        inputs = tokenizer(prompts, padding=True, return_tensors="pt")
        start = inputs.input_ids.new_full((len(batch), 1), model.config.decoder_start_token_id)
        logits = model(**inputs, decoder_input_ids=start).logits[:, 0, yes_and_no]
        for item, (yes, no) in zip(batch, logits.softmax(-1).tolist(), strict=True):
            verdicts[item.id] = Verdict(
                yes >= PASS_SCORE,
                yes,
                f"Asked whether the reference follows from the answer: yes {yes:.2f}, no {no:.2f}.",
            )
    return verdicts


def _load(model_name: str, loader: str) -> tuple[Any, Any]:
    # Imported by name: only a rebuild needs transformers, so type checks must pass without it.
    transformers = import_module("transformers")
    model = getattr(transformers, loader).from_pretrained(model_name)
    return transformers.AutoTokenizer.from_pretrained(model_name), model.requires_grad_(False)


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Group items of similar length, which keeps padding short."""
    ordered = sorted(items, key=lambda item: len(item.output) + len(item.reference))
    for start in range(0, len(ordered), BATCH_SIZE):
        yield ordered[start : start + BATCH_SIZE]
