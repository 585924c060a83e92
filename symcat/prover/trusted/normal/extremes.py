"""Where an array is greatest is the same after any strictly increasing map."""

from collections.abc import Callable

from symcat.ir import terms as t
from symcat.ir.index import Letter
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.signs import NONNEGATIVE, NONZERO, POSITIVE, sign
from symcat.ir.terms import Term
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import Case, expanded, factored
from symcat.prover.trusted.normal.rational import Rational


def stripped(term: Term, letter: Letter, opened: Callable[[t.Entry], Term | None]) -> Term:
    """What a term is an increasing function of, as it is written."""
    varying = [child for child in term.children if letter in child.letters]
    match term:
        case t.Entry() if body := opened(term):
            return stripped(body, letter, opened)
        case t.Apply(function, (argument,)) if PRIMITIVES[function].increasing:
            return stripped(argument, letter, opened)
        case t.Add() if len(varying) == 1:
            return stripped(varying[0], letter, opened)
        case t.Mul((t.Number(scale), rest)) if scale:
            return stripped(rest, letter, opened) * sign(scale)
    return term


def ordering(value: Rational, letter: Letter, case: Case) -> Rational:
    """A simpler value that orders the letter's values just as this one does."""
    ring = value.ring
    parts = functions.pieces(value, lambda atom: letter in atom.letters)
    value = ring.sum(part for part in parts if letter in part.letters)
    constant, found = factored(value)
    direction, kept = sign(constant), []
    for factor, k in found:
        # The sign of a factor that is the same at each entry.
        signs = case.signs(factor) & NONZERO if k < 0 else case.signs(factor)
        if letter in factor.letters or len(signs) != 1 or not signs <= NONZERO:
            kept.append((factor, k))
        elif k % 2:
            direction *= min(signs)
    plain = expanded(ring, kept)
    if (inner := _inner(kept, case)) is None or (inner == value * direction):
        return plain * direction
    ring.uses["an increasing map keeps the place of a maximum"] = None
    return ordering(inner * direction, letter, case)


def _inner(factors: list[tuple[Rational, int]], case: Case) -> Rational | None:
    """What a product of powers is a strictly increasing function of."""
    if factors and all(f.atom and f.atom.kind == "exp" for f, _ in factors):
        return factors[0][0].ring.sum(f.atoms[0].values[0] * k for f, k in factors)
    below = [f for f, k in factors if k < 0 and len(f.top) > 1]
    if len(below) == 1 and all(f is below[0] or f.atom for f, _ in factors):
        whole = expanded(below[0].ring, factors)
        if len(factors) > 1 and case.possible(whole) == POSITIVE:
            return -(whole**-1)
    if len(factors) != 1:
        return None
    ((factor, k),) = factors
    atom, signs = factor.atom, case.signs(factor)
    if atom and atom.kind == "root":
        return atom.values[0] * sign(k)
    if k != 1:
        return factor * sign(k) if signs <= NONNEGATIVE or (k > 0 and k % 2 == 1) else None
    return None if atom else factor
