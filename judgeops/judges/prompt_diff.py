"""The difference between two prompts. `render.outline.Diff` shows it."""

from difflib import unified_diff

_DEFAULT = "(the default prompt)"


def prompt_diff(before: str | None, after: str | None) -> list[str]:
    """The lines of a unified diff without its file headers, and none if nothing differs.
    None is the default prompt.

    >>> prompt_diff("Be strict.\\nBe brief.", "Be fair.\\nBe brief.")
    ['@@ -1,2 +1,2 @@', '-Be strict.', '+Be fair.', ' Be brief.']
    """
    old, new = ((prompt or _DEFAULT).split("\n") for prompt in (before, after))
    return list(unified_diff(old, new, lineterm=""))[2:]
