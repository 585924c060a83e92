"""Guessing how to cut ranges into tiles, from the strides and divisions in the indices."""

import itertools
import math
from collections.abc import Iterator, Sequence

from symcat.ir import terms as t
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Quotient, Shape
from symcat.ir.tiling import WIDEST_LISTED, divided

_MOST_ALONE = 3


def tilings(shape: Shape, bodies: Sequence[t.Term]) -> list[dict[Index, Index]]:
    """Maps from sizes to widths: by all strides together, by none, and by each alone."""
    nodes = list(t.subterms(*bodies))
    sizes = [*shape, *(node.size for node in nodes if isinstance(node, t.Reduce))]
    strides = {x for node in nodes for x in _strides(node) if Facts().entails(x - 1)}
    strides.discard(Index.of(1))
    listed = [int(x) for x in strides if x.is_constant and int(x) <= WIDEST_LISTED]
    if 1 < (common := math.lcm(*listed)) <= WIDEST_LISTED:
        strides.add(Index.of(common))
    widths = sorted(strides, key=_magnitude, reverse=True)
    # Where one stride is a multiple of another, the quotient is the width of an outer tile.
    ratios = (divided(a, b) for a, b in itertools.combinations(widths, 2))
    widths += [
        x for x in dict.fromkeys(ratios) if x and x not in strides and Facts().entails(x - 1)
    ]
    found: list[dict[Index, Index]] = []
    for chosen in (widths, *([width] for width in widths[:_MOST_ALONE])):
        for is_exact in (True, False):
            tiling = {}
            for size in dict.fromkeys([*sizes, *(x for x in chosen if not x.is_constant)]):
                if width := next((x for x in chosen if _fits(size, x, is_exact)), None):
                    tiling[size] = width
            if tiling and tiling not in found:
                found.append(tiling)
    is_reshaped = found and any(not width.is_constant for width in found[0].values())
    found.insert(1 if is_reshaped else 0, {})
    return found


def _fits(size: Index, width: Index, is_exact: bool) -> bool:
    is_listed = width.is_constant and int(width) <= WIDEST_LISTED
    if size == Index.of(1) or width == Index.of(1) or (size == width and not is_listed):
        return False
    return divided(size, width) is not None or (is_listed and not is_exact)


def _magnitude(index: Index) -> tuple[int, int, Index]:
    return *max((len(monomial), c) for monomial, c in index.terms), index


def _strides(node: t.Term) -> Iterator[Index]:
    match node:
        case t.Entry(_, indices) | t.Slice(_, indices):
            pass
        case t.Test(_, index) | t.Count(index):
            indices = (index,)
        case t.Apply("ipow", (t.Number(base), _)) if base < 0:
            yield Index.of(2)
            return
        case _:
            return
    for index in indices:
        yield from (Index.of(x.divisor) for x in index.atoms() if isinstance(x, Quotient))
        for letter in (x for x in index.atoms() if isinstance(x, Letter) and x.kind != "given"):
            if (parts := index.linear(letter)) and all(x.kind == "given" for x in parts[0].letters):
                yield from (parts[0], -parts[0]) if not parts[0].picks else ()
