"""The identities of exp, log, roots, sin and cos, and of an opaque loss's inverse."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

import sympy as sp

from symcat.ir.index import Index
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.signs import ANY, NEGATIVE, NIL, NONNEGATIVE, NONZERO, POSITIVE, sign
from symcat.ir.variables import Opaque
from symcat.prover.trusted.normal import polynomials
from symcat.prover.trusted.normal.cases import (
    Case,
    IndexLiteral,
    SignLiteral,
    Split,
    expanded,
    factored,
)
from symcat.prover.trusted.normal.rational import Atom, Rational, Ring, Undefined

INVERSE_LAW = "the inverse law of "
_HIGHEST_MULTIPLE = 8


def count(ring: Ring, index: Index) -> Rational:
    """An index as a value."""

    def factor(atom: Index) -> Rational:
        facts = ring.facts
        signs = POSITIVE if facts.entails(atom - 1) else NONNEGATIVE if facts.entails(atom) else ANY
        return ring.of(ring.atom(("count",), (), (atom,), signs=signs))

    return ring.sum(ring.product(factor(Index.of(a)) for a in m) * c for m, c in index.terms)


def pieces(value: Rational, varies: Callable[[Atom], bool] = lambda atom: True) -> list[Rational]:
    """Summands with one monomial on top. As in partial fractions, denominators divide out first."""
    ring, top = value.ring, value.top
    if len(value.bottom) > 1:
        order = sorted(value.atoms, key=lambda atom: not varies(atom))
        for factor, _ in factored(ring.ratio(value.bottom))[1]:
            if len(factor.top) == 1 or not any(map(varies, factor.atoms)):
                continue
            # A constant factor in the leading term would make the result depend on what else
            # multiplies the value, so it must be one that can be divided by.
            lead = max(factor.top, key=lambda m: [dict(m).get(atom, 0) for atom in order])
            fixed = tuple(pair for pair in lead if not varies(pair[0]))
            if not all(atom.kind == "exp" for atom, _ in fixed):
                continue
            unit = ring.ratio({fixed: Fraction(1)})
            scaled = polynomials.product(top, unit.top, ring.budget)
            quotient, rest = polynomials.divided(scaled, factor.top, order, ring.budget)
            if quotient:
                below = ring.ratio(value.bottom) * unit
                parts = [ring.ratio(quotient) * factor / below, ring.ratio(rest) / below]
                return [piece for part in parts for piece in pieces(part, varies)]
    return [ring.ratio({monomial: c}, value.bottom) for monomial, c in top.items()]


def exp(value: Rational, case: Case | None) -> Rational:
    """Without a case, a logarithm of unknown sign is left under the exponential."""
    ring, result = value.ring, value.ring.one
    for piece in pieces(value):
        coefficient, unit = piece.monic()
        base = unit.atom.values[0] if unit.atom and unit.atom.kind == "log" else None
        if base and (case or base.signs == POSITIVE):
            ring.uses["exp(log x) = x"] = None
            upright = not case or case.holds(SignLiteral(base, NONNEGATIVE))
            result *= root(base if upright else -base, coefficient)
        else:
            if value != unit:
                ring.uses["exp(a + b) = exp(a) exp(b)"] = None
            result *= ring.of(ring.atom(("exp",), (unit,), signs=POSITIVE), coefficient)
    return result


def unlogged(value: Rational, case: Case) -> Rational:
    """With exp(log |x|) as x or -x, where the case gives x's sign."""
    changes = {}
    for atom in value.atoms:
        if atom.kind == "exp" and (inner := atom.values[0].atom) and inner.kind == "log":
            signs = case.possible(inner.values[0])
            if signs in (POSITIVE, NEGATIVE):
                changes[atom] = partial(root, inner.values[0] * min(signs))
    return value.replaced(changes) if changes else value


def _is_fixed(value: Rational) -> bool:
    return all(letter.kind in ("given", "axis") for letter in value.letters)


def log(value: Rational, case: Case) -> Rational:
    if 1 not in case.possible(value):
        raise Undefined
    return log_abs(value)


def log_abs(value: Rational) -> Rational:
    """log |value|. A log atom means that, so a product splits whatever its factors' signs."""
    ring, terms = value.ring, []
    if not value:
        raise Undefined
    constant, found = factored(value)
    for factor, exponent in (*found, *_primes(ring, constant)):
        atom = factor.atom
        if atom and atom.kind in ("exp", "root"):
            ring.uses["log(exp x) = x"] = None
            inner = atom.values[0] if atom.kind == "exp" else log_abs(atom.values[0])
        else:
            if factor != value:
                ring.uses["log(a b) = log(a) + log(b)"] = None
            signs = POSITIVE if (factor - 1).signs == POSITIVE else ANY
            # No sum can move one that holds only an equation's own letters, so no rule applies to
            # it again, and any number may stand for it where it is undefined.
            total = factor.signs <= NONZERO or _is_fixed(factor)
            inner = ring.of(ring.atom(("log",), (factor,), signs=signs, total=total))
        terms.append(inner * exponent)
    return ring.sum(terms)


def power(value: Rational, exponent: Fraction, case: Case) -> Rational:
    ring = value.ring
    vanishes = not value or (
        case.known and any(case.signs(f) == NIL for f, _ in factored(value)[1])
    )
    if vanishes and exponent < 0:
        raise Undefined
    if exponent.denominator == 1:
        return value ** int(exponent)
    if vanishes:
        return ring.zero
    found = _positive_factors(value, case, strictly=exponent < 0)
    return ring.product(root(factor, k * exponent) for factor, k in found)


def root(value: Rational, exponent: Fraction) -> Rational:
    """A power of a value that is not negative, with the value as one atom."""
    ring = value.ring
    if value.atom and value.atom.kind == "exp":
        return ring.of(value.atom, exponent)
    whole, part = divmod(exponent, 1)
    if not part:
        return value ** int(whole)
    signs = value.signs
    atom = ring.atom(
        ("root",),
        (value,),
        signs=NONNEGATIVE if signs != POSITIVE else signs,
        total=-1 not in signs,
    )
    atom.cap = (1, value)
    return value ** int(whole) * ring.of(atom, part)


def _positive_factors(
    value: Rational, case: Case, *, strictly: bool
) -> list[tuple[Rational, Fraction]]:
    """The value as a product of powers of values that are not negative, given that it is not."""
    constant, found = factored(value)
    options = [case.signs(f) & (NONZERO if strictly or k < 0 else ANY) for f, k in found]
    if not all(options):
        raise Undefined
    unsigned = [k for k, signs in enumerate(options) if signs >= NONZERO]
    directions = [-1 if -1 in signs and 1 not in signs else 1 for signs in options]
    overall = sign(constant)
    for direction, (_, exponent) in zip(directions, found, strict=True):
        overall *= direction if exponent % 2 else 1
    # One factor of unknown sign has the sign that makes the product defined, provided that its
    # power is odd and that no other factor can hide it by vanishing.
    loose = [k for k, signs in enumerate(options) if len(signs) > 1]
    if len(loose) == 1 and unsigned and found[loose[0]][1] % 2 == 1:
        directions[loose[0]] = overall
    elif unsigned or (overall < 0 and loose):
        k = min(unsigned or loose, key=lambda k: found[k][1] % 2)
        raise Split(SignLiteral(found[k][0], options[k]))
    elif overall < 0:
        raise Undefined
    result = []
    for (factor, exponent), direction in zip(found, directions, strict=True):
        is_root = factor.atom is not None and factor.atom.kind == "root"
        base = factor.atoms[0].values[0] if is_root else factor * direction
        result.append((base, Fraction(exponent)))
    return [*result, *_primes(value.ring, constant)]


def _primes(ring: Ring, constant: Fraction) -> Iterator[tuple[Rational, Fraction]]:
    """A number's magnitude as powers of small primes, and of whatever is left."""
    for part, direction in ((abs(constant.numerator), 1), (constant.denominator, -1)):
        primes = sp.factorint(part, limit=1000).items() if part < 2**128 else [(part, 1)]
        yield from ((ring.constant(int(p)), Fraction(int(k) * direction)) for p, k in primes)


def cos_and_sin(value: Rational) -> tuple[Rational, Rational]:
    """By the formulas for sums of angles."""
    ring = value.ring
    cos, sin = ring.one, ring.zero
    for piece in pieces(value):
        coefficient, unit = piece.monic()
        repeats = abs(coefficient.numerator)
        if (
            unit.atom
            and unit.atom.head == ("primitive", "pi")
            and (2 * coefficient).denominator == 1
        ):
            c, s, repeats = ring.zero, ring.one, abs(int(2 * coefficient)) % 4
        else:
            repeats = repeats if repeats <= _HIGHEST_MULTIPLE else 1
            angle = unit * (abs(coefficient) / repeats)
            c, sine = ring.of(ring.atom(("cos",), (angle,))), ring.atom(("sin",), (angle,))
            sine.cap = (2, ring.one - c * c)
            s = ring.of(sine)
        if repeats != 1 or piece != value:
            ring.uses["the formulas for sin(a + b) and cos(a + b)"] = None
        s *= sign(coefficient)
        for _ in range(repeats):
            cos, sin = cos * c - sin * s, sin * c + cos * s
    return cos, sin


def primitive(ring: Ring, name: str, values: tuple[Rational, ...]) -> Rational:
    """A function of which only its row's special values, parity and signs are used."""
    row, direction = PRIMITIVES[name], 1
    if len(values) == 1 and (special := values[0].constant) in row.values:
        return ring.constant(row.values[int(special or 0)])
    if name == "abs" and not values[0]:
        return values[0]
    if row.parity and values[0].monic()[0] < 0:
        values, direction = (-values[0],), {"even": 1, "odd": -1}[row.parity]
    signs = row.signs(*(value.signs for value in values))
    atom = ring.atom(("primitive", name), values, signs=signs, total=row.domain is None)
    return ring.of(atom) * direction


def magnitude(value: Rational) -> Rational:
    """|value|, with an atom for each factor of unknown sign."""
    ring, (constant, found) = value.ring, factored(value)
    whole = [(f, k) for f, k in found if k % 2 == 0 or f.signs <= NONNEGATIVE]
    loose = (primitive(ring, "abs", (f,)) ** int(k) for f, k in found if (f, k) not in whole)
    return expanded(ring, whole) * ring.product(loose) * abs(constant)


def parity(ring: Ring, index: Index) -> Rational:
    """(-1)**index."""
    result = ring.constant(-1 if index.constant % 2 else 1)
    for monomial in (monomial for monomial, c in index.terms if monomial and c % 2):
        atom = ring.atom(("parity",), (), (Index([(monomial, 1)]),), signs=NONZERO)
        atom.cap = (2, ring.one)
        result *= ring.of(atom)
    return result


def integer_power(base: Rational, exponent: Index, case: Case) -> Rational:
    """An exponential, in each case of the base's sign."""
    ring = base.ring
    if exponent.is_constant:
        return base**exponent.constant
    for atom in (f.atom for f, _ in factored(base)[1] if f.atom and f.atom.kind == "parity"):
        own = parity(ring, atom.indices[0] * exponent)
        return own * integer_power(base * ring.of(atom), exponent, case)
    if len(case.possible(base)) > 1 and (whole := _natural_power(base, exponent, case)):
        return whole
    if case.holds(SignLiteral(base, NIL)):
        return ring.constant(int(case.holds(IndexLiteral("==", exponent))))
    varying = exponent - exponent.constant
    turn = ring.one if case.holds(SignLiteral(base, POSITIVE)) else parity(ring, varying)
    return base**exponent.constant * turn * exp(count(ring, varying) * log_abs(base), None)


def _natural_power(base: Rational, exponent: Index, case: Case) -> Rational | None:
    """A power that needs no cases: its exponent is a number plus multiples of sizes' excesses.

    One that a sum runs over is always split, so that all its other powers look alike.
    """
    ring = base.ring
    parts = [(Index([(monomial, 1)]), c) for monomial, c in exponent.terms if monomial]
    parts = [(index - int(case.facts.entails(index - 1)), c) for index, c in parts]
    rest = (exponent - sum((index * c for index, c in parts), Index())).constant
    if rest < 0 or not all(c > 0 and case.facts.entails(index) for index, c in parts):
        return None
    if not (_is_fixed(base) and _is_fixed(count(ring, exponent))):
        return None
    constant, found = factored(base)
    result = base**rest
    for (factor, k), (index, c) in itertools.product([(ring.constant(constant), 1), *found], parts):
        whole = ring.of(factor.atom, k) if factor.atom and k % 1 else factor
        if len(case.possible(whole)) == 1:
            own = integer_power(whole, index, case)
        else:
            own = ring.of(ring.atom(("ipow",), (whole,), (index,), total=False))
        result *= own ** (c if k % 1 else int(k) * c)
    return result


def call(
    ring: Ring,
    function: Opaque,
    arguments: tuple[Rational, ...],
    indices: tuple[Index, ...],
    partials: Sequence[tuple[int, tuple[Index, ...]]],
) -> Rational:
    """An opaque function's derivative. Smoothness makes the order of the partials immaterial."""
    positions = tuple(sorted(position for position, _ in partials))
    if len(arguments) == 2 and (inner := arguments[1].atom) and inner.kind == "call":
        outside, inside = (function, positions), inner.head[1:]
        for (inverse, plain), (loss, slope) in ((outside, inside), (inside, outside)):
            if (inverse.inverts, plain, slope, inner.values[0]) == (loss, (), (0,), arguments[0]):
                ring.uses[INVERSE_LAW + loss.name] = None
                return inner.values[1]
    flat = sum((at for _, at in sorted(partials)), indices)
    if sorted(partials) != list(partials):
        ring.uses["partial derivatives commute"] = None
    return ring.of(ring.atom(("call", function, positions), arguments, flat))
