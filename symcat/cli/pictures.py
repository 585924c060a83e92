"""Writing pictures, and finding out before any work is done whether a file can be written."""

import io
import os
from pathlib import Path

import numpy as np

from symcat.compiler.backend import Array
from symcat.errors import SymcatError
from symcat.training.checkpoints import write_atomically


def check_writable(path: Path | None, *suffixes: str) -> None:
    if path is None:
        return
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise SymcatError(f"Cannot write {path}: {path.parent} is no folder that can be written.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise SymcatError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")


def write_png(path: Path, pixels: Array, scale: int) -> None:
    """Write 8-bit grey or RGB pixels, each as a square with the side `scale`."""
    from matplotlib.image import imsave

    rgb = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    imsave(content := io.BytesIO(), rgb.repeat(scale, 0).repeat(scale, 1), format="png")
    write_atomically(path, content.getvalue())
