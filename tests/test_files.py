"""Whatever happens to a write, the file is whole and no draft stays."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from symcat import SymcatError, files

# Each argument is a folder, named for how a child dies while it writes the file there.
KILLED = """
import os, signal, sys
from symcat import files

for folder in sys.argv[1:]:
    name, call, draft = os.path.basename(folder).split()
    if not (child := os.fork()):
        if draft == "named":
            del os.O_TMPFILE
        setattr(os, call, lambda *_: os.kill(os.getpid(), getattr(signal, name)))
        files.write(os.path.join(folder, "file"), b"new")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(params=["unnamed", "named"])
def file(request, tmp_path, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "file").write_bytes(b"old")
    return tmp_path / "file"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and O_TMPFILE")
def test_a_killed_write(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    deaths = ["fsync unnamed", "replace unnamed", "fsync named", "replace named"]
    folders = [tmp_path / f"{name} {how}" for name in ("SIGKILL", "SIGTERM") for how in deaths]
    for folder in folders:
        folder.mkdir()
        (folder / "file").write_bytes(b"old")
    command = [sys.executable, "-c", KILLED, *folders]
    statuses = subprocess.check_output(command, cwd=Path(__file__).parents[1]).split()
    assert [-int(status) for status in statuses] == [signal.SIGKILL] * 4 + [signal.SIGTERM] * 4
    for folder in folders:
        left = contents(folder)
        assert left.pop("file") == b"old"
        assert len(left) == (not folder.name.endswith("fsync unnamed"))
        files.write(folder / "file", b"newer")
        assert contents(folder) == {"file": b"newer"}


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(28, "No space left"), SymcatError),
        (FileNotFoundError(), SymcatError),
    ],
)
def test_a_failed_write(file, monkeypatch, call, error, raised):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(os, call, fail)
    with pytest.raises(raised):
        files.write(file, b"new")
    assert contents(file.parent) == {"file": b"old"}


@pytest.mark.parametrize("name", ["file", "other"])
def test_a_write_that_another_overtakes_still_succeeds(file, monkeypatch, name):
    replace = os.replace

    def overtaken(*paths):
        monkeypatch.setattr(os, "replace", replace)
        files.write(file.with_name(name), b"quick")
        replace(*paths)

    monkeypatch.setattr(os, "replace", overtaken)
    files.write(file, b"slow")
    assert contents(file.parent) == {name: b"quick"} | {"file": b"slow"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX's modes and links")
def test_modes_and_links_are_kept(file):
    file.chmod(0o640)
    (link := file.with_name("link")).symlink_to(file)
    files.write(link, b"new")
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o640)
    files.write(fresh := file.with_name("n" * 255), b"")
    (plain := file.with_name("plain")).touch()
    assert fresh.stat().st_mode == plain.stat().st_mode
