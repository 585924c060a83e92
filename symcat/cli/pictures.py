"""Writing pixels as a picture."""

import io
from pathlib import Path

import numpy as np

from symcat import files
from symcat.compiler.backend import NpArray


def write_png(path: Path, pixels: NpArray, scale: int) -> None:
    """Write 8-bit grey or RGB pixels, each as a square with the side `scale`."""
    from matplotlib.image import imsave

    rgb = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    imsave(content := io.BytesIO(), rgb.repeat(scale, 0).repeat(scale, 1), format="png")
    files.write(path, content.getvalue())
