"""When a use of a judge gives up, and how its failure is put in words."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from judgeops.judges.calls import CallResult

Stop = Literal["cap", "outage", "no_verdicts"]

PATIENCE = 24
"""A use gives up after this many calls in a row that no model answered."""
PATIENCE_WITH_REPLIES = 16
"""Or after this many items in a row whose replies hold no verdict."""

_CAUSES = {
    "timeout": "the calls time out. Check the server, or raise the endpoint's timeout",
    "unreachable": "the server cannot be reached",
    "server_error": "the calls end in an error",
    "rate_limited": "the server's rate limit is spent. Set the endpoint's requests_per_minute",
    "replayed": "a response cache replays earlier replies. Turn it off for this key",
    "refusal": "the model refuses to answer",
    "filtered": "a content filter blocks the calls",
    "truncated": "the replies are cut short. Raise the judge's max_tokens parameter",
    "empty": "the replies are empty",
    "unreadable": "the replies hold no readable verdict",
    "rejected": "the server rejects the requests",
    "cut_prompt": "the server cuts the prompts to fit its context window. Enlarge the window",
    "fallback": "another model answers than the version's. `judge run --tag` starts a new version",
}


class FailureWatch:
    """Follows a use's answers. Failures come back sooner than verdicts, so it waits for at least
    twice the concurrency. Repeats of one hard item are no streak."""

    def __init__(self, concurrency: int) -> None:
        self._has_verdicts = False
        self.gave_up: Stop | None = None
        self.problems_in_a_row: Counter[str] = Counter()
        self._least = 2 * concurrency
        self._outages = 0
        self._items: set[str] = set()

    def note(self, answer: CallResult) -> None:
        if self.gave_up is None and answer.problem is None:
            self._items.clear()
            self.problems_in_a_row.clear()
        self._outages = self._outages + 1 if answer.outage else 0
        if answer.problem is None:
            self._has_verdicts = True
            return
        self.problems_in_a_row[answer.problem] += 1
        if not answer.outage:
            self._items.add(answer.call.item.id)
        if self._outages >= max(PATIENCE, self._least):
            self.gave_up = self.gave_up or "outage"
        elif len(self._items) >= self._most_items():
            self.gave_up = self.gave_up or "no_verdicts"

    def _most_items(self) -> int:
        """A judge that has given verdicts may have met one hard family of items."""
        return max(PATIENCE_WITH_REPLIES, self._least) * (3 if self._has_verdicts else 1)


def cause_of(problems: Mapping[str, int]) -> str:
    """The commonest problem as a clause. It quotes nothing, so anyone may read it."""
    known = [problem for problem in problems if problem in _CAUSES]
    return _CAUSES[max(known, key=problems.__getitem__)] if known else "no call gave a verdict"
