import contextlib
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import sympy as sp

import symcat as sc
from symcat import nn, optimisers
from symcat.training import checkpoints

STORED = Path(__file__).with_name("version-1.safetensors")
CHECKSUMMED = STORED.with_name("version-2.safetensors")
NETWORK = nn.dense(3, 2, sp.tanh)
PARAMS = [np.arange(6).reshape(2, 3), [6, 7], np.full((2, 3), 0.5), [-1, -2]]


def model(network=NETWORK, optimiser=optimisers.momentum, dtype="float32"):
    L = sc.GradientDescent(0.1, sc.losses.quadratic, optimiser=optimiser and optimiser())
    return sc.lambdify(L(network), "numpy", dtype)


def listed(params):
    return [np.asarray(p).tolist() for p in params]


def contents(path):
    with safetensors.safe_open(path, "numpy") as file:
        return safetensors.numpy.load_file(path), file.metadata()


@pytest.mark.parametrize("stored", [STORED, CHECKSUMMED])
def test_each_version_of_the_format_still_opens(stored):
    assert listed(model().load(stored)) == listed(PARAMS)
    assert checkpoints.notes(stored) == {"epochs": 3}


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    model().save(PARAMS, path := tmp_path / "net", notes={"epochs": 3})
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for position, byte in enumerate(whole):
            for flipped in (byte ^ 1, byte ^ (2 << position % 7), byte):
                file.seek(position)
                file.write(bytes([flipped]))
                if flipped != byte:
                    with pytest.raises(sc.SymcatError):
                        checkpoints.notes(path)
    assert checkpoints.notes(path) == {"epochs": 3}


EDITS = {
    "a weight": lambda tensors, _: tensors.update({"1.b": tensors["1.b"] + 1}),
    "state that is not loaded": lambda tensors, _: tensors.update({"3.v_b": tensors["1.b"]}),
    "a name": lambda tensors, _: tensors.update({"1.c": tensors.pop("1.b")}),
    "a shape": lambda tensors, _: tensors.update({"0.W": tensors["0.W"].reshape(3, 2)}),
    "the notes": lambda _, metadata: metadata.update(notes='{"epochs": 4}'),
    "the version": lambda _, metadata: metadata.update(version="1"),
    "no checksum": lambda _, metadata: metadata.pop("checksum"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_checksum_covers_the_content_and_not_its_layout(tmp_path, edit):
    (tensors, metadata), reader = contents(CHECKSUMMED), sc.lambdify(NETWORK, "numpy")
    safetensors.numpy.save_file(tensors, tmp_path / "net", metadata)
    assert listed(reader.load(tmp_path / "net")) == listed(PARAMS[:2])
    EDITS[edit](tensors, metadata)
    safetensors.numpy.save_file(tensors, tmp_path / "net", metadata)
    with pytest.raises(sc.SymcatError, match="checksum differs"):
        reader.load(tmp_path / "net")


def test_a_checkpoint_is_plain_safetensors(tmp_path):
    model().save(PARAMS, tmp_path / "net")
    assert safetensors.numpy.load_file(tmp_path / "net")["1.b"].tolist() == [6, 7]


def test_the_same_network_opens_it_in_other_guises():
    L = sc.GradientDescent(1, sc.losses.dot, optimiser=optimisers.momentum(0.5))
    split = L(nn.dense(3, 2)) >> L(nn.activation(sp.tanh, sc.R(2)))
    assert listed(sc.lambdify(split).load(STORED)) == listed(PARAMS)
    assert listed(sc.lambdify(NETWORK).load(STORED)) == listed(PARAMS[:2])
    assert {p.dtype.name for p in model(dtype="float64").load(STORED)} == {"float64"}


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (model(nn.dense(4, 2, sp.tanh)), r"parameter 0 \(W\) has the shape \(2, 3\), not \(2, 4\)"),
        (model(NETWORK >> nn.dense(2, 2)), "2 arrays of weights, not 4"),
        (model(nn.dense(3, 2, nn.sigmoid)), "equations differ"),
        (model(optimiser=optimisers.adagrad), "state is v, not s"),
        (model(optimiser=None), "state is v, not empty"),
    ],
)
def test_another_network_is_refused(other, difference):
    with pytest.raises(sc.SymcatError, match=difference):
        other.load(STORED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        (STORED.read_bytes()[:-1], "truncated"),
        (pickle.dumps(PARAMS), "pickles are never opened"),
        (b"\xff" * 64, "safetensors"),
        (safetensors.numpy.save({"W": np.zeros(1)}), "not written by"),
        (STORED.read_bytes().replace(b'"version":"1"', b'"version":"3"'), "'3'.*Upgrade symcat"),
        (STORED.read_bytes().replace(b"F32", b"I32"), "float32 or float64"),
        (STORED.read_bytes()[:-4] + np.float32("nan").tobytes(), "holds nan"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (tmp_path / "net").write_bytes(content)
    with pytest.raises(sc.SymcatError, match=message):
        model().load(tmp_path / "net")


def test_bad_paths(tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "net", None, "a\0b"):
        with pytest.raises(sc.SymcatError):
            model().load(path)
        with pytest.raises(sc.SymcatError):
            model().save(PARAMS, path)


def test_fuzzed_files_load_whole_or_are_refused(tmp_path):
    random, reader, loaded = np.random.default_rng(0), model(), 0
    for _ in range(400):
        content = bytearray(STORED.read_bytes())
        for position in random.integers(len(content), size=random.integers(1, 3)):
            content[position] = random.choice([*b'0129"[]{},.-e\\', random.integers(256)])
        (tmp_path / "net").write_bytes(content)
        with contextlib.suppress(sc.SymcatError):
            assert [p.shape for p in reader.load(tmp_path / "net")] == [(2, 3), (2,)] * 2
            loaded += 1
    assert 0 < loaded < 400


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "net").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sc.SymcatError, match="No space left"):
        model().save(PARAMS, tmp_path / "net")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_notes_come_back(tmp_path):
    model, path = sc.lambdify(nn.dense(1, 1), "numpy"), tmp_path / "net"
    notes = {"mean": np.array([0.1, 2]), "kinds": np.unique(["é", "a"]), "n": np.int8(3)}
    model.save(model.init(), path, notes=notes)
    assert model.notes(path) == {"mean": [0.1, 2], "kinds": ["a", "é"], "n": 3}
    with pytest.raises(sc.SymcatError, match="JSON can hold"):
        model.save(model.init(), path, notes={"root": np.complex64(1j)})
