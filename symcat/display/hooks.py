"""What `symcat.presentation` calls: morphisms and verdicts in notebooks and terminals."""

import sys
from typing import Any

from symcat import files
from symcat.categories.morphism import Morphism
from symcat.display.diagram.drawing import SUFFIXES, Diagram
from symcat.display.diagram.layout import picture
from symcat.display.diagram.svg import BORDER
from symcat.display.diagram.tikz import POINTS
from symcat.display.diagram.wiring import wiring
from symcat.display.document import plain, tex
from symcat.display.document.blocks import BRIEF, FULL, Block, Limits, Paragraph
from symcat.display.document.html import fragment
from symcat.display.document.lengths import ems
from symcat.display.explain import derivation, verdicts
from symcat.display.explain.sheet import is_matrix
from symcat.display.snippets import latex
from symcat.errors import SymcatError


def _blocks(thing: Any, limits: Limits, notation: str, *, drawn: bool) -> list[Block]:
    matrices = is_matrix(notation)
    if not isinstance(thing, Morphism):
        body = verdicts.argument(thing, limits, matrices=matrices, drawn=drawn)
        return [Paragraph(verdicts.heading(thing)), *body]
    try:
        body = derivation.derivation(
            thing, limits, matrices=matrices, explained=limits is FULL, drawn=drawn
        )
    except SymcatError as error:  # showing a value must not raise where making it did not
        body = [Paragraph([str(error)])]
    return [Paragraph(derivation.heading(thing)), *body]


def html(thing: Any, limits: Limits = BRIEF, notation: str = "matrix") -> str:
    return fragment(_blocks(thing, limits, notation, drawn=True))


def text(thing: Any, limits: Limits = BRIEF, notation: str = "matrix") -> str:
    return plain.write(_blocks(thing, limits, notation, drawn=False))


def formula(tensor: Any) -> str | None:
    try:
        return f"$\\displaystyle {latex(tensor)}$"
    except SymcatError:  # as for entries of −∞. The notebook then shows its `repr`.
        return None


def show(thing: Any, *, full: bool, notation: str) -> None:
    how = thing, FULL if full else BRIEF, notation
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        bundle = {"text/html": html(*how), "text/plain": text(*how)}
        ipython.display.display(bundle, raw=True)
    else:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(text(*how).encode(encoding, "backslashreplace").decode(encoding))


def draw(f: Morphism, path: Any, *, depth: int | None, width: str | None) -> Diagram:
    if path is not None:
        files.destination(path, SUFFIXES)
    room = ems(width)
    drawn = picture(f, _checked(depth), FULL.columns, room=room and room / tex.SMALLEST)
    share = room * tex.EM / (POINTS * (drawn.width + 2 * BORDER)) if room else 1
    diagram = Diagram(drawn, min(1, share))
    if path is not None:
        diagram.save(path)
    return diagram


def to_discopy(f: Morphism, *, depth: int | None) -> Any:
    from symcat.display.diagram import discopy  # DisCoPy is slow to import

    return discopy.to_discopy(wiring(f, _checked(depth)))


def _checked(depth: Any) -> int | None:
    if depth is not None and (not isinstance(depth, int) or depth < 0):
        raise SymcatError(f"depth must be 0 or more, or None to open everything, not {depth!r}.")
    return depth
