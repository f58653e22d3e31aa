"""`[endpoints.NAME]` in `config.toml`: the only place that names an address, key or program."""

import os
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from judgeops.errors import InputError, listed, quoted
from judgeops.model.definition import Judge
from judgeops.model.spec import Spec
from judgeops.settings import Settings

PARAMETERS = frozenset(
    {
        "frequency_penalty",
        "logprobs",
        "max_completion_tokens",
        "max_tokens",
        "min_p",
        "output_config",
        "presence_penalty",
        "reasoning",
        "reasoning_effort",
        "repetition_penalty",
        "seed",
        "stop",
        "stop_sequences",
        "temperature",
        "thinking",
        "top_k",
        "top_p",
        "verbosity",
    }
)
"""What a set may put in a request. It is an allowlist, because proxies read addresses, keys, tools
and templates from the body, under too many names to block."""


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write an address such as https://HOST/v1")
    if parts.username or parts.password:
        raise ValueError("keep the key out of the address, and name its variable in key_env")
    return url


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable, not the key itself")
    return name


ServerUrl = Annotated[str, AfterValidator(_check_url)]
KeyVariable = Annotated[str, AfterValidator(_check_variable)]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Concurrency = Annotated[int, Field(ge=1, le=512)]


class Price(Spec):
    """US dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class Endpoint(Spec):
    """`timeout` and `backoff` are in seconds. `path` is relative to the folder of `config.toml`.
    `images` says whether its models take images. Unset, a server is tested, and local code is
    taken to read only text."""

    api: Literal["openai", "anthropic", "python", "program"] = "openai"
    url: ServerUrl | None = None
    key_env: KeyVariable | None = None
    key_header: _HeaderName | None = None
    query: dict[str, str] = {}
    headers: dict[_HeaderName, Annotated[str, Field(pattern="^[ -~]*$")]] = {}
    function: str | None = None
    path: str = "."
    command: tuple[str, ...] = ()
    allow_parameters: tuple[str, ...] = ()
    concurrency: Concurrency | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    tokens_per_minute: Annotated[float, Field(gt=0)] | None = None
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 120
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    backoff: Annotated[float, Field(ge=0, le=60)] = 0.5
    price: Price | None = None
    images: bool | None = None

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        setting = {"python": "function", "program": "command"}.get(self.api, "url")
        if not getattr(self, setting):
            raise ValueError(f'an endpoint with api = "{self.api}" needs `{setting}`')
        return self

    @property
    def is_local(self) -> bool:
        return self.api in ("python", "program")

    def key(self) -> str | None:
        return None if self.key_env is None else key_in(self.key_env)


def key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"The environment variable {variable} is not set. Put the key in it.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key in {variable} has an invalid character. Copy it again.")
    return key


def endpoint_of(settings: Settings, name: str, judge: Judge) -> Endpoint:
    """The endpoint of the judge called `name`, or an error if it cannot be called there."""
    if judge.endpoint is None:
        raise InputError(
            f"The judge {quoted(name)} names no endpoint, so judgeops cannot call it. Give it one "
            "with `judgeops judge add`, or import its verdicts."
        )
    endpoints = settings.entries("endpoints", Endpoint)
    if judge.endpoint not in endpoints:
        raise InputError(
            f"The judge {quoted(name)} uses the endpoint {quoted(judge.endpoint)}, which "
            f"{settings.config_path} does not have (it has: {listed(endpoints)}). "
            "Add an [endpoints.NAME] table there, with `api` and `url`."
        )
    if not judge.model:
        raise InputError(f"The judge {quoted(name)} names no `model`. Give it one.")
    endpoint = endpoints[judge.endpoint]
    allowed = PARAMETERS | set(endpoint.allow_parameters)
    if not endpoint.is_local and (refused := sorted(judge.parameters.keys() - allowed)):
        raise InputError(
            f"The judge {quoted(name)} has parameters that a set may not send: {listed(refused)}. "
            "Remove them, or list them in the endpoint's allow_parameters in config.toml."
        )
    return endpoint
