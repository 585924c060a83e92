"""How values show themselves in notebooks and terminals.

The layers below `display` cannot import it, so these hooks find it by name on first use.
"""

import importlib
from typing import Any


def _display() -> Any:
    return importlib.import_module("symcat.display.hooks")


class Typeset:
    def _repr_latex_(self) -> str | None:
        return _display().formula(self)


class Presented:
    def __init_subclass__(cls) -> None:
        # IPython takes the nearest of the two, so a subclass's `__repr__` would hide this one.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def _repr_html_(self) -> str:
        return _display().html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(_display().text(self))

    def show(self, *, full: bool = False, notation: str = "matrix") -> None:
        """Display this in a notebook, or print it. `full` includes what is otherwise elided.

        `notation` is "matrix" or "index".

        >>> from symcat import nn
        >>> nn.scalar().show()
        Para scalar : ℝ → ℝ
        Parameter p; input x.
        <BLANKLINE>
        Implementation
          I = p x
        """
        _display().show(self, full=full, notation=notation)


class Drawn(Presented):
    def draw(self, path: Any = None, *, depth: int | None = 0, width: str | None = None) -> Any:
        """The string diagram, written to a .svg, .png or .tikz file if a path is given.

        Named composites within are opened to this `depth`; None opens them all. A notebook
        shows the result, whose `svg`, `png` and `tikz` are the contents of those files. With
        `width`, a TeX length such as "8cm", it shrinks and wraps onto several rows to fit.

        >>> from symcat import nn
        >>> nn.dense(3, 2).draw(depth=1)
        <String diagram of dense(3, 2) : ℝ³ → ℝ²>
        """
        return _display().draw(self, path, depth=depth, width=width)

    def to_discopy(self, *, depth: int | None = 0) -> Any:
        """The string diagram as a DisCoPy diagram.

        >>> from symcat import nn
        >>> print(nn.dense(3, 2).to_discopy(depth=1))
        linear >> bias
        """
        return _display().to_discopy(self, depth=depth)
