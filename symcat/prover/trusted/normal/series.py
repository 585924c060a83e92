"""Sums that have closed forms: those that telescope, and geometric ones."""

import itertools
import math
import operator
from collections.abc import Sequence

from symcat.ir.index import Index, Letter
from symcat.ir.signs import NIL
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import Case, IndexLiteral, SignLiteral, factored, in_range
from symcat.prover.trusted.normal.literals import tidied
from symcat.prover.trusted.normal.ranges import Letters, Literals, interval
from symcat.prover.trusted.normal.rational import Atom, Rational, within
from symcat.prover.trusted.normal.sums import MOST_PEELED, opened, shifted, substituted, summed

_HIGHEST_DEGREE = 6


def telescoped(
    letter: Letter, literals: Literals, body: Rational, case: Case, written: Sequence[Rational]
) -> Rational:
    """A sum, in which each pair of summands f(i + d) - f(i) leaves only its ends.

    Some summands as they were `written` may show pairs that the normal form hides.
    """
    ring = body.ring
    if (len(body.top) == len(body.bottom) == 1) or not _may_shift(body, letter):
        return summed((letter,), literals, body, case)
    ends = interval(letter, tidied((letter,), literals, case) or ())
    parts = [x for piece in _pieces(body, letter) for x in _fractions(piece, letter)]
    total = []
    if any(
        shifted(x, letter, 1) in map(operator.neg, written) for x in written if letter in x.letters
    ):
        parts = [*written, body - ring.sum(written)]
    for part, step in itertools.product(list(parts), range(1, MOST_PEELED + 1)):
        if not ends or ends[2] or part not in parts or letter not in part.letters:
            continue
        later = functions.unlogged(shifted(part, letter, step), case)
        if (
            -later != part
            and -later in parts
            and case.holds(IndexLiteral(">=", ends[1] - ends[0] - step))
        ):
            ring.uses["a sum telescopes"] = None
            parts.remove(part)
            parts.remove(-later)
            for k in range(step):
                first, last = (substituted(part, {letter: end + k}) for end in ends[:2])
                total.append(first - last)
    rest = ring.sum(parts) if total else body
    return ring.sum([*total, summed((letter,), literals, rest, case)])


def _may_shift(body: Rational, letter: Letter) -> bool:
    """Whether the letter is used as a number, or indexes at two places that are a few apart."""
    slots = [index for index in body.slots() if letter in index.letters]
    counts = any(x.kind == "count" and letter in x.letters for x in within(body))
    return counts or len({index - index.constant for index in slots}) < len(slots)


def _pieces(body: Rational, letter: Letter) -> list[Rational]:
    return functions.pieces(body, lambda atom: letter in atom.letters)


def _fractions(piece: Rational, letter: Letter) -> list[Rational]:
    """Partial fractions, for factors of a denominator that differ by a number."""
    below = [f for f, k in factored(piece)[1] if k < 0 and letter in f.letters and not f.atom]
    below += [f for f, k in factored(piece)[1] if k < 0 and f.atom and f.atom.kind == "count"]
    for f, g in itertools.combinations(below, 2):
        if gap := (g - f).constant:
            parts = (piece * g * (1 / gap), piece * f * (-1 / gap))
            return [
                x for part in parts for p in _pieces(part, letter) for x in _fractions(p, letter)
            ]
    return [piece]


def geometric(letters: Letters, literals: Literals, body: Rational, case: Case) -> Rational | None:
    """A sum with one letter i summed out, if its summands are i**d times a ratio's powers."""
    ring = body.ring
    for letter in letters:
        i = Index.of(letter)
        own = [atom for atom in body.atoms if letter in atom.letters]
        kinds = {atom.kind for atom in own}
        if not kinds <= {"exp", "parity", "count"} or kinds <= {"count"}:
            continue
        itself = functions.count(ring, i)
        degree = int(dict(factored(body)[1]).get(itself, 0))
        if not 0 <= degree <= _HIGHEST_DEGREE or not (ends := interval(letter, literals)):
            continue
        first, stop, others = ends
        powers = body / itself**degree
        ratio = shifted(powers, letter, 1) / powers
        if len(powers.top) > 1 or not ratio.letters.isdisjoint(letters):
            continue
        ring.uses["the sum of a geometric series"] = None
        if case.holds(SignLiteral((ratio := functions.unlogged(ratio, case)) - 1, NIL)):
            return summed(
                letters, literals, substituted(powers, {letter: first}) * itself**degree, case
            )
        # The polynomial p with ratio p(i + 1) - p(i) = i**degree, highest coefficient first.
        p: dict[int, Rational] = {}
        for d in range(degree, -1, -1):
            higher = ring.sum(c * ratio * math.comb(k, d) for k, c in p.items())
            p[d] = (ring.constant(int(d == degree)) - higher) / (ratio - 1)
        primitive = powers * ring.sum(c * itself**k for k, c in p.items())
        total = substituted(primitive, {letter: stop}) - substituted(primitive, {letter: first})
        rest = tuple(x for x in letters if x != letter)
        return summed(rest, (*others, IndexLiteral(">=", stop - first - 1)), total, case)
    return None


def from_zero(atom: Atom, case: Case) -> Rational | None:
    """A total sum over a range that starts later, as the difference of two that start at 0."""
    letters, literals, body = opened(atom, {})
    if len(letters) != 1 or not (ends := interval(letters[0], literals)) or ends[2]:
        return None
    if not (
        ends[0].letters and case.facts.entails(ends[0]) and case.facts.entails(ends[1] - ends[0])
    ):
        return None
    start, whole = (
        summed(letters, in_range(Index.of(letters[0]), x), body, case) for x in ends[:2]
    )
    return None if atom in (whole - start).atoms else whole - start
