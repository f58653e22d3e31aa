"""A reader for each tracing tool."""

from judgeops.pulling.sources import ToolName
from judgeops.pulling.tools.langfuse import Langfuse
from judgeops.pulling.tools.mlflow import Mlflow
from judgeops.pulling.tools.phoenix import Phoenix
from judgeops.pulling.traces import Reader

READERS: dict[ToolName, type[Reader]] = {"mlflow": Mlflow, "phoenix": Phoenix, "langfuse": Langfuse}
