"""An import's messages, with the upload page's controls in place of command-line options."""

import re

from judgeops.model.scales import SCALES
from judgeops.remedies import Remedy, with_controls
from labeling_ui.sets.upload_form import LABELS, LACKS

_CONTROLS = LABELS | {
    "set": "Name of the set",
    "limit": LABELS["limits"],
    "keep_labels": "Earlier labels are still valid",
    "relabel": "Label again",
}
_CHOICES = (
    {f"“{LABELS[role]}” none": f"“{label}”" for role, label in LACKS.items()}
    | {f"“{LABELS['scale']}” {name}": f"the scale “{it.title}”" for name, it in SCALES.items()}
    | {f"“{LABELS['family']}” none": f"“{LABELS['family']}: None”"}
)
"""An option with a fixed value is a checkbox, or an entry in a list."""
_SCALE_OPTION = re.compile(r"--(range|pass-mark|passing|checks none)\b")


def in_controls(message: str) -> str:
    message = with_controls(re.sub(r"\bpass (?=--[a-z])", "use ", message), _CONTROLS)
    for written, choice in _CHOICES.items():
        message = message.replace(written, choice)
    return message


def asked(remedy: Remedy) -> str:
    """A remedy in a sentence that names its controls."""
    labels = (
        (LABELS | LACKS if value == "none" else LABELS).get(name, name)
        for name, value in remedy.options.items()
    )
    return f"{remedy.when}: use {' and '.join(f'“{label}”' for label in labels)}."


def once_stored(note: str) -> str:
    """A note without its advice on options that only a new set takes."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", note)
    kept = [sentence for sentence in sentences if not _SCALE_OPTION.search(sentence)]
    if re.search(r"--(passing|range)\b", note):
        kept.append("On the Rubric tab, a lead can say which answers are good.")
    return in_controls(" ".join(kept))
