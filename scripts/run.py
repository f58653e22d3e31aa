"""Set judgeops up in `.venv`, then run one task. It needs only Python.

python3 scripts/run.py demo [OPTIONS]
python3 scripts/run.py sets [OPTIONS]
python3 scripts/run.py tools
python3 scripts/run.py test [PYTEST OPTIONS]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "demo": (".", ["judgeops", "demo"]),
    "sets": (".", ["scripts.public_sets"]),
    "tools": (".[dev]", ["scripts.trace_tools"]),
    "test": (".[dev]", ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]),
}


def install(requirement: str) -> None:
    """Install the pinned versions, unless that was already done."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    done = VENV / f"installed-{hashlib.sha256(pins + requirement.encode()).hexdigest()[:16]}"
    if done.exists():
        return
    print(f"Installing judgeops into {VENV} ...", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    subprocess.run([*pip, "--editable", requirement], cwd=ROOT, check=True)
    done.touch()


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("judgeops needs Python 3.11 or later.")
    requirement, module = TASKS[sys.argv[1]]
    install(requirement)
    os.chdir(ROOT)
    command = [str(PYTHON), "-m", *module, *sys.argv[2:]]
    if os.name != "nt":
        os.execv(PYTHON, command)  # so that signals reach it
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main())
