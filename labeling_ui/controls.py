"""The product's messages in a page's terms: a control in place of each command and option.

A message is written once, for the terminal. It sets a command or an option in backticks. Only an
error, or a note on reading a file, may name an option bare, since those quote users' values.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from flask import current_app, g, request, url_for
from markupsafe import Markup, escape

from judgeops.errors import JudgeopsError
from judgeops.model.scales import SCALES
from judgeops.sets.opening import open_pool
from labeling_ui.routing import workspace
from labeling_ui.sets.upload_form import LABELS, LACKS


class Control(NamedTuple):
    """What does a command's work. After "with", a sentence names its `place`, and otherwise it
    uses the `noun`. The link to `endpoint` carries the command's options that it `takes`."""

    noun: str
    place: str
    endpoint: str
    takes: tuple[str, ...] = ()


def _page(title: str, endpoint: str, *takes: str) -> Control:
    return Control(f"the {title} page", f"on the {title} page", endpoint, takes)


def _on_judge(words: str, *takes: str) -> Control:
    return Control(f"“{words}”", f"with “{words}” on its page", "judges.show", ("judge", *takes))


def _on_monitor(words: str) -> Control:
    return Control(f"“{words}”", f"with “{words}”", "drift.timeline", ("judge",))


_IMPROVE = Control(
    "“A better judge”", "on the Improve tab", "improving.page", ("judge", "criterion")
)
_ALLOWANCE = _page("Holdout", "holdout.show")

COMMANDS = {
    "assisted open": _page("“Assisted review”", "assisted.findings"),
    "check": Control("the gate", "on the Report page", "report.show", ("judge",)),
    "drift baseline": Control(
        "“Take a new baseline”", "on the Drift page", "drift.timeline", ("judge",)
    ),
    "drift baseline --verdicts": _on_monitor("Send the verdicts"),
    "drift canary": _on_monitor("Download the canary"),
    "drift check": _on_monitor("Check now"),
    "drift check --verdicts": _on_monitor("Send the verdicts"),
    "drift configure": Control("“Settings”", "in “Settings”", "drift.timeline", ("judge",)),
    "grade": Control("the API", "through the API", "service.reference"),
    "holdout allow": _ALLOWANCE,
    "holdout ledger": _ALLOWANCE,
    "holdout reduce": _page("Manage", "holdout_share.reduce", "share"),
    "import": _page("Import", "uploads.files"),
    "imports": _page("Manage", "data.show"),
    "judge add": _page("Judges", "judges.overview"),
    "judge add --examples": _on_judge("Choose its examples again"),
    "judge add --member": _IMPROVE._replace(takes=()),
    "judge improve": _IMPROVE,
    "judge probe": _on_judge("Probe with new calls"),
    "judge run": _on_judge("Start the run", "split", "repeats", "labelled", "retry-unresolved"),
    "judge run --tag": _on_judge("New version's tag"),
    "people change": _page("People", "people.everyone"),
    "pull": _page("Manage", "data.show"),
    "sample": _page("Campaigns", "campaigns.draw", "judge", "labels", "aim", "split", "scope"),
    "stratify": _page("Rubric", "rubric.show"),
}
"""By a command's words, with the option that makes it another job."""

FOR_OPERATORS = ("alerts test", "backup", "invite", "purge", "serve", "token create")
"""These need the server's machine, so a page names the command."""

OPTIONS = {f"--{name.replace('_', '-')}": f"“{label}”" for name, label in LABELS.items()}
OPTIONS |= {f"--{role.replace('_', '-')} none": f"“{label}”" for role, label in LACKS.items()}
OPTIONS |= {f"--scale {name}": f"the scale “{scale.title}”" for name, scale in SCALES.items()}
OPTIONS |= {
    "--canary": "“Calls per check”",
    "--cases": "“Reviewed cases”",
    "--family none": f"“{LABELS['family']}: None”",
    "--items": "“Items for each probe”",
    "--keep-labels": "“Earlier labels are still valid”",
    "--limit": f"“{LABELS['limits']}”",
    "--relabel": "“Label again”",
    "--retry-unresolved": "“Also ask again where the reply had no verdict”",
    "--repeats": "“Repeats”",
    "--scope overall": "an overall check",
    "--scope overall --renew": "an overall check",
    "--set": "“Name of the set”",
    "--tag": "“New version's tag”",
}
"""The words for an option. One with a fixed value is a checkbox, or an entry in a list."""

_WITHOUT_JUDGE = {"judges.show": "judges.overview", "drift.timeline": "drift.overview"}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_IN_BACKTICKS = r"""`(?P<code>(?:judgeops |--)(?:[^`']|"'"|'[^']*')+|[^`]+)`"""
_ALSO_ON_A_PAGE = r"(?: on the set's \w+ page or)?"
_OPTION = r"(?<![\w-])(?P<option>--[a-z][a-z-]*)(?![\w-]|\.\w)"
_PLACEHOLDER = r"(?: [A-Z][A-Z=,]+\b)?"


def with_controls(
    message: str,
    name: str | None = None,
    judge: str | None = None,
    labels: Mapping[str, str] | None = None,
    *,
    code: bool = True,
) -> Markup:
    """A message as HTML, in which each command links to its control. The message is about the set
    `name` and its `judge`, unless the command says otherwise. With `code`, whatever else is in
    backticks is set as code. `labels` are as for `name_options`."""
    pattern = rf"(?P<with>{_ALSO_ON_A_PAGE} with )?(?P<own>(?<='s ))?{_IN_BACKTICKS}"
    parts, end = [], 0
    for match in _in_products_words(pattern, message, name) if "`" in message else ():
        before, text = message[end : match.start()], match["code"]
        lead_in, opens = match["with"] or "", _opens_sentence(message, match.start())
        if control := control_of(text):
            url = _address(control, text, name, judge)
            words = _reworded(control, url, lead_in)
            words = words[0].upper() + words[1:] if opens else words
            written = Markup(" " if lead_in else "") + _linked(words, url)
        elif text.startswith("--") and (label := _option_words(text, _options(labels))):
            words = label.removeprefix("an ") if match["own"] is not None else label
            written = escape(lead_in + (words[0].upper() + words[1:] if opens else words))
        elif code or text.startswith("judgeops "):
            written = Markup("{}<code>{}</code>").format(lead_in, text)
        else:
            written = escape(match[0])
        parts += [before, written]
        end = match.end()
    return Markup().join([*parts, message[end:]])


def name_options(
    message: str, labels: Mapping[str, str] | None = None, name: str | None = None
) -> str:
    """An error or a note on reading a file, with a control's label for each bare option. A form
    that has its own controls gives their `labels`, by the fields of `ReadOptions`."""
    words = _options(labels)
    values = "|".join(key.split()[1] for key in OPTIONS if " " in key)
    option = rf"(?P<verb>\bpass )?{_OPTION}(?P<value> (?:{values})\b)?{_PLACEHOLDER}"
    parts, end = [], 0
    for match in _in_products_words(f"{_IN_BACKTICKS}|{option}", message, name):
        if match["option"] in words or f"{match['option']}{match['value']}" in words:
            option, value = match["option"], match["value"] or ""
            label = words.get(option + value) or words[option] + value
            parts += [message[end : match.start()], "use " if match["verb"] else "", label]
            end = match.end()
    return "".join([*parts, message[end:]])


def without_command(step: str, name: str | None = None) -> str:
    """A next step beside the button that does it, which leaves nothing to point to."""
    for match in _in_products_words(rf"(?P<with> with )?{_IN_BACKTICKS}", step, name):
        if match["with"] and control_of(match["code"]):
            return step[: match.start()] + step[match.end() :]
    return step


def control_of(command: str) -> Control | None:
    """For a command with or without its arguments, as in `judgeops judge run NAME --tag v2`."""
    words = command.split(" ")
    if words[0] == "judgeops":
        del words[0]
    elif len(words) == 1:
        return None
    for typed in (" ".join(words[:2]), words[0]):
        for key in (*(f"{typed} {word}" for word in words if word.startswith("--")), typed):
            if key in COMMANDS:
                return COMMANDS[key]
    return None


def _in_products_words(pattern: str, message: str, name: str | None) -> Iterator[re.Match[str]]:
    """The matches outside quoted values and the names that users gave in the set `name`."""
    if not re.search(pattern, message):
        return
    names = _names_like_commands(name) if name else []
    theirs = "|".join([*(f"(?: with |pass )?{re.escape(it)}" for it in names), _QUOTED])
    for match in re.finditer(f"(?P<theirs>{theirs})|{pattern}", message):
        if match["theirs"] is None:
            yield match


def _names_like_commands(name: str) -> list[str]:
    """The names in a set that could be taken for a command or an option, longest first."""
    known: dict[str, list[str]] = g.setdefault("names_like_commands", {})
    if name not in known:
        names = {name}
        with suppress(JudgeopsError):
            pool = open_pool(workspace(), name)
            definition = pool.definition
            names.update(definition.judges, definition.criteria, definition.strata)
            names.update(*(pool.field(field).names for field in definition.strata))
            names.update(drawn.info.campaign for drawn in pool.rounds)
        odd = (it for it in names if "`" in it or re.search(_OPTION, it))
        known[name] = sorted(odd, key=len, reverse=True)
    return known[name]


def _opens_sentence(message: str, position: int) -> bool:
    return message[position] == "`" and (position == 0 or message[:position].endswith(". "))


def _options(labels: Mapping[str, str] | None) -> Mapping[str, str]:
    if labels is None:
        return OPTIONS
    return {f"--{field.replace('_', '-')}": f"“{label}”" for field, label in labels.items()}


def _option_words(text: str, options: Mapping[str, str]) -> str | None:
    """As in `--holdout 0.7`: the label, and any value but a placeholder."""
    option, _, value = text.partition(" ")
    if text in options or option not in options:
        return options.get(text)
    return options[option] if value.isupper() else f"{options[option]} {value}".strip()


def _reworded(control: Control, url: str | None, lead_in: str) -> str:
    if not lead_in:
        return control.noun
    if url and url.partition("?")[0] == request.script_root + request.path:
        return "on this page" if control.place.startswith("on ") else f"with {control.noun}"
    return control.place


def _address(control: Control, command: str, name: str | None, judge: str | None) -> str | None:
    """None if the reader may not open the page, or the message does not say enough."""
    endpoint, stated = control.endpoint, _stated(command)
    values = {"judge": judge} | stated
    values = {key.replace("-", "_"): values[key] for key in control.takes if values.get(key)}
    if endpoint in _WITHOUT_JUDGE and "judge" not in values:
        endpoint, values = _WITHOUT_JUDGE[endpoint], {}
    if endpoint == "uploads.files" and not name:
        endpoint = "uploads.new"
    if "name" in next(current_app.url_map.iter_rules(endpoint)).arguments:
        values["name"] = name
    audience = current_app.extensions["guard"].audiences[endpoint]
    if None in values.values() or "actor" not in g or not g.actor.has(audience):
        return None
    return url_for(endpoint, **values)  # type: ignore[arg-type]


def _stated(command: str) -> dict[str, str | None]:
    """A command's options. One without a value is "true"."""
    try:
        words = shlex.split(command)
    except ValueError:
        return {}
    pairs = zip(words, [*words[1:], "--"], strict=True)
    return {
        word[2:]: "true" if following.startswith("--") and word != "--judge" else following
        for word, following in pairs
        if word.startswith("--")
    }


def _linked(words: str, url: str | None) -> Markup:
    """The preposition stays outside the link."""
    if url is None or words == "on this page":
        return escape(words)
    match = re.fullmatch(r"((?:on|with|in|through) )?(.+?)( on its page)?", words)
    assert match
    return Markup('{}<a href="{}">{}</a>{}').format(match[1] or "", url, match[2], match[3] or "")
