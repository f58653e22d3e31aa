"""`judgeops worker`."""

import signal
from contextlib import suppress

from judgeops.cli.root import cli, open_workspace, say


@cli.command()
def worker() -> None:
    """Run scheduled checks, alerts and queued judge runs, with no pages.

    `judgeops serve` does this too. Workers on other machines need PostgreSQL
    and the same config.toml.

    \b
    Example:
      JUDGEOPS_DATABASE_URL=postgresql://HOST/judgeops judgeops worker
    """
    from judgeops.jobs.worker import Worker

    workspace = open_workspace(despite_url=True)
    place = "SQLite" if workspace.db.is_sqlite else "PostgreSQL"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        say(f"Working on {place}. Stop with Ctrl-C.")
        Worker(workspace).run()
