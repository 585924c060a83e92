"""A fixed set of integer points. One that meets some inequalities and fails another shows at once
that they do not entail it, which is the usual answer and the slowest for elimination to give."""

import math
import zlib
from functools import lru_cache

import numpy as np

from symcat.ir.index import Factor, Index, Letter, Lookup, Pick

_POINTS = 1024
EVERYWHERE = 2**_POINTS - 1


@lru_cache(maxsize=1 << 15)
def satisfying(nonnegative: Index) -> int:
    """The points at which an inequality holds, one bit for each."""
    return int.from_bytes(np.packbits(_values(nonnegative) >= 0).tobytes())


def _values(index: Index) -> np.ndarray:
    """In floats, which are exact at these magnitudes and never wrap round at others."""
    total = np.zeros(_POINTS)
    for monomial, c in index.terms:
        total += math.prod(map(_atom, monomial), start=_float(c))
    return total


def _float(number: int) -> float:
    return float(max(min(number, 2**100), -(2**100)))


@lru_cache(maxsize=1 << 12)
def _atom(atom: Factor) -> np.ndarray:
    if isinstance(atom, Lookup):
        places = _values(atom.position).clip(0, len(atom.table) - 1).astype(int)
        return np.array(atom.table, float)[places]
    if not isinstance(atom, Letter | Pick):
        return _values(atom.dividend) // _float(atom.divisor)
    draw = np.random.default_rng(zlib.crc32(repr(atom).encode()))
    if isinstance(atom, Pick):
        return draw.integers(60, size=_POINTS) % np.maximum(_values(atom.below), 1)
    pool = (1, 2, 3, 3, 4, 4, 5, 7) if atom.least else (0, 0, 0, 1, 1, 1, 2, 2, 3, 5)
    return draw.choice(np.array(pool, float), _POINTS)
