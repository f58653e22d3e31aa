"""Whether a SOURCE means a set on the server at JUDGEOPS_URL."""

import os
from pathlib import Path
from typing import Any

from judgeops.settings import Settings


def on_server(source: Any, settings: Settings) -> bool:
    """As on the server's own machine, a name that is both a stored set and a folder means the
    stored set, and `./name` is the folder. A CI job often has both."""
    if not (settings.server_url and isinstance(source, str)):
        return False
    if not os.path.exists(source):  # noqa: PTH110 - false, not an error, for an impossible name
        return True
    if not Path(source).is_dir() or os.sep in source or source.startswith("."):
        return False
    from judgeops.remote.client import Remote

    with Remote(settings) as remote:
        return remote.has_set(source)
