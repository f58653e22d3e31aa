"""The tracing tools that `judgeops pull` is tested against, each in an environment of its own.

`NAME.txt` pins a tool. To move one to another version, in this folder:

    echo mlflow==VERSION | uv pip compile - --no-header --no-annotate -o mlflow.txt
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

PINS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.txt"))}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "judgeops-tools"


def _environment(name: str) -> Path:
    return CACHE / f"{name}-{hashlib.sha256(PINS[name].read_bytes()).hexdigest()[:16]}"


def python_of(name: str) -> Path | None:
    """The interpreter of a tool's environment, if that is installed."""
    return _environment(name) / "bin/python" if (_environment(name) / "done").exists() else None


def install(name: str) -> None:
    print(f"Installing {name} into {_environment(name)} ...", flush=True)
    uv, folder = [sys.executable, "-m", "uv", "--quiet"], _environment(name)
    subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "sync", "--python", folder, PINS[name]], check=True)
    (folder / "done").touch()
