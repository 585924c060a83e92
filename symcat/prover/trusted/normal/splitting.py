"""Computing something in each of the cases that it asks for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from symcat.ir.index import Letter
from symcat.ir.signs import ANY
from symcat.prover.trusted.normal.cases import AnyLiteral, Case, IndexLiteral, SignLiteral, Split
from symcat.prover.trusted.normal.givens import Givens
from symcat.prover.trusted.normal.rational import Undefined

T = TypeVar("T")
Leaf = tuple[tuple[AnyLiteral, ...], T]


def leaves(
    compute: Callable[[Case], T], case: Case, givens: Givens, letter: Letter | None = None
) -> list[Leaf[T]]:
    """The results in cases that cover this one. With a letter, only its own are split off."""
    try:
        return [((), compute(case))]
    except Split as raised:
        if letter is not None and letter not in raised.literal.letters:
            raise
        split = raised
    try:
        return _branches(split, compute, case, givens, letter)
    except _IndicesFirst as first:
        if isinstance(split.literal, SignLiteral) and _last_is_sign(case, letter):
            raise
        return _branches(first.split, compute, case, givens, letter)


def _branches(
    split: Split, compute: Callable[[Case], T], case: Case, givens: Givens, letter: Letter | None
) -> list[Leaf[T]]:
    givens.ring.budget.spend(200)
    givens.ring.uses["a split into cases"] = None
    split, results = split.of(case), []
    literal = split.literal
    if isinstance(literal, IndexLiteral) and _last_is_sign(case, letter):
        raise _IndicesFirst(split)
    for branch in givens.branches(split, case):
        with suppress(Undefined):
            results.append((branch, leaves(compute, case.assuming(branch), givens, letter)))
    if not results:
        raise Undefined
    if len(results) == 1:
        # Wherever the term is defined, the other branches are empty.
        return results[0][1]
    if isinstance(literal, SignLiteral):
        others = ANY.difference(*(b.signs for b, _ in results[1:] if isinstance(b, SignLiteral)))
        results[0] = SignLiteral(literal.value, others), results[0][1]
    return [((branch, *more), value) for branch, found in results for more, value in found]


class _IndicesFirst(Exception):
    """Indices are split before values, since an equation between indices changes the values."""

    def __init__(self, split: Split) -> None:
        self.split = split


def _last_is_sign(case: Case, letter: Letter | None) -> bool:
    """Whether the owner of this letter has already split by a value."""
    return any(letter is None or letter in literal.letters for literal in case.known)
