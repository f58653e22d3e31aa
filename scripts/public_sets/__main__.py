"""Build the public sets into public-sets/, or the folder that JUDGEOPS_PUBLIC_SETS names."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx

from benchmarks.harness import PUBLIC_SETS, ROOT
from scripts.public_sets.conversion import SETS
from scripts.public_sets.upstream import GITHUB, BuildError, Reader, download, read_clone, verified


def build(folder: Path, read: Reader) -> None:
    """Write the sets beside `folder`, then rename, so that it is either complete or absent."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=f"{folder.name}.partial-", dir=folder.parent
    ) as scratch:
        staged = Path(scratch, "sets")
        for name, (repository, convert) in SETS.items():
            print(f"Building {name} from {repository.name}", flush=True)
            for path, text in convert(verified(read, repository)).items():
                file = staged / name / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode())
        (staged / "README.md").write_bytes(
            (ROOT / "docs" / "reference" / "public-sets.md").read_bytes()
        )
        staged.replace(folder)


def main(arguments: list[str], folder: Path = PUBLIC_SETS) -> None:
    parser = argparse.ArgumentParser(prog="python3 scripts/run.py sets", description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--clones", type=Path, metavar="FOLDER", help="read FOLDER/REPOSITORY")
    source.add_argument("--url", default=GITHUB, help="download URL/OWNER/REPOSITORY/COMMIT/PATH")
    options = parser.parse_args(arguments)

    if all((folder / name).is_dir() for name in SETS):
        print(f"The public sets are already in {folder}. Delete it to build them again.")
        return
    if folder.is_dir() and any(folder.iterdir()):
        sys.exit(f"{folder} holds other files. Name a new folder in JUDGEOPS_PUBLIC_SETS.")
    try:
        if options.clones:
            build(folder, partial(read_clone, options.clones))
        else:
            with httpx.Client(timeout=60, follow_redirects=True) as client:
                build(folder, partial(download, client, options.url))
    except (BuildError, OSError) as error:
        sys.exit(f"No sets were built. {error}")
    print(f"The public sets are in {folder}. Its README.md gives their licences and credits.")


if __name__ == "__main__":
    main(sys.argv[1:])
