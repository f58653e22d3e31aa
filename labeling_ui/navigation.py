"""The main bar, and a set's pages grouped by the stage of the work."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args
from urllib.parse import unquote

from flask import g, request, url_for

from labeling_ui.routing import Link, Stage


class Entry(NamedTuple):
    label: str
    url: str
    current: bool
    pages: Sequence["Entry"] = ()


def main_bar(links: Sequence[Link]) -> list[Entry]:
    return list(_entries([link for link in links if link.stage is None]).values())


def stages(links: Sequence[Link], name: str) -> list[Entry]:
    """The stages in which the user may open a page. Each leads to its first one."""
    entries = _entries([link for link in links if link.stage], name=name)
    found = []
    for stage in get_args(Stage):
        if pages := [entry for link, entry in entries.items() if link.stage == stage]:
            found.append(Entry(stage, pages[0].url, any(page.current for page in pages), pages))
    return found


def _entries(links: Sequence[Link], **values: Any) -> dict[Link, Entry]:
    """The links that the user may follow. The current one covers this page, or else has the
    longest address that this page's begins with."""
    allowed = sorted({link for link in links if g.actor.has(link.role)}, key=lambda it: it.order)
    urls = {link: url_for(link.endpoint, **values) for link in allowed}
    above = [link for link in allowed if request.path.startswith(unquote(urls[link]))]
    covering = [link for link in allowed if request.endpoint in link.covers]
    current = max(covering or above, key=lambda link: len(urls[link]), default=None)
    return {link: Entry(link.label, urls[link], link == current) for link in allowed}
