"""Where people reach the server, for the links in invitations and alerts."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from pydantic import Field

from judgeops.model.spec import Spec
from judgeops.settings import Settings


class ServerSettings(Spec):
    """`[server]` in `config.toml`.

    `url` is the address that people use. `trusted_proxy` is the address from which the proxy in
    front connects, or "*": only its X-Forwarded-For header is trusted.
    """

    url: Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+/?$")] | None = None
    trusted_proxy: str | None = None

    @property
    def secure(self) -> bool:
        return (self.url or "").startswith("https:")


def server_settings(settings: Settings) -> ServerSettings:
    return settings.section("server", ServerSettings)


def public_url(settings: Settings) -> str:
    """The configured address, else the one last served from this home, else the default."""
    if configured := server_settings(settings).url:
        return configured.rstrip("/")
    served = settings.home / "address"
    return (served.exists() and served.read_text()) or "http://127.0.0.1:8000"


def remember_address(settings: Settings, url: str) -> None:
    with suppress(OSError):  # a full or read-only home must not keep the server from starting
        (settings.home / "address").write_text(url)


def segment(text: str) -> str:
    """Encode any text as one segment of a URL path.

    Servers decode a path once before they route it, and browsers resolve dots, so the characters
    that would change its shape are encoded twice.
    """
    inner = text.replace("%", "%25").replace("/", "%2F")
    if not inner.strip("."):
        inner = inner.replace(".", "%2E")
    return quote(inner, safe="")
