"""IDX and npz files, sound and spoilt."""

import tracemalloc
import zipfile

import numpy as np
import pytest

from symcat.datasets import mnist, streams
from symcat.errors import SymcatError

from .digit_files import (
    ARRAYS,
    IMAGES,
    LABELS,
    X_TEST,
    X_TRAIN,
    Y_TEST,
    Y_TRAIN,
    assert_digits,
    idx,
    idx_header,
    npy,
    npy_header,
    npz,
    packed,
    write_idx,
)

PAGE = b"\n<!DOCTYPE html><title>404</title>"
GOOD = idx(X_TRAIN)
ZEROS = packed(bytes(1 << 20)) * 800  # gzip members concatenate: 800 MiB in under 1 MB


def refused_cheaply(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(SymcatError, match=message) as caught:
            mnist(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    return str(caught.value)


BAD_IDX = {
    "empty": (IMAGES, b"", "is empty"),
    "cut header": (IMAGES, GOOD[:10], "truncated within its header"),
    "cut data": (IMAGES, GOOD[:-1], "promises 3,920 bytes of data but 3,919"),
    "cut gzip": (IMAGES, packed(GOOD)[:-20], "truncated"),
    "gzip checksum": (IMAGES, packed(GOOD)[:-8] + bytes(8), "damaged.*CRC"),
    "extra data": (IMAGES, GOOD + b"\0", "more than the 3,920"),
    "web page": (IMAGES, PAGE, "web page"),
    "gzipped web page": (LABELS, packed(PAGE), "web page"),
    "pointer": (IMAGES, b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "labels as images": (IMAGES, idx(Y_TRAIN), "holds labels, not images"),
    "images as labels": (LABELS, GOOD, "holds images, not labels"),
    "test as train": (IMAGES, idx(X_TEST), "3 images but .* 5 labels"),
    "little-endian": (IMAGES, GOOD[3::-1] + GOOD[4:], "starts with 03 08 00 00"),
    "other size": (IMAGES, idx(np.zeros((5, 32, 32), np.uint8)), "32×32"),
    "not a digit": (LABELS, idx(Y_TRAIN + 1), "example 2 has the label 10"),
    "no examples": (LABELS, idx_header(0), "no examples"),
    "enormous count": (IMAGES, idx_header(2**32 - 1, 28, 28), "limit of 1,000,000"),
    "enormous image": (IMAGES, idx_header(5, 2**32 - 1, 2**32 - 1), "4294967295×"),
    "bomb after data": (IMAGES, packed(GOOD) + ZEROS, "more than the 3,920"),
}


@pytest.mark.parametrize("case", BAD_IDX)
def test_bad_idx(tmp_path, case):
    name, data, message = BAD_IDX[case]
    (write_idx(tmp_path) / name).write_bytes(data)
    assert name in refused_cheaply(tmp_path, message)


@pytest.mark.parametrize(
    ("rest", "message"),
    [(ZEROS, "decompression bomb"), (packed(np.random.default_rng(0).bytes(4_000_000)), "but 4,0")],
    ids=["bomb", "truncated"],
)
def test_headers_that_agree_on_a_large_count(tmp_path, rest, message):
    write_idx(tmp_path)
    (tmp_path / LABELS).write_bytes(idx(np.zeros(10**6, np.uint8)))
    (tmp_path / IMAGES).write_bytes(packed(idx_header(10**6, 28, 28)) + rest)
    refused_cheaply(tmp_path, message)


def test_data_that_is_measured_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "SMALL", 100)
    monkeypatch.setattr(streams, "CHUNK", 999)
    assert_digits(mnist(write_idx(tmp_path, pack=packed)))
    (tmp_path / "digits.npz").write_bytes(npz())
    assert_digits(mnist(tmp_path / "digits.npz"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "change",
    [
        np.asarray,
        np.asfortranarray,
        lambda a: a.astype(">i4"),
        lambda a: a.astype(np.float32),
        lambda a: a.reshape(len(a), -1),
        lambda a: np.asfortranarray(a.reshape(len(a), -1)),
        lambda a: a[..., None],
    ],
)
def test_npz(tmp_path, save, change):
    save(tmp_path / "mnist.npz", **{name: change(array) for name, array in ARRAYS.items()})
    assert_digits(mnist(tmp_path))


BAD_NPZ = {
    "cut": (npz()[:-30], "truncated"),
    "web page": (PAGE, "web page"),
    "gzipped": (packed(npz()), "Unpack it"),
    "bzip2": (npz(zipfile.ZIP_BZIP2), "not compressed as NumPy"),
    "other names": (npz().replace(b"y_test", b"labels"), "no array y_test"),
    "swapped": (npz(x_train=npy(Y_TRAIN)), r"shape \(5,\), not \(N, 28, 28\)"),
    "one-hot": (npz(y_train=npy(np.eye(10)[Y_TRAIN])), r"shape \(5, 10\)"),
    "counts": (npz(y_train=npy(Y_TEST)), "5 images but .* 3 labels"),
    "scaled": (npz(x_train=npy(X_TRAIN / 255)), "unscaled"),
    "nan": (npz(x_test=npy(X_TEST * np.nan)), "pixel nan"),
    "too bright": (npz(x_test=npy(np.full((3, 784), 256))), "pixel 256"),
    "negative": (npz(y_test=npy(np.array([1, -1, 1]))), "example 1 has the label -1"),
    "text": (npz(y_test=npy(Y_TEST.astype(str))), "array of integers"),
    "cut member": (npz(x_test=npy(X_TEST)[:-1]), "truncated"),
    "enormous count": (npz(x_train=npy_header(10**15, 28, 28)), "limit of 1,000,000"),
    "negative count": (npz(x_train=npy_header(-1, 28, 28)), "no examples"),
    "enormous header": (npz(x_train=b"\x93NUMPY\2\0\xff\xff\xff\xff" + bytes(3 << 23)), "header"),
    "enormous entries": (
        npz(x_train=npy_header(10**6, 784, descr="<f8"), y_train=npy(np.zeros(10**6, np.uint8))),
        "limit of 2 GiB",
    ),
    "bomb": (
        npz(x_train=npy_header(10**5, 784), y_train=npy(np.zeros(10**5, np.uint8))),
        "decompression bomb",
    ),
}


@pytest.mark.parametrize("case", BAD_NPZ)
def test_bad_npz(tmp_path, case):
    data, message = BAD_NPZ[case]
    (tmp_path / "mnist.npz").write_bytes(data)
    assert "mnist.npz" in refused_cheaply(tmp_path, message)


def test_npz_is_never_unpickled(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    (tmp_path / "mnist.npz").write_bytes(npz(y_train=npy(np.array([Touch()] * 5))))
    with pytest.raises(SymcatError, match="pickled"):
        mnist(tmp_path)
    assert not (tmp_path / "touched").exists()
