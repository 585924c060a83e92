"""MNIST's own format: a magic number, big-endian sizes, then one byte for each entry."""

import struct
from pathlib import Path
from typing import IO

import numpy as np

from symcat.datasets import digits
from symcat.datasets.digits import PIXELS, SIDE, Digits
from symcat.datasets.streams import FETCH_AGAIN, read_rest, unpacked
from symcat.errors import SymcatError

_CONTENTS = {b"\0\0\x08\x03": "images", b"\0\0\x08\x01": "labels"}


def read_idx(images: Path, labels: Path) -> Digits:
    """Read a file of images and the file of their labels."""
    with unpacked(labels) as stream:
        (count,) = _shape(stream, "labels", labels)
        y = read_rest(stream, count, labels.stat().st_size, labels)
        digits.check_values(y, "label", digits.MAX_LABEL, labels)
    with unpacked(images) as stream:
        count, height, width = _shape(stream, "images", images)
        if (height, width) != (SIDE, SIDE):
            raise SymcatError(
                f"{images} has images of {height}×{width} pixels. Use images of {SIDE}×{SIDE}."
            )
        digits.check_pairing(count, len(y), images, labels)
        x = read_rest(stream, count * PIXELS, images.stat().st_size, images)
        return x.reshape(count, SIDE, SIDE), y.astype(np.int64)


def _shape(stream: IO[bytes], expected: str, path: Path) -> tuple[int, ...]:
    magic = stream.read(4)
    if not magic:
        raise SymcatError(f"{path} is empty. {FETCH_AGAIN}")
    if magic not in _CONTENTS:
        raise SymcatError(
            f"{path} is not an IDX file of {expected} in unsigned bytes: "
            f"it starts with {magic.hex(' ')}. {FETCH_AGAIN}"
        )
    if _CONTENTS[magic] != expected:
        raise SymcatError(
            f"{path} holds {_CONTENTS[magic]}, not {expected}. "
            "Check whether the files' names were swapped."
        )
    rank = magic[3]
    sizes = stream.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise SymcatError(f"{path} is truncated within its header. {FETCH_AGAIN}")
    shape = struct.unpack(f">{rank}I", sizes)
    digits.check_count(shape[0], path)
    return shape
