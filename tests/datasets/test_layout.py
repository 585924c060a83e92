"""Finding the data: the sample, folders, and single files."""

import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from symcat.datasets import mnist
from symcat.errors import SymcatError

from .digit_files import (
    ARRAYS,
    IDX_NAMES,
    IMAGES,
    LABELS,
    assert_digits,
    npz,
    packed,
    rows,
    text,
    write_csv,
    write_idx,
)

FASHION = Path("/usr/share/datasets/fashion-mnist")
OTHERS = {name: array[::-1] for name, array in ARRAYS.items()}


def test_the_sample_is_the_start_of_mnist():
    # Digests of the bytes that follow the headers of the full files.
    arrays = [array.astype(np.uint8) for split in mnist() for array in split]
    assert [hashlib.sha256(array.tobytes()).hexdigest()[:16] for array in arrays] == [
        "a853ca5da5c224d5",
        "4263f048ea437023",
        "f8f3c5a608a9f7d4",
        "d14ba0a1a3818ede",
    ]


def test_labels_do_not_wrap_and_calls_share_nothing():
    (x, y), _ = mnist()
    assert (y * 784)[0] == 3920
    x[:] = 0
    assert mnist()[0][0].any()


def test_pooch_is_imported_only_to_download():
    code = "import sys, symcat.datasets as d; d.mnist(); sys.exit('pooch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.skipif(not FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist():
    (x_train, y_train), (x_test, y_test) = mnist(FASHION)
    assert np.bincount(y_train).tolist() == [6000] * 10
    assert np.bincount(y_test).tolist() == [1000] * 10
    assert x_train.mean() / 255 == pytest.approx(0.2860, abs=1e-4)
    assert x_test.shape == (10000, 28, 28)


@pytest.mark.parametrize("pack", [bytes, packed])
@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("spelling", ["-idx", ".idx"])
def test_idx_by_folder_or_by_any_file(tmp_path, spelling, suffix, pack):
    write_idx(tmp_path, lambda name: name.replace("-idx", spelling) + suffix, pack)
    for path in (str(tmp_path), *tmp_path.iterdir()):
        assert_digits(mnist(path))


@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST"])
def test_torchvision_folder_at_any_level(tmp_path, name):
    raw = write_idx(tmp_path / name / "raw")
    write_idx(raw, "{}.gz".format, packed)
    for path in (tmp_path, raw.parent, raw):
        assert_digits(mnist(path))


def test_fashion_never_stands_in_for_mnist(tmp_path):
    write_idx(tmp_path / "FashionMNIST/raw", arrays=OTHERS)
    with pytest.raises(SymcatError, match="Cannot download"):
        mnist(tmp_path, download=True)
    raw = write_idx(tmp_path / "MNIST/raw")
    assert_digits(mnist(tmp_path))
    (raw / LABELS).unlink()
    with pytest.raises(SymcatError, match="not the train labels"):
        mnist(tmp_path)


def test_files_unpacked_into_folders_of_their_own(tmp_path):
    for name in IDX_NAMES:
        (tmp_path / name).mkdir()
    write_idx(tmp_path, lambda name: f"{name}/{name}")
    assert_digits(mnist(tmp_path))
    assert_digits(mnist(tmp_path / IMAGES / IMAGES))


def test_a_named_file_brings_the_files_spelt_like_it(tmp_path):
    write_idx(tmp_path, arrays=OTHERS)
    write_idx(tmp_path, "{}.gz".format, packed)
    assert_digits(mnist(tmp_path / f"{LABELS}.gz"))


def test_two_data_sets_in_one_folder(tmp_path):
    write_csv(tmp_path, stem="fashion-mnist")
    write_csv(tmp_path, "spoilt", stem="kmnist")
    with pytest.raises(SymcatError, match="several data sets"):
        mnist(tmp_path)
    assert_digits(mnist(tmp_path / "fashion-mnist_test.csv"))
    assert_digits(mnist(write_csv(tmp_path)))


def write_housing(folder):
    for split in ("train", "test"):
        table = '"longitude","latitude"\n-114.310000,34.190000\n'
        (folder / f"california_housing_{split}.csv").write_text(table)


def test_colabs_sample_data(tmp_path):
    write_housing(write_csv(tmp_path))
    small = (tmp_path / "mnist_train.csv").rename(tmp_path / "mnist_train_small.csv")
    (tmp_path / "anscombe.json").write_text("[]")
    (tmp_path / "README.md").write_text("Sample data")
    for path in (tmp_path, small, tmp_path / "mnist_test.csv"):
        assert_digits(mnist(path))
    assert_digits(mnist(tmp_path, download=True))


def test_tables_of_other_things_are_no_data_set(tmp_path):
    write_housing(tmp_path)
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text("name,age\nAda,36\n")
    with pytest.raises(SymcatError, match="Found no data"):
        mnist(tmp_path)
    assert_digits(mnist(write_csv(tmp_path, stem="digits")))


@pytest.mark.parametrize(
    ("train", "test", "others", "message"),
    [
        ("mnist_train_100", "mnist_test_10", [], None),
        ("mnist_train_latest", "mnist_test", [], None),
        ("MNISTtraining", "MNISTtesting", [], None),
        ("mnist_train", "mnist_test", ["mnist_train_small", "mnist_test_10"], None),
        ("mnist_train_a", "mnist_test", ["mnist_train_b"], "several data sets"),
        ("train_mnist", "test_fashion", [], "but not the"),
        ("mnist_train_small", "fashion-mnist_test", [], "but not the"),
    ],
)
def test_tables_pair_up_only_if_their_names_leave_no_doubt(tmp_path, train, test, others, message):
    write_csv(tmp_path)
    (tmp_path / "mnist_train.csv").rename(tmp_path / f"{train}.csv")
    (tmp_path / "mnist_test.csv").rename(tmp_path / f"{test}.csv")
    for name in others:
        (tmp_path / f"{name}.csv").write_text(text(rows()[:1]))
    if message is None:
        assert_digits(mnist(tmp_path))
    else:
        with pytest.raises(SymcatError, match=message):
            mnist(tmp_path)


def write_emnist(folder, part):
    by_column = {name: x.swapaxes(1, 2) if x.ndim == 3 else x for name, x in ARRAYS.items()}
    write_idx(folder, lambda x: f"emnist-{part}-{x.replace('t10k', 'test')}.gz", packed, by_column)
    for split in ("train", "test"):
        table = rows(by_column[f"x_{split}"], by_column[f"y_{split}"])
        (folder / f"emnist-{part}-{split}.csv").write_text(text(table))
    return folder


@pytest.mark.parametrize("part", ["digits", "mnist"])
def test_emnist_is_turned_upright(tmp_path, part):
    raw = write_emnist(tmp_path / "EMNIST" / "raw", part)
    for path in (tmp_path, raw, *raw.iterdir()):
        assert_digits(mnist(path))


def test_a_name_that_only_contains_emnist_is_not_turned(tmp_path):
    assert_digits(mnist(write_csv(tmp_path, stem="simplemnist")))


@pytest.mark.parametrize("part", ["letters", "balanced", "byclass", "bymerge"])
def test_emnists_letters_are_refused_by_name(tmp_path, part):
    with pytest.raises(SymcatError, match="EMNIST that has letters"):
        mnist(write_emnist(tmp_path, part))


def test_stray_files_are_ignored(tmp_path):
    for name in ("weights.npz", "._mnist.npz", "mnist_train.csv"):
        (tmp_path / name).write_text("stray")
    (tmp_path / "mnist.npz").write_bytes(npz())
    assert_digits(mnist(tmp_path))


def test_the_home_folder_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write_idx(tmp_path / "données [1]")
    assert_digits(mnist("~/données [1]"))


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "Found no data"), ("nowhere", "does not exist"), ("notes.txt", "Cannot tell")],
)
def test_paths_without_data(tmp_path, name, message):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(SymcatError, match=message):
        mnist(tmp_path / name)


@pytest.mark.parametrize("path", ["", 3, True, "a\0b", "a" * 5000], ids=range(5))
def test_things_that_are_not_paths(path):
    with pytest.raises(SymcatError):
        mnist(path)
