"""Products over a range: each factor has its own, and a range is cut where the case says."""

import itertools
from collections.abc import Iterable, Sequence
from functools import partial

from symcat.ir.index import Index, Letter
from symcat.ir.signs import sign
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import Case, IndexLiteral, SignLiteral, expanded, factored
from symcat.prover.trusted.normal.literals import tidied
from symcat.prover.trusted.normal.ranges import Literals, interval, unused
from symcat.prover.trusted.normal.rational import Atom, Rational, within
from symcat.prover.trusted.normal.sums import (
    MOST_PEELED,
    array,
    of_array,
    shifted,
    substituted,
    summed,
)


def multiplied(letter: Letter, literals: Literals, body: Rational, case: Case) -> Rational | None:
    """The product of a body over the values that satisfy the literals, if they form intervals."""
    ring = body.ring
    for k, literal in enumerate(literals):
        if isinstance(literal, SignLiteral):
            return None
        if literal.relation != ">=":
            gap, rest = literal.index, literals[:k] + literals[k + 1 :]
            parts = [(gap, -gap)] if literal.relation == "==" else [(gap - 1,), (-gap - 1,)]
            rows = (tuple(IndexLiteral(">=", x) for x in part) for part in parts)
            found = [multiplied(letter, rest + more, body, case) for more in rows]
            factors = [x for x in found if x is not None]
            return ring.product(factors) if len(factors) == len(found) else None
    if (tidy := tidied((letter,), literals, case)) is None:
        return ring.one
    if not (ends := interval(letter, tidy)) or ends[2]:
        return None
    first, stop, _ = ends
    if not case.holds(IndexLiteral(">=", stop - first - 1)):
        return ring.one
    return _factorwise(letter, first, stop, body, case)


def _factorwise(letter: Letter, first: Index, stop: Index, body: Rational, case: Case) -> Rational:
    ring, (constant, found) = body.ring, factored(body)
    fixed, results, powers = ring.constant(constant), [], dict(found)
    for factor in list(powers):
        later = shifted(factor, letter, 1) if letter in factor.letters else None
        if (
            later != factor
            and later in powers
            and powers[later] == -powers.get(factor, 0)
            and powers[later] % 1 == 0
        ):
            ring.uses["a product telescopes"] = None
            k = int(powers.pop(factor))
            results += [substituted(factor, {letter: x}) ** e for x, e in ((first, k), (stop, -k))]
            del powers[later]
    # A factor at an equation's own index stands alone, as induction and a slope need.
    own = {x for row in case.facts.known for x in row.letters}.union(case.solved)
    places = [case.index(Index.of(x)) for x in sorted(own) if x.kind == "axis"]
    places += sorted(row for row in case.facts.known if _is_mirrored(row))
    free = body.letters - {letter} | {x for x in own if x.kind == "given"}
    picks = (x for atom in within(body) for index in atom.indices for x in index.picks)
    places += [Index.of(x) for x in dict.fromkeys(picks) if Index.of(x).letters <= free]
    for factor, k in powers.items():
        whole = expanded(ring, [(factor, k)])
        if letter not in factor.letters:
            fixed *= whole
        elif factor.atom and factor.atom.kind == "exp":
            ring.uses["a product of exponentials is the exponential of a sum"] = None
            i = Index.of(letter)
            literals = IndexLiteral(">=", i - first), IndexLiteral(">=", stop - i - 1)
            total = summed((letter,), literals, factor.atom.values[0] * k, case)
            results.append(functions.exp(total, None))
        elif factor.atom and factor.atom.head == ("primitive", "abs"):
            inner = _factorwise(letter, first, stop, factor.atom.values[0], case)
            results.append((inner * case.leaning(inner)) ** int(k))
        else:
            base, exponent = (factor, int(k)) if k % 1 == 0 else (whole, 1)
            results.append(_cut(*_plain(letter, first, stop, base), places, case) ** exponent)
    if len(found) > 1:
        ring.uses["a product is taken factor by factor"] = None
    return ring.product([functions.integer_power(fixed, stop - first, case), *results])


def _is_mirrored(row: Index) -> bool:
    """Whether an index is n - 1 - i, for an axis i."""
    running = [x for x in row.letters if x.kind != "given"]
    is_axis = len(running) == 1 and running[0].kind == "axis" and not row.picks
    return is_axis and row.constant == -1 and running[0] not in (row + Index.of(running[0])).letters


def _plain(
    letter: Letter, first: Index, stop: Index, body: Rational
) -> tuple[Letter, Index, Index, Rational]:
    """The same product, shifted or reflected so that the body's first index is the letter."""
    slots = sorted((key, index) for index, key in body.slots().items() if letter in index.letters)
    for _, index in slots[:1]:
        slope, rest = index.linear(letter) or (Index(), Index())
        if slope.is_constant and abs(slope.constant) == 1:
            body = substituted(body, {letter: (Index.of(letter) - rest) * sign(slope.constant)})
            low, high = (first, stop - 1)[:: slope.constant]
            return letter, low * slope.constant + rest, high * slope.constant + rest + 1, body
    return letter, first, stop, body


def _cut(
    letter: Letter, first: Index, stop: Index, body: Rational, places: Sequence[Index], case: Case
) -> Rational:
    for k, at in enumerate(places, 1):
        if case.facts.within(at - first, stop - first):
            sides = ((first, at), (at + 1, stop))
            rest = (_cut(letter, *side, body, places[k:], case) for side in sides)
            single = substituted(body, {letter: at})
            return body.ring.product([single, *rest]) if single else single
    if not case.holds(IndexLiteral(">=", stop - first - 1)):
        return body.ring.one
    return _atom(letter, first, stop, body)


def _atom(letter: Letter, first: Index, stop: Index, body: Rational) -> Rational:
    if (length := stop - first).is_constant and length.constant <= MOST_PEELED:
        places = (first + k for k in range(length.constant))
        return body.ring.product(substituted(body, {letter: at}) for at in places)
    moved = substituted(body, {letter: Index.of(letter) + first})
    whole = of_array("product", array((letter,), (length,), moved))
    if moved.atom and moved.atom.head == ("of array", "product"):
        inner = moved.atom.values[0].atoms[0]
        if letter not in inner.indices[0].letters:  # either product may be the outer one
            (other,) = unused(1, moved.letters)
            formula = substituted(inner.values[0], {inner.bound[0]: Index.of(other)})
            turned = of_array("product", array((letter,), (length,), formula))
            turned = of_array("product", array((other,), inner.indices, turned))
            return min(whole, turned, key=body.ring.serial)
    return whole


def opened_product(atom: Atom, taken: Iterable[Letter]) -> tuple[Letter, Index, Index, Rational]:
    """A product atom's letter, range and body."""
    whole = atom.values[0].atoms[0]
    (letter,) = unused(1, atom.letters.union(taken))
    body = substituted(whole.values[0], {whole.bound[0]: Index.of(letter)})
    return _plain(letter, Index(), whole.indices[0], body)


def cut_at(letter: Letter, summand: Rational, case: Case) -> Rational:
    """A summand, with its products cut where its other factors are read."""
    changes = {}
    for atom in (x for x in summand.atoms if x.head == ("of array", "product")):
        places = sorted(index for index in summand.slots() if letter in index.letters)
        own, first, stop, body = opened_product(atom, summand.letters)
        if any(case.facts.within(at - first, stop - first) for at in places):
            changes[atom] = partial(pow, _cut(own, first, stop, body, places, case))
    return summand.replaced(changes) if changes else summand


def cut_alike(atoms: Sequence[Atom], case: Case) -> dict[Atom, Rational]:
    """Products of one body, each cut where the others start and stop."""
    taken = frozenset[Letter]().union(*(atom.letters for atom in atoms))
    found, changes = {atom: opened_product(atom, taken) for atom in atoms}, {}
    for atom, (letter, first, stop, body) in found.items():
        cuts = [first, stop]
        for end in (x for _, *ends, other in found.values() if other == body for x in ends):
            for k, (low, high) in enumerate(itertools.pairwise(list(cuts)), 1):
                rows = (end - low - 1, high - end - 1)
                if all(case.holds(IndexLiteral(">=", row)) for row in rows):
                    cuts.insert(k, end)
                    break
        if len(cuts) > 2:
            parts = (_atom(letter, *pair, body) for pair in itertools.pairwise(cuts))
            changes[atom] = body.ring.product(parts)
    return changes
