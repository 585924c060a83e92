"""What `draw` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symcat import files
from symcat.display.diagram.picture import Picture
from symcat.display.diagram.svg import image, svg
from symcat.display.diagram.tikz import tikz

SUFFIXES = (".svg", ".png", ".tikz")


@dataclass(frozen=True, repr=False)
class Diagram:
    """A string diagram that has been laid out. A notebook shows it.

    >>> from symcat import nn
    >>> (diagram := nn.dense(3, 2).draw())
    <String diagram of dense(3, 2) : ℝ³ → ℝ²>
    >>> diagram.svg[:4], diagram.tikz[:19]
    ('<svg', '\\\\begin{tikzpicture}')
    """

    picture: Picture
    scale: float = 1

    @property
    def svg(self) -> str:
        return svg(self.picture, scale=self.scale)

    @property
    def tikz(self) -> str:
        return tikz(self.picture, self.scale)

    @property
    def png(self) -> bytes:
        from symcat.display.diagram.png import png  # Matplotlib is slow to import

        return png(self.picture, self.scale)

    def save(self, path: Any) -> Path:
        """Write a .svg, .png or .tikz file."""
        target = files.destination(path, SUFFIXES)
        content = getattr(self, target.suffix.lower()[1:])
        files.write(target, content if isinstance(content, bytes) else f"{content}\n".encode())
        return target

    def _repr_html_(self) -> str:
        return image(self.picture, self.scale)

    def __repr__(self) -> str:
        return f"<{self.picture.description}>"
