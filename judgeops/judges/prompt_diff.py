"""The difference between two prompts. `render.outline.Diff` shows it."""

from difflib import unified_diff

from judgeops.calibration.wording import counted
from judgeops.model.additions import Additions
from judgeops.model.identity import digest

DEFAULT_PROMPT = "(the default prompt)"


def prompt_text(prompt: str | None, additions: Additions | None) -> str | None:
    """A prompt with its additions, to show or to compare. The examples take one line."""
    if not additions:
        return prompt
    paragraphs = [prompt or DEFAULT_PROMPT, additions.instructions]
    if examples := additions.examples:
        bank = digest([example.model_dump() for example in examples])[:8]
        paragraphs.append(
            f"(up to {counted(additions.shown, 'example')} for each item, from the bank {bank} of "
            f"{counted(len(examples), 'tune item')})"
        )
    return "\n\n".join(filter(None, paragraphs))


def prompt_diff(before: str | None, after: str | None) -> list[str]:
    """The lines of a unified diff without its file headers, and none if nothing differs.
    None is the default prompt.

    >>> prompt_diff("Be strict.\\nBe brief.", "Be fair.\\nBe brief.")
    ['@@ -1,2 +1,2 @@', '-Be strict.', '+Be fair.', ' Be brief.']
    """
    old, new = ((prompt or DEFAULT_PROMPT).split("\n") for prompt in (before, after))
    return list(unified_diff(old, new, lineterm=""))[2:]
