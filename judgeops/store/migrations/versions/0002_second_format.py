"""The second format."""

import runpy
from pathlib import Path

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for step in sorted((Path(__file__).parents[1] / "steps").glob("*.py")):
        runpy.run_path(str(step))["upgrade"]()
