"""Arrays of numbers as terms. They are looked up in tables, so no term grows with an array."""

import math
import operator
import zlib
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.frontend.sympy.floats import read_number
from symcat.ir.builder import Builder
from symcat.ir.index import Index, Table, axes, position
from symcat.ir.program import Rounding
from symcat.ir.terms import Number, Term, add, apply, count, number, select, vanishes

MOST_WRITTEN = 256  # numbers that are read one by one, and may stand in a term

_WIDEST = 2**24  # integers that every back end holds exactly
_LARGEST = 2**62  # so that the difference of two entries of a table is a machine's integer
_MOST_CASES = 2**26  # of all entries, each of which tests for each value
_SHORT = 6  # digits of a decimal that was surely typed


def is_long(value: Any) -> bool:
    """Whether this is a NumPy array of reals with too many entries to write out."""
    is_real = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    return is_real and value.size > MOST_WRITTEN


def tabulated(array: Any, builder: Builder, *, is_level: bool = False) -> Term:
    """The entry of a NumPy array at the axes. A level is as in `read_number`."""
    if not np.isfinite(array).all():
        raise SymcatError("NaN and +∞ are not real numbers. As a mask, use −∞ under exp or max.")
    array = np.asarray(array) + 0
    values, codes = np.unique(array, return_inverse=True)
    if len(values) > MOST_WRITTEN:
        return _digits(array, builder)
    terms = [read_number(expression(x), builder, is_level=is_level).term for x in values]
    if len(terms) <= 1:
        return add(*terms)
    fractions = [term.value for term in terms if isinstance(term, Number)]
    unit = math.lcm(*(x.denominator for x in fractions[:64]))
    whole = [x * unit for x in fractions]
    if len(whole) == len(terms) and all(x.denominator == 1 and abs(x) < _WIDEST for x in whole):
        return count(_listed(np.array(whole, int)[codes].reshape(array.shape))) / unit
    if len(terms) * array.size > _MOST_CASES:
        return _digits(array, builder)
    code = _listed(codes.reshape(array.shape))
    return add(*(select(vanishes(code - k), term) for k, term in enumerate(terms)))


def explicit(matrix: sp.MatrixBase | sp.NDimArray, builder: Builder) -> Term | None:
    """The entry of a SymPy array at the axes, if it is long and holds only numbers of one kind."""
    if math.prod(matrix.shape) <= MOST_WRITTEN:
        return None
    entries = np.array(matrix.tolist(), object)
    if all(x.is_Rational and max(abs(x.p), x.q) < _LARGEST for x in entries.flat):
        above, below = (np.vectorize(operator.attrgetter(x), [int])(entries) for x in "pq")
        return count(_listed(above)) / count(_listed(below, "denominator"))
    if all(map(_is_double, entries.flat)):
        return tabulated(entries.astype(float), builder)
    return None


def _is_double(x: sp.Expr) -> bool:
    return bool((x.is_Float and x == float(x)) or (x.is_Integer and abs(x) < 2**53))


def _digits(array: Any, builder: Builder) -> Term:
    """Integers and short decimals are what they say, and other floats their binary values."""
    if array.dtype.kind != "f":
        if max(-int(array.min()), int(array.max())) >= _LARGEST:
            raise SymcatError("These integers are too large for a table. Use astype(float).")
        return count(_listed(array))
    wide, is_double = array.astype(float), array.dtype.itemsize >= 8
    for places in range(_SHORT + 1):
        whole = np.rint(wide.clip(-(2**60), 2**60) * 10**places)
        is_short = np.abs(whole).max() < (10**_SHORT if places else _WIDEST)
        if is_short and ((whole / 10**places).astype(array.dtype) == array).all():
            return count(_listed(whole.astype(int))) / 10**places
    name = f"[{array.flat[0]}, …]"
    builder.note([Rounding(name, name, Fraction(1, 10 ** (7 if is_double else 5)))])
    # The prover moves each long number to see if rounding explains a gap. Arrays get different
    # ones, or else they would all move together and the gap with them.
    shift = zlib.crc32(wide.tobytes()) % 32
    mantissas, exponents = np.frexp(wide)
    scale = apply("ipow", number(2), count(_listed(exponents + shift, "exponent")))
    return count(_listed((mantissas * 2**53).astype(int), "mantissa")) / 2 ** (53 + shift) * scale


def _listed(array: Any, name: str = "table") -> Index:
    """An array of integers at its axes: by a formula if it is affine, and else by a table."""
    first, at = int(array.flat[0]), axes(array.ndim)
    steps = [
        int(np.take(array, 1, k).flat[0]) - first if n > 1 else 0 for k, n in enumerate(array.shape)
    ]
    is_narrow = max(-int(array.min()), int(array.max())) < 2**31  # so that nothing wraps round
    if is_narrow and (array == first + np.tensordot(steps, np.indices(array.shape), 1)).all():
        return sum(map(operator.mul, at, steps), Index.of(first))
    return Table(array.ravel().tolist(), name).at(position(at, tuple(map(Index.of, array.shape))))
