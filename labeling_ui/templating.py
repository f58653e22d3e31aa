"""The filters and the navigation that every template can use."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote

from flask import Flask, g, request, url_for
from flask_wtf.csrf import generate_csrf
from markupsafe import Markup, escape

from judgeops.calibration import wording
from judgeops.gate.results import JudgeStatus
from judgeops.render import drift, html, judges, outline_of
from judgeops.render.figures import UNDEFINED, duration
from judgeops.render.outline import TONES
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
        TONES=TONES,
        csrf_field=csrf_field,
        html=html.write,
        outline_of=outline_of,
        render={"drift": drift, "judges": judges},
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
    return UNDEFINED if share is None else wording.percent(share)


def number(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def with_code(sentence: str) -> Markup:
    """A message of the product, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def why(standing: JudgeStatus) -> Markup:
    """A finding without its first sentence, which the name and badge beside it would repeat."""
    finding = standing.finding.removeprefix(f"{standing.judge} is {standing.status}. ")
    return with_code(finding.removeprefix(f"It is undecided whether {standing.judge} is fit. "))


def when(moment: datetime | None) -> Markup:
    return Markup(UNDEFINED) if moment is None else html.time_tag(moment)
