"""What an alert says, and sending it to an `[alerts.NAME]` of `config.toml`.

An alert address is a secret. It is read for each attempt, and no message or log line holds it.
"""

import base64
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

import httpx
from pydantic import Field, model_validator

from judgeops.accounts.address import public_url
from judgeops.alerts import apprise_sender
from judgeops.deadlines import Connection
from judgeops.errors import InputError, listed, quoted
from judgeops.escaping import plain
from judgeops.model.identity import digest, new_id, now
from judgeops.model.spec import Spec
from judgeops.results import Result, optional
from judgeops.settings import Settings

WEBHOOK_SECONDS, APPRISE_SECONDS = 15, 30
"""The overall deadline of one attempt."""
_MENTION_OR_LINK = re.compile(r"@(?=\w)|:(?=//)|\](?=\()|\bwww(?=\.)")

AlertType = Literal[
    "incident.opened",
    "incident.updated",
    "incident.ended",
    "monitor.outage",
    "monitor.failed",
    "certificate.expiring",
    "test",
]


def alert_id(*event: str) -> str:
    """The outbox refuses a second alert with the same id, and so a second one of an event."""
    return f"msg_{digest(*event)}"


class Alert(Result):
    """`id` stays the same on every retry and channel. `path` leads to the judge's timeline."""

    id: str = Field(default_factory=lambda: alert_id(new_id()))
    type: AlertType
    time: datetime = Field(default_factory=now)
    title: str
    summary: str
    next_step: str
    path: str
    set: str | None = optional()
    judge: str | None = optional()
    incident: str | None = optional()
    outcome: str | None = optional()
    findings: Sequence[dict[str, Any]] = ()


class Channel(Spec):
    webhook: str | None = None
    apprise: str | None = None
    secret_env: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_shape(cls, table: object) -> object:
        """Pydantic's own message would quote the address."""
        if not isinstance(table, dict) or not all(isinstance(v, str) for v in table.values()):
            raise ValueError('write a table of texts, such as webhook = "https://..."')
        return table

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if bool(self.webhook) == bool(self.apprise):
            raise ValueError("give either `webhook` or `apprise`")
        if self.webhook and not re.fullmatch(r"(?i)https?://\S+", self.webhook):
            raise ValueError("`webhook` must be an address that starts with https:// or http://")
        if self.secret_env and not re.fullmatch(r"(?!whsec_)[A-Za-z_]\w*", self.secret_env):
            raise ValueError("`secret_env` must name an environment variable, not hold the secret")
        if self.secret_env and self.apprise:
            raise ValueError("`secret_env` signs a `webhook`, and does nothing for `apprise`")
        return self


class DeliveryFailure(NamedTuple):
    """Why an attempt failed. Only a `final` one ends the retries."""

    problem: str
    final: bool = False


def channels(settings: Settings) -> dict[str, Channel]:
    return settings.entries("alerts", Channel)


def require_channels(settings: Settings, names: tuple[str, ...] | None) -> list[str]:
    """Check that the names are configured, and return them. None means all channels."""
    known = channels(settings)
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(
            f"There is no alert {quoted(unknown[0])} in config.toml (it has: {listed(known)}). "
            "Add an [alerts.NAME] table there, with `webhook` or `apprise`."
        )
    return list(dict.fromkeys(known if names is None else names))


def send(settings: Settings, name: str, alert: Alert) -> DeliveryFailure | None:
    """Make one attempt. None means that the alert was delivered."""
    try:
        channel, link = channels(settings).get(name), public_url(settings) + alert.path
    except InputError:
        return DeliveryFailure("config.toml has a fault, which `judgeops alerts test` names.")
    if channel is None:
        return DeliveryFailure("config.toml no longer has this alert.")
    try:
        if channel.webhook:
            return _post(channel.webhook, channel.secret_env, alert, link)
        return _notify(channel.apprise or "", alert, link)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError) as error:
        return DeliveryFailure(f"The receiver could not be reached ({type(error).__name__}).")


def inert(text: str) -> str:
    """`text` with the mentions, links and tags defused that a chat or mail program would act on."""
    line = " ".join(plain(text).split())
    unlinked = _MENTION_OR_LINK.sub(lambda match: match[0] + "\N{ZERO WIDTH SPACE}", line)
    return unlinked.replace("<", "‹").replace(">", "›")


def _post(url: str, secret_env: str | None, alert: Alert, link: str) -> DeliveryFailure | None:
    """A Standard Webhook: the id stays, and each attempt has its own timestamp and signature."""
    data = alert.to_dict() | {"link": link}
    del data["path"]
    body = json.dumps({"type": data.pop("type"), "timestamp": data.pop("time"), "data": data})
    sent = now()
    headers = {
        "content-type": "application/json",
        "webhook-id": alert.id,
        "webhook-timestamp": str(int(sent.timestamp())),
    }
    if secret_env:
        signatures = _signatures(os.environ.get(secret_env, ""), alert.id, sent, body)
        if not signatures:
            return DeliveryFailure(f"The variable {secret_env} must hold the secret, and is empty.")
        headers["webhook-signature"] = " ".join(signatures)
    with Connection() as connection:
        status = connection.post(url, body.encode(), headers, seconds=WEBHOOK_SECONDS).status
    if httpx.codes.is_success(status):
        return None
    gone = status == httpx.codes.GONE
    return DeliveryFailure(f"The receiver answered with status {status}.", final=gone)


def _signatures(secret: str, alert_id: str, sent: datetime, body: str) -> list[str]:
    """Receivers take a secret without `whsec_` either as the key itself or as base64. The header
    is a list, of which one must match, so it gets a signature for each reading."""
    from standardwebhooks.webhooks import Webhook

    secret = secret.strip()
    keys = [os.fsencode(secret)]
    with suppress(ValueError):
        encoded = secret.removeprefix("whsec_")
        decoded = base64.b64decode(encoded + "==")
        keys = [*keys, decoded] if encoded == secret else [decoded]
    return [Webhook(key).sign(alert_id, sent, body) for key in keys if key]


def _notify(url: str, alert: Alert, link: str) -> DeliveryFailure | None:
    lines = [inert(alert.summary), inert(alert.next_step), link, f"Alert {alert.id}"]
    good_news = alert.type == "test" or alert.outcome == "fit"
    notification = {
        "url": url,
        "title": inert(alert.title),
        "body": "\n\n".join(lines),
        "notify_type": "success" if good_news else "warning",
    }
    try:
        status = subprocess.run(
            [sys.executable, "-P", apprise_sender.__file__],
            input=json.dumps(notification).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # Apprise's messages quote addresses
            timeout=APPRISE_SECONDS,
            check=False,
        ).returncode
    except subprocess.TimeoutExpired:
        return DeliveryFailure(f"The service did not take the alert within {APPRISE_SECONDS} s.")
    if status == apprise_sender.UNREADABLE_ADDRESS:
        return DeliveryFailure("Apprise cannot read this address. Its manual has the formats.")
    if status:
        return DeliveryFailure("The service could not be reached, or refused the alert.")
    return None
