"""A figure that a notebook shows. Importing this module imports Matplotlib."""

import io

from matplotlib.figure import Figure


class ShownFigure(Figure):
    """IPython draws a plain `Figure` only once pyplot has set up its inline backend."""

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()
