"""Scales whose answers are a few classes in no order."""

from judgeops.model.scales.base import Scale

PAIR_TITLES = ("Response 1", "Response 2")
"""What raters call the output that is shown first, and the one shown second."""
FLAGS = {
    **dict.fromkeys(("yes", "y", "true", "1"), "pass"),
    **dict.fromkeys(("no", "n", "false", "0"), "fail"),
    # What Excel writes for TRUE and FALSE in German, French, Spanish, Italian and Dutch.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "vero", "waar"), "pass"),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "fail"),
}
"""Spellings of yes and no. They do not say which is good, so a user can reverse them."""


class Binary(Scale):
    name = "binary"
    title = "Pass or fail"
    instruction = 'Answer "pass" if the output meets the criterion, and "fail" if it does not.'
    fixed_values = ("pass", "fail")
    default_passing = ("pass",)
    default_criterion = "correct"
    default_question = "Does the output pass?"
    spellings = {
        **dict.fromkeys(("pass", "passed", "correct"), "pass"),
        **dict.fromkeys(("fail", "failed", "incorrect"), "fail"),
        **FLAGS,
    }
    pass_fail = True


class Pairwise(Scale):
    """A stored value names an output, wherever it was shown: "a" is `output`, "b" `output_b`."""

    name = "pairwise"
    title = "The better of two"
    instruction = (
        'Answer "a" if output_a is better on the criterion, "b" if output_b is, and "tie" if '
        "neither is. Their order says nothing about their quality."
    )
    fixed_values = ("a", "b", "tie")
    default_criterion = "preference"
    default_question = "Which output is better?"
    spellings = {
        **dict.fromkeys(("a", "model a", "output a", "response a"), "a"),
        **dict.fromkeys(("b", "model b", "output b", "response b"), "b"),
        "tie": "tie",
    }
    paired = True
    orders = ("ab", "ba")
    tie = "tie"
    system_fields = ("system", "system_b")
    choices = (*(f"{title} is better" for title in PAIR_TITLES), "Tie")
    measure = "win rate"
    points = (1.0, 0.0, 0.5)
    """For the first output. A tie is half a win."""

    def values_shown(self, order: str | None) -> tuple[str, ...]:
        return ("b", "a", "tie") if order == "ba" else self.values


class Nominal(Scale):
    name = "nominal"
    title = "Categories"
    instruction = "Answer with the one category that fits the output best: {values}."
