"""What a set of digits is, whichever format it came in."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from symcat.errors import SymcatError

SIDE = 28
PIXELS = SIDE * SIDE
MAX_PIXEL = 255
MAX_LABEL = 9
MAX_EXAMPLES = 1_000_000

Images = NDArray[np.uint8]
Labels = NDArray[np.int64]  # wide, so that arithmetic on labels does not wrap around
Digits = tuple[Images, Labels]


def check_count(count: int, source: Path | str) -> None:
    if count < 1:
        raise SymcatError(f"{source} holds no examples. Use a file with at least one.")
    if count > MAX_EXAMPLES:
        raise SymcatError(
            f"{source} has {count:,} examples, past the limit of {MAX_EXAMPLES:,}. "
            "If the file is not damaged, split it."
        )


def check_pairing(images: int, labels: int, of_images: Path | str, of_labels: Path | str) -> None:
    if images != labels:
        raise SymcatError(
            f"{of_images} has {images:,} images but {of_labels} has {labels:,} labels. "
            "Check that the two belong together, and that training and test data are not mixed up."
        )


def check_values(values: np.ndarray, what: str, largest: int, source: Path | str) -> None:
    """Require whole numbers from 0 to `largest`, so that a cast to integers changes nothing."""
    block = 4096  # examples at a time, to keep the temporaries small
    for start in range(0, len(values), block):
        part = values[start : start + block]
        with np.errstate(invalid="ignore"):
            good = (part >= 0) & (part <= largest)
            if part.dtype.kind == "f":
                good &= part == np.floor(part)
        if not good.all():
            index = tuple(np.argwhere(~good)[0])
            raise SymcatError(
                f"{source}: example {start + index[0]} has the {what} {part[index]}. "
                f"Save each {what} unscaled, as a whole number from 0 to {largest}."
            )
