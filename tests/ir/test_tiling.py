"""Tiles and digits against counting."""

import itertools

import pytest

import symcat as sc
from symcat.frontend.sympy.numerals import read_size
from symcat.ir.index import Index
from symcat.ir.tiling import divided, tiles

m, n = map(read_size, sc.sizes("m n"))
TWO, THREE = Index.of(2), Index.of(3)


@pytest.mark.parametrize(
    ("size", "width"),
    [(n, TWO), (2 * n + 1, THREE), (m * n, n), (m * n + m, n + 1), (40 * n, Index.of(20))],
    ids=str,
)
def test_tiles_cover_a_range_once(size, width):
    for values in itertools.product(range(1, 5), repeat=2):
        at = dict(zip((m.letter, n.letter), values, strict=True))
        step = width.evaluate(at)
        covered = [
            step * q + r
            for length, _, remainder in tiles(size, width)
            for q in range(length.evaluate(at))
            for r in (range(step) if remainder is None else [remainder])
        ]
        assert sorted(covered) == list(range(size.evaluate(at)))


@pytest.mark.parametrize(
    ("size", "width"), [(m * n + 1, n), (n, -n), (n, Index()), (m * n - m, n - 1)], ids=str
)
def test_a_width_divides_and_is_at_least_1(size, width):
    with pytest.raises(ValueError, match="does not divide"):
        list(tiles(size, width))


def test_division_is_exact():
    assert divided((m + 2 * n) * (m * n - 3), m * n - 3) == m + 2 * n
    assert divided(m * m + n, m) is None
    assert divided(3 * m, 2 * m) is None
