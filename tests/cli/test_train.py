import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from safetensors.numpy import load_file

from symcat import files
from symcat.cli import main
from symcat.examples.tasks import TASKS
from symcat.nn import dense
from symcat.training import fit


def symcat(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("train") / "net.safetensors"
    return path, symcat("train", "mnist", "--json", "--save", path)


def test_the_default_run_on_the_sample(trained):
    result = trained[1]
    report = json.loads(result.stdout)
    assert (result.exit_code, report["train_examples"]) == (0, 5000)
    assert 0.88 <= report["test_accuracy"] <= 1
    assert report["seconds"] > 0
    assert "bundled sample" in result.stderr


@pytest.mark.thorough
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path):
    whole, halves, plot = (tmp_path / name for name in ("whole", "halves", "loss.png"))
    options = ("train", "mnist", "--seed", 3, "--validation", 4000)
    symcat(*options, "--epochs", 2, "--save", whole)
    symcat(*options, "--epochs", 1, "--save", halves)
    rest = ("--resume", halves, "--save", halves, "--plot", plot)
    result = symcat("train", "mnist", "--epochs", 2, *rest)
    assert "after 2 epoch(s) of 1,000" in result.stdout
    assert "epoch 2/2" in result.stderr
    assert "validation accuracy" in result.stderr
    np.testing.assert_equal(load_file(halves), load_file(whole))
    assert imread(plot).std() > 0


@pytest.mark.thorough
def test_the_lstm_writes_unseen_words_backwards():
    assert json.loads(symcat("train", "memory", "--json").stdout)["test_accuracy"] > 0.98


def test_the_edge_detectors_are_drawn(tmp_path):
    result = symcat("train", "edges", "--epochs", 1, "--json", "--picture", tmp_path / "edges.png")
    assert json.loads(result.stdout)["test_accuracy"] > 0.75
    assert imread(tmp_path / "edges.png").shape[:2] == (875, 875)


@pytest.mark.parametrize("digit", [1, 8])
def test_the_network_reads_its_dream_as_the_digit(trained, tmp_path, digit):
    result = symcat("dream", trained[0], "--digit", digit, "--out", tmp_path / "dream.png")
    assert result.exit_code == 0
    W, b, V, c = (array for _, array in sorted(load_file(trained[0]).items()))
    pixels = imread(tmp_path / "dream.png")[..., 0].ravel()
    assert np.argmax(V @ (1 / (1 + np.exp(-W @ pixels - b))) + c) == digit


SHORT = ("train", "mnist", "--backend", "numpy", "--seed", 3, "--validation", 4950, "--epochs", 3)


def interrupted(monkeypatch, owner, method, is_due, *options):
    """The short run, with one Ctrl-C at the first call of a method for which `is_due`."""
    original = getattr(owner, method)

    def interrupt(*arguments):
        if not is_due(*arguments):
            return original(*arguments)
        patch.undo()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fit, "_SECONDS", 0)
        patch.setattr(owner, method, interrupt)
        result = symcat(*SHORT, *options)
    assert result.exit_code == 130
    return result


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    symcat(*SHORT, "--save", path := tmp_path_factory.mktemp("whole") / "net")
    return load_file(path)


@pytest.mark.parametrize(
    ("owner", "method", "is_due", "done"),
    [
        (fit.Progress, "advance", lambda _, epoch, seen, loss: (epoch, seen) == (0, 7), 0),
        (fit.Progress, "advance", lambda _, epoch, seen, loss: (epoch, seen) == (1, 7), 1),
        (fit.Progress, "finish", lambda _, epoch, figures: epoch == 1, 1),
        (files, "write", lambda path, content: path.exists(), 2),
    ],
    ids=["first epoch", "later epoch", "between epochs", "while saving"],
)
def test_ctrl_c_and_resuming_equal_an_uninterrupted_run(
    uninterrupted, tmp_path, monkeypatch, owner, method, is_due, done
):
    path = tmp_path / "net"
    result = interrupted(monkeypatch, owner, method, is_due, "--save", path)
    assert f"Saved the weights after {done} epoch(s)" in result.stderr
    assert symcat(*SHORT, "--resume", path, "--save", path).exit_code == 0
    np.testing.assert_equal(load_file(path), uninterrupted)


def test_ctrl_c_before_any_epoch_ends_spares_an_older_file(tmp_path, monkeypatch):
    (path := tmp_path / "net").write_bytes(b"older")
    result = interrupted(monkeypatch, fit.Progress, "advance", lambda *_: True, "--save", path)
    assert "interrupted in epoch 1, after 1 of 50" in result.stderr
    assert (path.read_bytes(), "is as it was" in result.stderr) == (b"older", True)


def test_threads_reach_the_model():
    result = symcat("train", "mnist", "--backend", "numpy", "--threads", 2)
    assert (result.exit_code, "Leave threads out" in result.stderr) == (2, True)


def test_divergence_is_a_failure(monkeypatch):
    monkeypatch.setitem(TASKS, "mnist", replace(TASKS["mnist"], network=lambda: dense(784, 10)))
    result = symcat("train", "mnist", "--json")
    assert result.exit_code == 1
    assert "diverged in epoch 1" in json.loads(result.stdout)["stopped"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train mnist --data absent", "does not exist"),
        ("train mnist --save absent/net", "Cannot write"),
        ("train mnist --plot loss.doc", "must end in"),
        ("train mnist --picture edges.png", "needs the task edges"),
        ("train mnist --validation 5000", "leave some"),
        ("train mnist --resume NET --epochs 1", "epochs already"),
        ("train lstm --resume NET", "another network"),
        ("train memory --data digits", "makes its own data"),
        ("dream absent --digit 8 --out eight.png", "no checkpoint"),
        ("dream NET --digit 10 --out ten.png", "range"),
    ],
)
def test_bad_input(trained, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = symcat(*(trained[0] if word == "NET" else word for word in arguments.split()))
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in result.stderr
