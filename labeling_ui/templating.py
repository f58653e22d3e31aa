"""The filters and the navigation that every template can use."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple
from urllib.parse import unquote

from flask import Flask, g, request, url_for
from flask_wtf.csrf import generate_csrf
from markupsafe import Markup, escape

from judgeops.calibration import wording
from judgeops.gate.results import JudgeStatus
from judgeops.results import Figure
from labeling_ui.content import render_content, render_markdown
from labeling_ui.routing import Link


class MenuEntry(NamedTuple):
    label: str
    url: str
    current: bool


def install(app: Flask, links: Sequence[Link]) -> None:
    ordered = sorted(set(links), key=lambda link: (link.order, link.label))
    environment = app.jinja_env
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(
        content=render_content,
        duration=duration,
        figure=figure,
        markdown=render_markdown,
        number=number,
        percent=percent,
        plural=wording.counted,
        rater=wording.rater_name,
        stratum=wording.stratum_name,
        when=when,
        why=why,
        with_code=with_code,
    )
    environment.globals.update(
        csrf_field=csrf_field,
        navigation=lambda place, **values: navigation(ordered, place, values),
    )
    app.context_processor(lambda: {"me": g.get("actor")})


def navigation(links: Sequence[Link], place: str, values: Mapping[str, str]) -> list[MenuEntry]:
    """The links that the actor may follow. The longest that leads to this page is current."""
    urls = {
        link.label: url_for(link.endpoint, **values)  # type: ignore[arg-type]
        for link in links
        if link.place == place and g.actor.has(link.role)
    }
    above = [url for url in urls.values() if request.path.startswith(unquote(url))]
    current = max(above, key=len, default=None)
    return [MenuEntry(label, url, url == current) for label, url in urls.items()]


def csrf_field() -> Markup:
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())


def percent(share: float | None) -> str:
    return "–" if share is None else wording.percent(share)


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def figure(given: Figure | None, kind: Literal["percent", "number"] = "percent") -> Markup:
    if given is None or given.value is None:
        reason = given.reason if given else "It does not apply."
        return Markup('<abbr class="muted" title="{}">n/a</abbr>').format(reason)
    show = percent if kind == "percent" else number
    if given.low is None:
        return Markup('<span class="figure">{}</span>').format(show(given.value))
    joint = " to " if given.low < 0 else "–"
    return Markup('<span class="figure">{} <small>({}{}{})</small></span>').format(
        show(given.value), show(given.low).removesuffix("%"), joint, show(given.high)
    )


def with_code(sentence: str) -> Markup:
    """A message of the product, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def why(standing: JudgeStatus) -> Markup:
    """A finding without the sentence that the judge's name and badge beside it already say."""
    said = (
        f"{standing.judge} is {standing.status}. ",
        f"It is undecided whether {standing.judge} is fit. ",
    )
    return with_code(standing.finding.removeprefix(said[0]).removeprefix(said[1]))


def when(moment: datetime | None) -> Markup:
    """A time in UTC, which the page's script rewrites in the reader's own zone."""
    if moment is None:
        return Markup("–")
    utc = moment.astimezone(UTC)
    return Markup('<time datetime="{}">{}</time>').format(
        utc.isoformat(timespec="seconds"), f"{utc:%Y-%m-%d %H:%M} UTC"
    )


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
