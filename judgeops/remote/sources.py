"""Whether a SOURCE means a set on the server at JUDGEOPS_URL."""

from typing import Any

from judgeops.sets.sources import is_bare_folder, is_local
from judgeops.settings import Settings


def on_server(source: Any, settings: Settings) -> bool:
    """As on the server's own machine, a name that is both a stored set and a folder means the
    stored set, and `./name` is the folder. A CI job often has both."""
    if not (settings.server_url and isinstance(source, str)):
        return False
    if not is_local(source):
        return True
    if not is_bare_folder(source):
        return False
    from judgeops.remote.client import Remote

    with Remote(settings) as remote:
        return remote.has_set(source)
