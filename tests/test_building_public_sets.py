"""The command that builds the public sets, on two made-up sets and a local server."""

import hashlib
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scripts.public_sets import __main__ as command
from scripts.public_sets import upstream
from scripts.public_sets.conversion import SETS
from scripts.public_sets.upstream import Repository

CONTENT = "größe\r\n".encode()
SECOND_FILE = "/lab/second/v1/data.txt"


def convert(read):
    return {"runs/table.csv": read("data.txt").upper()}


@pytest.fixture
def sets(monkeypatch, tmp_path):
    sets = {name: (Repository(f"lab/{name}", "v1"), convert) for name in ("first", "second")}
    checksum = hashlib.sha256(CONTENT).hexdigest()
    checksums = tmp_path / "SHA256SUMS"
    checksums.write_text("".join(f"{checksum}  lab/{name}/data.txt\n" for name in sets))
    monkeypatch.setattr(upstream, "CHECKSUMS", checksums)
    monkeypatch.setattr(command, "SETS", sets)
    return sets


@pytest.fixture
def folder(sets, tmp_path):
    return tmp_path / "project" / "public-sets"


@pytest.fixture
def server():
    """Each of `replies` is a status, the length that is announced, and the body that is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, length, body = self.server.replies[self.path]
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        paths = ("/lab/first/v1/data.txt", SECOND_FILE)
        server.replies = dict.fromkeys(paths, (200, len(CONTENT), CONTENT))
        server.options = ["--url", f"http://127.0.0.1:{server.server_port}"]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def assert_built(folder):
    assert list(folder.parent.iterdir()) == [folder]
    for name in ("first", "second"):
        assert (folder / name / "runs" / "table.csv").read_bytes() == "GRÖSSE\r\n".encode()
    assert "Licence" in (folder / "README.md").read_text(encoding="utf-8")


def test_the_sets_are_downloaded_once(server, folder, capsys):
    command.main(server.options, folder)
    assert_built(folder)
    server.replies.clear()
    command.main(server.options, folder)
    assert "already" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, 5, b"other"), "SHA-256 of lab/second/data.txt"),
        ((404, 0, b""), f"{SECOND_FILE} .HTTP 404"),
        ((200, len(CONTENT), CONTENT[:3]), f"Could not download .*{SECOND_FILE}"),
    ],
    ids=["changed", "missing", "cut short"],
)
def test_a_bad_download_leaves_nothing_and_can_be_repeated(server, folder, reply, message):
    good_reply, server.replies[SECOND_FILE] = server.replies[SECOND_FILE], reply
    with pytest.raises(SystemExit, match=message):
        command.main(server.options, folder)
    assert list(folder.parent.iterdir()) == []
    server.replies[SECOND_FILE] = good_reply
    command.main(server.options, folder)
    assert_built(folder)


def test_a_file_without_a_checksum_is_refused(server, folder):
    upstream.CHECKSUMS.write_text("")
    with pytest.raises(SystemExit, match="lists none"):
        command.main(server.options, folder)


def test_an_interrupted_build_leaves_nothing(server, sets, folder):
    def interrupt(read):
        assert not folder.exists()  # so a killed process leaves no partial sets there either
        raise KeyboardInterrupt

    sets["second"] = (Repository("lab/second", "v1"), interrupt)
    with pytest.raises(KeyboardInterrupt):
        command.main(server.options, folder)
    assert list(folder.parent.iterdir()) == []


def test_a_folder_with_other_files_is_left_alone(server, folder):
    folder.mkdir(parents=True)
    (folder / "notes.txt").touch()
    with pytest.raises(SystemExit, match="holds other files"):
        command.main(server.options, folder)
    (folder / "notes.txt").unlink()
    command.main(server.options, folder)
    assert_built(folder)


def test_clones_are_read_at_the_commit(sets, folder, tmp_path):
    options = ["--clones", str(tmp_path)]
    with pytest.raises(SystemExit, match="must be a clone of lab/first"):
        command.main(options, folder)
    settings = "-c user.name=Tester -c user.email=tester@example.com -c core.autocrlf=false"
    for name in sets:
        file = tmp_path / name / "data.txt"
        file.parent.mkdir()
        file.write_bytes(CONTENT)
        for step in ("init", "add .", "commit --no-gpg-sign -m Add", "tag --no-sign v1"):
            git = f"git {settings} {step}".split()
            subprocess.run(git, cwd=file.parent, check=True, capture_output=True)
        file.write_text("changed since")
    command.main(options, folder)
    assert_built(folder)


def test_every_real_source_is_pinned():
    checksums = upstream.CHECKSUMS.read_text(encoding="utf-8")
    for repository, _ in SETS.values():
        assert re.fullmatch("[0-9a-f]{40}", repository.commit)
        assert re.search(f"^[0-9a-f]{{64}}  {repository.name}/", checksums, re.M)
