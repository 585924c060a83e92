"""Random digits, and writers of each format that share nothing with the readers."""

import gzip
import io
import zipfile

import numpy as np

_rng = np.random.default_rng(0)
X_TRAIN, X_TEST = (_rng.integers(0, 256, (n, 28, 28), np.uint8) for n in (5, 3))
Y_TRAIN, Y_TEST = np.array([5, 0, 9, 1, 9], np.uint8), np.array([7, 2, 0], np.uint8)
ARRAYS = {"x_train": X_TRAIN, "y_train": Y_TRAIN, "x_test": X_TEST, "y_test": Y_TEST}

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
IDX_NAMES = (IMAGES, LABELS, "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
PIXEL_NAMES = [f"pixel{n}" for n in range(784)]


def assert_digits(result):
    (x_train, y_train), (x_test, y_test) = result
    for got, expected in zip((x_train, y_train, x_test, y_test), ARRAYS.values(), strict=True):
        np.testing.assert_array_equal(got, expected)
        assert got.dtype == (np.uint8 if got.ndim == 3 else np.int64)
        assert got.flags.c_contiguous and got.flags.writeable


def idx_header(*shape):
    return bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()


def idx(array):
    return idx_header(*array.shape) + array.tobytes()


def packed(data):
    return gzip.compress(data, mtime=0)


def write_idx(folder, rename=str, pack=bytes, arrays=ARRAYS):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in zip(IDX_NAMES, arrays.values(), strict=True):
        (folder / rename(name)).write_bytes(pack(idx(array)))
    return folder


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npy_header(*shape, descr="|u1"):
    file = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def npz(compression=zipfile.ZIP_DEFLATED, **members):
    """An archive of the digits, with some members' bytes replaced."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in ARRAYS.items():
            data = members.get(name, npy(array))
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), data, compression)
    return file.getvalue()


def rows(x=X_TRAIN, y=Y_TRAIN):
    return [[label, *image.ravel().tolist()] for image, label in zip(x, y.tolist(), strict=True)]


def text(table, delimiter=",", end="\n", cell="{}"):
    return "".join(delimiter.join(map(cell.format, row)) + end for row in table)


def write_csv(folder, train=None, stem="mnist"):
    train = text(rows()) if train is None else train
    (folder / f"{stem}_train.csv").write_bytes(train.encode() if isinstance(train, str) else train)
    (folder / f"{stem}_test.csv").write_text(text(rows(X_TEST, Y_TEST)))
    return folder
