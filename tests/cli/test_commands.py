"""What every command does about Ctrl-C, encodings and closed pipes."""

import os
import sys

import pytest
from click.testing import CliRunner

from symcat.cli import main

CLAIMS = """\
import sympy as sp
import symcat as sc

x = sp.Symbol("σ")
sc.claim("quotient")(lambda: print("σ") or (x**2 / x**2 + 1 / x, 1 + 1 / x))
sc.claim("linear")(lambda: (x**2, x))
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(CLAIMS, "utf-8")
    return str(tmp_path / "mine.py")


@pytest.mark.parametrize(
    "command", [["verify"], ["train", "mnist"], ["dream", "net", "--digit", "1", "--out", "a.png"]]
)
def test_ctrl_c_exits_with_130(command, monkeypatch):
    def interrupt(**options):
        raise KeyboardInterrupt

    monkeypatch.setattr(main.commands[command[0]], "callback", interrupt)
    assert CliRunner().invoke(main, command).exit_code == 130


@pytest.mark.parametrize("line", ["raise KeyboardInterrupt", "sc.claim('stop')(stop)"])
def test_ctrl_c_is_no_error_of_a_proof_file(line, tmp_path):
    text = f"import symcat as sc\ndef stop(): raise KeyboardInterrupt\n{line}"
    (tmp_path / "mine.py").write_text(text)
    result = CliRunner().invoke(main, ["verify", str(tmp_path)])
    assert (result.exit_code, result.stdout) == (130, "")


def test_what_an_encoding_lacks_is_escaped(file):
    result = CliRunner("cp1252").invoke(main, ["verify", file, "-k", "quotient"])
    assert result.exit_code == 0
    assert "\\u03c3" in result.stdout and "\\u03c3" in result.stderr


def without_a_reader(monkeypatch, *arguments):
    """The exit status of a command whose output and errors go to closed pipes."""
    pipes = [os.pipe(), os.pipe()]
    for source, _ in pipes:
        os.close(source)
    with open(pipes[0][1], "w") as out, open(pipes[1][1], "w") as err:  # closing must not fail
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            main(arguments)
        return stop.value.code


@pytest.mark.parametrize(("name", "status"), [("quotient", 0), ("linear", 1), ("missing", 2)])
def test_a_closed_pipe_loses_neither_report_nor_status(name, status, file, tmp_path, monkeypatch):
    report = tmp_path / "report.md"
    arguments = ["verify", file, "-k", name, "--report", str(report)]
    assert without_a_reader(monkeypatch, *arguments) == status
    assert report.exists() == (status != 2)


def test_nor_what_training_saves(tmp_path, monkeypatch):
    saved = tmp_path / "net.safetensors"
    arguments = ["train", "mnist", "--epochs", "1", "--backend", "numpy", "--validation", "4990"]
    assert without_a_reader(monkeypatch, *arguments, "--save", str(saved)) == 0
    assert saved.exists()
