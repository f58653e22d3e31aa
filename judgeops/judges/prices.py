"""What calls cost, in tokens and in US dollars. An unknown price is None, never 0.

The price is the endpoint's own, or else the one that `genai-prices` ships for the model at the
endpoint's address. No price is fetched, and none is guessed from a model's name alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Self

import numpy as np

from judgeops.judges.calls import Call
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.prompts import Prompt, Prompter
from judgeops.judges.providers.cut_prompts import likely_tokens
from judgeops.model.definition import Judge
from judgeops.model.pool import Pool
from judgeops.model.records import Verdict
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.settings import Settings

SAMPLE = 50
"""An estimate reads this many items."""
REPLY_TOKENS = 100
"""Assumed of a judge with no recorded reply: a reason of two sentences, and a verdict."""


class Cost(Result):
    """Of some calls together, without retries or discounts for cached prompts."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0.0

    def __add__(self, other: Self) -> Self:
        dollars = None
        if self.dollars is not None and other.dollars is not None:
            dollars = self.dollars + other.dollars
        return type(self)(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            dollars=dollars,
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def tokens_and_price(self) -> str:
        tokens = f"about {self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        if self.dollars is None:
            return f"{tokens}, at an unknown price (an endpoint's price in config.toml sets one)"
        return f"{tokens}, for about {money(self.dollars)}"


def money(dollars: float) -> str:
    """A price that is not 0 never reads as $0.00."""
    if 0 < dollars < 0.1:
        return f"${np.format_float_positional(dollars, precision=2, fractional=False)}"
    return f"${dollars:,.2f}"


def cost_of(
    settings: Settings, judge: Judge, calls: int, input_tokens: float, output_tokens: float
) -> Cost:
    """The tokens are those of an average call, since a price can depend on a prompt's length."""
    if not calls:
        return Cost()
    endpoint = settings.entries("endpoints", Endpoint).get(judge.endpoint or "")
    price = _price(endpoint, judge.model or "", input_tokens, output_tokens) if endpoint else None
    return Cost(
        calls=calls,
        input_tokens=round(calls * input_tokens),
        output_tokens=round(calls * output_tokens),
        dollars=None if price is None else calls * price,
    )


def _price(endpoint: Endpoint, model: str, tokens_in: float, tokens_out: float) -> float | None:
    if endpoint.price:
        return (tokens_in * endpoint.price.input + tokens_out * endpoint.price.output) / 1e6
    if endpoint.is_local or not tokens_in:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=round(tokens_in), output_tokens=round(tokens_out))
    try:
        # The list also has models without a price, which it reports as free.
        return float(calc_price(usage, model, provider_api_url=endpoint.url).total_price) or None
    except LookupError:
        return None


def estimate(
    settings: Settings, judge: Judge, sample: Iterable[Prompt], calls: int, reply_tokens: float
) -> Cost:
    """The cost of `calls` whose prompts are like those of the `sample`."""
    if not calls:
        return Cost()
    return cost_of(settings, judge, calls, fmean(map(likely_tokens, sample)), reply_tokens)


def estimate_for_judge(
    settings: Settings, pool: Pool, judge: str, sample: Sequence[Call], calls: int
) -> Cost:
    """Replies are taken to be as long as the judge's recorded ones."""
    spec, criteria = pool.definition.judges[judge], pool.definition.criteria
    prompter = Prompter.of(pool, judge)
    versions = (pool.version(judge, name) for name in {call.criterion for call in sample})
    verdicts = (it for version in versions if version for it in _on_tune(pool, version))
    replies = [tokens for _, tokens in _usage(verdicts)]
    prompts = (prompter.prompt(call, criteria[call.criterion]) for call in sample)
    return estimate(settings, spec, prompts, calls, fmean(replies or [REPLY_TOKENS]))


def cost_per_item(settings: Settings, pool: Pool, version: JudgeVersion) -> Cost | None:
    """From some of the version's verdicts on tune."""
    calls = len(pool.definition.criteria[version.criterion].answer_scale.orders)
    return cost_like(
        settings, pool.definition.judges[version.judge], _on_tune(pool, version), calls
    )


def cost_like(
    settings: Settings, judge: Judge, verdicts: Iterable[Verdict], calls: int
) -> Cost | None:
    """Of calls like those behind the verdicts. None if the server reported no usage for them."""
    usage = list(_usage(verdicts))
    return cost_of(settings, judge, calls, *np.mean(usage, axis=0)) if usage else None


def _on_tune(pool: Pool, version: JudgeVersion) -> Iterator[Verdict]:
    graded = np.flatnonzero((pool.verdicts(version).values != MISSING) & ~pool.holdout)
    sample = graded[np.argsort(pool.family[graded].astype(np.uint32), kind="stable")[:SAMPLE]]
    for _, verdicts in pool.verdict_records(version, sample):
        yield from verdicts


def _usage(verdicts: Iterable[Verdict]) -> Iterator[tuple[int, int]]:
    for verdict in verdicts:
        match verdict.details:
            case {"attempts": [*_, {"input_tokens": int(read), "output_tokens": int(wrote)}]}:
                yield read, wrote
