"""Downloads, from a server on loopback whose folders play the mirrors."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from symcat.datasets import download, mnist
from symcat.errors import SymcatError

from .digit_files import ARRAYS, IDX_NAMES, IMAGES, LABELS, assert_digits, idx, packed, write_idx

CONTENTS = {f"{name}.gz": idx(a) for name, a in zip(IDX_NAMES, ARRAYS.values(), strict=True)}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        _, kind, name = self.path.split("/")
        self.server.requests.append((kind, name))
        if kind == "silent":
            self.server.finished.wait()
        if kind in ("silent", "hang-up"):
            return
        body = {
            "page": b"<html>Moved</html>",
            "altered": packed(CONTENTS[name][:-1] + b"\1"),
            "flood": bytes(200_000),
            "bomb": packed(bytes(1 << 20)) * 50,
        }.get(kind, packed(CONTENTS[name]))
        self.send_response(404 if kind == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        if kind == "encoded":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body[:-9] if kind == "cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def mirrors(monkeypatch):
    """Installs mirrors of the given kinds, and gives the list of the requests that they get."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.requests, server.finished = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    files = {
        part: (name, hashlib.sha256(CONTENTS[name]).hexdigest())
        for part, (name, _) in download.FILES.items()
    }
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "FILES", files)
    monkeypatch.setattr(download, "SMALL", 100_000)

    def install(*kinds):
        urls = [f"http://127.0.0.1:{server.server_port}/{kind}/" for kind in kinds]
        monkeypatch.setattr(download, "MIRRORS", urls)
        return server.requests

    yield install
    server.finished.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("kind", ["good", "encoded"])
def test_downloads_once(tmp_path, mirrors, kind):
    requests, folder = mirrors(kind), tmp_path / "new" / "folder"
    for _ in range(2):
        assert_digits(mnist(folder, download=True))
    assert len(requests) == 4
    assert {file.name for file in folder.iterdir()} == set(CONTENTS)


def test_downloads_only_when_asked(tmp_path, mirrors):
    requests = mirrors("good")
    with pytest.raises(SymcatError, match="download=True"):
        mnist(tmp_path)
    assert not requests


def test_without_a_path_the_cache_is_used(tmp_path, mirrors, monkeypatch):
    mirrors("good")
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / project)
    assert_digits(mnist(download=True))
    assert_digits(mnist(tmp_path / "symcat" / "mnist"))


@pytest.mark.parametrize("kind", ["missing", "page", "altered", "cut", "hang-up", "flood", "bomb"])
def test_falls_back_and_keeps_to_the_mirror_that_works(tmp_path, mirrors, kind):
    requests = mirrors(kind, "good")
    assert_digits(mnist(tmp_path, download=True))
    assert [kind for kind, _ in requests] == [kind] + ["good"] * 4


def test_gives_up_on_a_silent_mirror(tmp_path, mirrors, monkeypatch):
    mirrors("silent")
    monkeypatch.setattr(download, "TIMEOUT", 0.1)
    with pytest.raises(SymcatError, match="timed out"):
        mnist(tmp_path, download=True)


def test_failure_names_each_cause_and_leaves_nothing(tmp_path, mirrors):
    mirrors("missing", "page", "altered", "flood")
    with pytest.raises(SymcatError, match=r"404.*\n.*web page.*\n.*checksum.*\n.*limit"):
        mnist(tmp_path, download=True)
    assert not list(tmp_path.iterdir())


def test_nothing_is_on_disk_while_a_reply_arrives(tmp_path, mirrors, monkeypatch):
    """So a download that is killed leaves nothing."""
    seen, reply = [], Mirror.do_GET

    def look_and_reply(self):
        seen.append(sorted(file.name for file in tmp_path.iterdir()))
        reply(self)

    mirrors("good")
    monkeypatch.setattr(Mirror, "do_GET", look_and_reply)
    mnist(tmp_path, download=True)
    assert seen == [sorted([*CONTENTS][:count]) for count in range(4)]


def test_fetches_only_what_is_missing(tmp_path, mirrors):
    requests, raw = mirrors("good"), write_idx(tmp_path / "MNIST" / "raw")
    (raw / LABELS).unlink()
    assert_digits(mnist(tmp_path, download=True))
    assert requests == [("good", f"{LABELS}.gz")]
    assert_digits(mnist(raw))


def test_other_data_is_neither_overwritten_nor_mixed_in(tmp_path, mirrors):
    requests, other = mirrors("good"), idx(ARRAYS["x_train"][::-1])
    (tmp_path / f"{IMAGES}.gz").write_bytes(other)
    with pytest.raises(SymcatError, match="checksum differs"):
        mnist(tmp_path, download=True)
    assert (tmp_path / f"{IMAGES}.gz").read_bytes() == other
    assert not requests


@pytest.mark.parametrize(
    ("name", "message"), [("mnist.npz", "Pass a folder"), ("file/folder", "Cannot write")]
)
def test_destinations_that_cannot_be_folders(tmp_path, mirrors, name, message):
    mirrors("good")
    (tmp_path / "file").touch()
    with pytest.raises(SymcatError, match=message):
        mnist(tmp_path / name, download=True)
