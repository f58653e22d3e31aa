"""`[sources.NAME]` in `config.toml`: a project in a tracing tool, and the way to reach it."""

from base64 import b64encode
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from judgeops.errors import NotFoundError, listed, quoted
from judgeops.judges.endpoints import KeyVariable, ServerUrl, key_in
from judgeops.model.spec import Name, Names, Spec
from judgeops.settings import Settings

ToolName = Literal["mlflow", "phoenix", "langfuse"]


class Source(Spec):
    """`project` is MLflow's experiment or Phoenix's project. Langfuse's keys name their own.

    `blind_random` names the scores, or Langfuse's queues, that people annotate without seeing a
    verdict, on traces that they do not choose. `timeout` and `backoff` are in seconds.
    """

    api: ToolName
    url: ServerUrl
    project: Name | None = None
    key_env: KeyVariable | None = None
    user_env: KeyVariable | None = None
    blind_random: Names = ()
    lookback_days: Annotated[float, Field(gt=0, le=3650)] = 7
    page_size: Annotated[int, Field(ge=1, le=500)] = 200
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 120
    retries: Annotated[int, Field(ge=0, le=10)] = 5
    backoff: Annotated[float, Field(ge=0, le=60)] = 0.5

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        if self.api == "langfuse":
            if self.project or not (self.user_env and self.key_env):
                raise ValueError(
                    "Langfuse's keys name the project: give the public key's variable in user_env "
                    "and the secret key's in key_env, and no `project`"
                )
        elif not self.project:
            what = "experiment" if self.api == "mlflow" else "project"
            raise ValueError(f"give the name of the {what} in `project`")
        elif self.user_env and not self.key_env:
            raise ValueError("user_env needs the password's variable in key_env")
        return self

    def authorization(self) -> dict[str, str]:
        """The header with the key: Basic if there is a user, and otherwise Bearer."""
        if self.key_env is None:
            return {}
        if self.user_env is None:
            return {"authorization": f"Bearer {key_in(self.key_env)}"}
        pair = f"{key_in(self.user_env)}:{key_in(self.key_env)}"
        return {"authorization": f"Basic {b64encode(pair.encode()).decode()}"}


def all_sources(settings: Settings) -> dict[str, Source]:
    return settings.entries("sources", Source)


def source_named(settings: Settings, name: str) -> Source:
    sources = all_sources(settings)
    if name not in sources:
        raise NotFoundError(
            f"{settings.config_path} has no source {quoted(name)} (it has: {listed(sources)}). "
            "Add a [sources.NAME] table there, with `api`, `url` and `project`."
        )
    return sources[name]
