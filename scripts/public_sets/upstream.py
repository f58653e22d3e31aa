"""Read a repository's files at a fixed commit, and check each against SHA256SUMS."""

import hashlib
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

GITHUB = "https://raw.githubusercontent.com"
CHECKSUMS = Path(__file__).with_name("SHA256SUMS")


class BuildError(Exception):
    """An upstream file is missing or is not the expected one."""


@dataclass(frozen=True)
class Repository:
    name: str  # OWNER/REPOSITORY on GitHub
    commit: str


Reader = Callable[[Repository, str], bytes]


def download(client: httpx.Client, base_url: str, repository: Repository, path: str) -> bytes:
    url = f"{base_url.rstrip('/')}/{repository.name}/{repository.commit}/{path}"
    try:
        response = client.get(url)
    except httpx.HTTPError as error:
        problem = str(error)
    else:
        if response.is_success:
            return response.content
        problem = f"HTTP {response.status_code}"
    raise BuildError(f"Could not download {url} ({problem}). Try again, or use --clones.")


def read_clone(clones: Path, repository: Repository, path: str) -> bytes:
    """The file as it was committed, whatever the clone has checked out."""
    clone = clones / repository.name.partition("/")[2]
    command = ["git", "-C", str(clone), "cat-file", "blob", f"{repository.commit}:{path}"]
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        raise BuildError(
            f"{clone} must be a clone of {repository.name} with the commit {repository.commit}. "
            f"git said: {done.stderr.decode(errors='replace').strip()}"
        )
    return done.stdout


def verified(read: Reader, repository: Repository) -> Callable[[str], str]:
    """A function from a path in the repository to that file's checked text."""
    lines = CHECKSUMS.read_text(encoding="utf-8").splitlines()
    checksums = {name: checksum for checksum, name in map(str.split, lines)}

    def text_of(path: str) -> str:
        name = f"{repository.name}/{path}"
        content = read(repository, path)
        actual, expected = hashlib.sha256(content).hexdigest(), checksums.get(name, "none")
        if actual != expected:
            raise BuildError(
                f"The SHA-256 of {name} is {actual}, but {CHECKSUMS.name} lists {expected}. "
                "Check where the file came from."
            )
        return content.decode()

    return text_of
