"""Keras's format: a zip of four NumPy arrays.

`np.load` would allocate whatever a header asks for, so only its header parser is used.
"""

import io
import math
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from symcat.datasets import digits
from symcat.datasets.digits import PIXELS, SIDE, Digits
from symcat.datasets.streams import FETCH_AGAIN, read_rest, unpacked
from symcat.errors import SymcatError

_IMAGE_SHAPES = ((SIDE, SIDE), (PIXELS,), (SIDE, SIDE, 1), (1, SIDE, SIDE))
_LABEL_SHAPES = ((), (1,))
_MAX_HEADER = 4096


@dataclass(frozen=True)
class _Member:
    """An array whose header has been checked, and whose entries are next in the stream."""

    source: str
    stream: IO[bytes]
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    def read(self, what: str, largest: int, stored: int) -> np.ndarray:
        size = math.prod(self.shape) * self.dtype.itemsize
        entries = read_rest(self.stream, size, stored, self.source).view(self.dtype)
        values = entries.reshape(self.shape, order="F" if self.fortran_order else "C")
        digits.check_values(values, what, largest, self.source)
        return values


def read_npz(path: Path) -> tuple[Digits, Digits]:
    """Read `x_train`, `y_train`, `x_test` and `y_test`. Other members are never opened."""
    with unpacked(path) as file, ExitStack() as stack:
        if not isinstance(file, io.BufferedReader):  # finding a zip's end would unpack it all
            raise SymcatError(f"{path} is gzipped, which an .npz file never needs. Unpack it.")
        try:
            archive = stack.enter_context(zipfile.ZipFile(file))
            pairs = [
                (
                    _open(archive, f"x_{split}", _IMAGE_SHAPES, path, stack),
                    _open(archive, f"y_{split}", _LABEL_SHAPES, path, stack),
                )
                for split in ("train", "test")
            ]
        except (RuntimeError, ValueError, OverflowError) as error:  # zipfile's other complaints
            raise zipfile.BadZipFile(error) from error
        for x, y in pairs:
            digits.check_pairing(x.shape[0], y.shape[0], x.source, y.source)
        train, test = (_split(x, y, path.stat().st_size) for x, y in pairs)
        return train, test


def _split(x: _Member, y: _Member, stored: int) -> Digits:
    labels = y.read("label", digits.MAX_LABEL, stored).astype(np.int64)
    images = np.ascontiguousarray(x.read("pixel", digits.MAX_PIXEL, stored), np.uint8)
    return images.reshape(-1, SIDE, SIDE), labels.reshape(-1)


def _open(
    archive: zipfile.ZipFile,
    name: str,
    shapes: tuple[tuple[int, ...], ...],
    path: Path,
    stack: ExitStack,
) -> _Member:
    source = f"{name} in {path}"
    try:
        member = archive.getinfo(f"{name}.npy")
    except KeyError:
        raise SymcatError(
            f"{path} has no array {name}. Save it with "
            "np.savez(file, x_train=..., y_train=..., x_test=..., y_test=...)."
        ) from None
    # zipfile puts no bound on how much the other methods unpack at once.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise SymcatError(f"{source} is not compressed as NumPy does it. Save it with np.savez.")
    stream = stack.enter_context(archive.open(member))
    shape, fortran_order, dtype = _header(stream, source)
    if dtype.kind not in "uif":
        contents = "pickled objects, which are never loaded" if dtype.hasobject else dtype
        raise SymcatError(f"{source} holds {contents}. Save it as an array of integers.")
    if not shape or shape[1:] not in shapes:
        wanted = ", ".join(map(str, ("N", *shapes[0])))
        raise SymcatError(
            f"{source} has the shape {shape}, not ({wanted}). "
            "Check that x holds the images and y one number for each."
        )
    digits.check_count(shape[0], source)
    return _Member(source, stream, tuple(map(int, shape)), fortran_order, dtype)


def _header(stream: IO[bytes], source: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    start = io.BytesIO(stream.read(_MAX_HEADER))  # a header states its own length, up to 4 GiB
    try:
        old = read_magic(start) == (1, 0)
        header = (read_array_header_1_0 if old else read_array_header_2_0)(start)
    except Exception as error:  # NumPy lets out the errors of Python's tokeniser and parser
        raise SymcatError(f"{source} has no valid NumPy header. {FETCH_AGAIN}") from error
    stream.seek(start.tell())
    return header
