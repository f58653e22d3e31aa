"""A PostgreSQL server of the tests' own, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import need


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -N 300"
        self._run("pg_ctl", "--wait", "--log", self._folder / "log", "-o", options, "start")

    def stop(self, mode="fast", check=True):
        """The mode "immediate" stops it as a crash would."""
        self._run("pg_ctl", "--wait", "--mode", mode, "stop", check=check)

    def _run(self, program, *args, check=True):
        command = [self._programs / program, "-D", self._folder / "data", *args]
        subprocess.run(command, user=self._user, cwd=self._folder, check=check, capture_output=True)


@contextmanager
def private_postgres():
    """A running server, which a test may stop and start. Skips if PostgreSQL is not installed."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[-1:], shutil.which("initdb")]
    need(found[0], "PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found[0]).resolve().parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate", check=False)
