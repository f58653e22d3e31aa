"""Real MLflow and Phoenix servers on 127.0.0.1, with telemetry and outside fetches off."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from scripts.trace_tools import python_of
from tests.support.needs import need

PHOENIX_KEY = "phoenix-admin-key-of-the-tests-0123456789"
PHOENIX_PASSWORD = "password-of-the-tests-1"

# Phoenix's gRPC collector listens on every interface, and has no switch of its own.
_PHOENIX = """
from phoenix.server.grpc_server import GrpcServer
async def stay_off(*_): pass
GrpcServer.__aenter__ = GrpcServer.__aexit__ = stay_off
from phoenix.server.main import main
main()
"""


@dataclass
class Tool:
    """A tool's own Python, and the address of its server if it has one."""

    name: str
    env: dict
    url: str = ""

    @property
    def python(self):
        python = python_of(self.name)
        need(python, f"{self.name} is not installed: run `python3 scripts/run.py tools`")
        return python

    def run(self, script, stdin=""):
        """Run a script with the tool's SDK, and return what it prints."""
        done = subprocess.run(
            [self.python, "-c", script], env=self.env, input=stdin, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def bare_env(folder):
    return {"PATH": os.environ["PATH"], "HOME": str(folder), "DO_NOT_TRACK": "true"}


@contextmanager
def _serving(tool, arguments, folder, health):
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [tool.python, *arguments],
            env=tool.env,
            cwd=folder,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 600
        while not _answers(tool.url + health):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)
        yield tool
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def mlflow_server(folder):
    port = _free_port()
    url = f"http://127.0.0.1:{port}"
    env = bare_env(folder) | {
        "MLFLOW_TRACKING_URI": url,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false",
    }
    arguments = ["-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    arguments.append(f"--backend-store-uri=sqlite:///{folder}/mlflow.db")
    return _serving(Tool("mlflow", env, url), arguments, folder, "/health")


def phoenix_server(folder):
    port = _free_port()
    env = bare_env(folder) | {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
        "PHOENIX_ENABLE_AUTH": "true",
        "PHOENIX_SECRET": "phoenix-secret-of-the-tests-0123456789",
        "PHOENIX_ADMIN_SECRET": PHOENIX_KEY,
        "PHOENIX_DEFAULT_ADMIN_INITIAL_PASSWORD": PHOENIX_PASSWORD,
    }
    tool = Tool("phoenix", env, f"http://127.0.0.1:{port}")
    return _serving(tool, ["-c", _PHOENIX, "serve"], folder, "/healthz")
