"""A mutated file gives valid digits or a SymcatError. SYMCAT_FUZZ_ROUNDS lengthens the run."""

import os
import random
import zipfile

import numpy as np
import pytest

from symcat.datasets import mnist
from symcat.errors import SymcatError

from .digit_files import (
    IMAGES,
    LABELS,
    PIXEL_NAMES,
    X_TRAIN,
    Y_TRAIN,
    assert_digits,
    idx,
    npy,
    npz,
    packed,
    rows,
    text,
    write_csv,
    write_idx,
)

ROUNDS = int(os.environ.get("SYMCAT_FUZZ_ROUNDS", "150"))
TOKENS = [
    *(bytes([byte]) for byte in b"\0\xff\n\r\t\"',;|(){}-.eLO "),
    *(b"\xff" * 4, bytes(4), b"\xff\xfe", b"\x1f\x8b", b"9" * 30, b"nan", b"True", b"label"),
]
CSV = text([["label", *PIXEL_NAMES], *rows()]).encode()

# The file's name, the bytes to mutate, and how they are then wrapped.
TARGETS = {
    "idx images": (IMAGES, idx(X_TRAIN), bytes),
    "idx labels": (LABELS, idx(Y_TRAIN), packed),
    "gzip": (IMAGES, packed(idx(X_TRAIN)), bytes),
    "zip stored": ("mnist.npz", npz(zipfile.ZIP_STORED), bytes),
    "zip deflated": ("mnist.npz", npz(), bytes),
    "npy": ("mnist.npz", npy(Y_TRAIN), lambda data: npz(y_train=data)),
    "csv": ("mnist_train.csv", CSV, bytes),
    "csv utf-16": ("mnist_train.csv", text(rows(), ";", cell='"{}"').encode("utf-16"), packed),
}
CHECKSUMMED = {"gzip", "zip stored", "zip deflated"}


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Headers and directories lie at the ends.
        near = min(rng.randrange(rng.choice([20, 80, 300])), len(data))
        at = rng.choice([near, len(data) - near, rng.randint(0, len(data))])
        new = rng.choice([rng.choice(TOKENS), rng.randbytes(1), b""])
        data[at : at + rng.choice([len(new)] * 4 + [0, 1, 9, len(data)])] = new
    return bytes(data)


@pytest.mark.sampled(3)
@pytest.mark.filterwarnings("ignore")  # NumPy and Python remark on some mutated headers
@pytest.mark.parametrize("target", TARGETS)
def test_only_symcat_errors_escape(tmp_path, target):
    name, data, wrap = TARGETS[target]
    file, rng, refused = write_csv(write_idx(tmp_path)) / name, random.Random(target), 0
    for _ in range(ROUNDS):
        file.write_bytes(wrap(mutate(data, rng)))
        try:
            result = mnist(file)
        except SymcatError:
            refused += 1
            continue
        if target in CHECKSUMMED:
            assert_digits(result)
        for x, y in result:
            assert (x.dtype, x.shape) == (np.uint8, (len(y), 28, 28))
            assert set(y.tolist()) <= set(range(10))
    assert 0 < refused < ROUNDS
