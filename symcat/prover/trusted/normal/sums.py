"""Canonical sums, and substituting indices within normal forms.

A sum atom ranges over all integer values of its letters that satisfy its literals. Its body is one
product, connected through those letters. Arrays count as defined at every integer, with arbitrary
values out of range, so a body that is `total` may be summed over more than it was written for.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter
from symcat.ir.signs import ANY, NIL, POSITIVE, sign
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import (
    AnyLiteral,
    Case,
    IndexLiteral,
    SignLiteral,
    Split,
    expanded,
    factored,
    modulo,
)
from symcat.prover.trusted.normal.literals import Change, LiteralRules
from symcat.prover.trusted.normal.ranges import (
    Letters,
    Literals,
    binder_letters,
    extensible,
    interval,
    literal_order,
    namings,
    normal,
    powers_below,
    unused,
)
from symcat.prover.trusted.normal.rational import Atom, Rational, Ring, Undefined

_MOST_NAMINGS = 24
MOST_PEELED = 4  # terms that are taken off the end of a range
_HIGHEST_OPENED = 4


def substituted(value: Rational, change: Change, facts: Facts | None = None) -> Rational:
    """The value at other indices, where some facts may hold of those."""
    ring, moving = value.ring, (atom for atom in value.atoms if atom.letters & {*change})
    moved = {atom: _moved(ring, atom, change, facts or ring.facts) for atom in moving}
    return value.replaced(moved) if moved else value


def shifted(value: Rational, letter: Letter, step: int) -> Rational:
    return substituted(value, {letter: Index.of(letter) + step})


def _moved(ring: Ring, atom: Atom, change: Change, facts: Facts) -> Any:
    """A function from an exponent to that power of the atom at other indices."""
    change = {letter: change[letter] for letter in sorted(atom.letters) if letter in change}

    def power(exponent: Any) -> Rational:
        if (
            key := ("moved", atom, exponent, facts if atom.height else None, *change.items())
        ) not in ring.memo:
            ring.memo[key] = _rebuilt(
                ring, atom, exponent, change, facts if atom.height else ring.facts
            )
        return ring.memo[key]

    return power


def _rebuilt(ring: Ring, atom: Atom, exponent: Any, change: Change, facts: Facts) -> Rational:
    anywhere = Case(facts)
    if atom.kind == "sum":
        return _SumRules(anywhere, strict=False).of(*opened(atom, change)) ** int(exponent)
    if atom.kind == "array":
        letters = unused(len(atom.bound), atom.letters.union(*(i.letters for i in change.values())))
        inner = {**change, **dict(zip(atom.bound, map(Index.of, letters), strict=True))}
        shape = tuple(size.substitute(change) for size in atom.indices)
        return array(letters, shape, substituted(atom.values[0], inner))
    try:
        values = tuple(substituted(value, change, facts) for value in atom.values)
    except Undefined:
        if atom.head == ("of array", "product"):
            return ring.one  # it is defined only where it is empty
        raise
    indices = tuple(index.substitute(change) for index in atom.indices)
    match atom.head:
        case ("exp",):
            return functions.exp(values[0] * exponent, None)
        case ("root",):
            try:
                return functions.power(values[0], Fraction(exponent), anywhere)
            except Split:
                return functions.root(values[0], Fraction(exponent))
        case ("log",):
            result = functions.log_abs(values[0])
        case ("count",):
            result = functions.count(ring, indices[0])
        case ("parity",):
            result = functions.parity(ring, indices[0])
        case ("cos",) | ("sin",):
            result = functions.cos_and_sin(values[0])[atom.kind == "sin"]
        case ("primitive", name):
            result = functions.primitive(ring, name, values)
        case ("of array", function):
            result = of_array(function, values[0], indices)
        case ("call", function, positions):
            rest = iter(indices)
            shapes = [function.shape, *(function.arguments[k] for k in positions)]
            at, *others = (tuple(itertools.islice(rest, len(shape))) for shape in shapes)
            result = functions.call(
                ring, function, values, at, [*zip(positions, others, strict=True)]
            )
        case ("entry", _):
            result = ring.of(ring.atom(atom.head, values, indices, signs=atom.signs))
        case _:
            raise AssertionError(f"No rule moves {atom} to other indices.")
    return result ** int(exponent)


def opened(
    atom: Atom, change: Change, taken: frozenset[Letter] = frozenset()
) -> tuple[Letters, Literals, Rational]:
    """A sum atom's letters, literals and body, at other indices and with unused letters."""
    taken = taken.union(atom.letters, *(index.letters for index in change.values()))
    letters = unused(len(atom.bound), taken)
    change = {**change, **dict(zip(atom.bound, map(Index.of, letters), strict=True))}
    _, relations, signs = atom.head
    literals: Literals = (
        *map(IndexLiteral, relations, atom.indices),
        *map(SignLiteral, atom.values[1:], signs),
    )
    try:
        return letters, literals_at(literals, change), substituted(atom.values[0], change)
    except Undefined:
        # The body is undefined at these indices, so the sum is defined only where it is empty.
        return letters, (), atom.values[0].ring.zero


def literals_at(literals: Sequence[AnyLiteral], change: Change) -> Literals:
    return tuple(
        IndexLiteral(x.relation, x.index.substitute(change))
        if isinstance(x, IndexLiteral)
        else SignLiteral(substituted(x.value, change), x.signs)
        for x in literals
    )


def array(letters: Letters, shape: tuple[Index, ...], formula: Rational) -> Rational:
    """An array with a formula for its entries, as an argument of an opaque function."""
    ring = formula.ring
    names = binder_letters(len(letters), [formula], formula.letters)
    formula = substituted(formula, dict(zip(letters, map(Index.of, names), strict=True)))
    return ring.of(ring.atom(("array",), (formula,), shape, bound=names))


def of_array(function: str, whole: Rational, indices: tuple[Index, ...] = ()) -> Rational:
    """The "product" or "argmax" of a vector, or the "det" or an entry of the "inverse" of a matrix.

    A matrix and its transpose share their atoms.
    """
    ring, atom = whole.ring, whole.atom
    assert atom
    formula, size, signs, symmetric = atom.values[0], atom.indices[0], ANY, False
    if function == "product":
        if size.is_constant and size.constant <= 1:
            return (
                substituted(formula, {atom.bound[0]: Index()}) if size.constant == 1 else ring.one
            )
        signs = formula.signs | POSITIVE
    elif function != "argmax":
        letters = unused(2, formula.letters | size.letters)
        swap = dict(zip(atom.bound, map(Index.of, letters[::-1]), strict=True))
        turned = array(letters, atom.indices, substituted(formula, swap))
        choices, symmetric = ((whole, indices), (turned, indices[::-1])), turned == whole
        whole, indices = min(choices, key=lambda choice: ring.serial(choice[0]))
    head, total = ("of array", function), function != "inverse"
    return ring.of(
        ring.atom(head, (whole,), indices, signs=signs, total=total, symmetric=symmetric)
    )


def summed(
    letters: Letters, literals: Literals, body: Rational, case: Case, *, strict: bool = True
) -> Rational:
    """The sum of a body over the letters' values that satisfy the literals."""
    return _SumRules(case, strict=strict).of(letters, literals, body)


def guarded(literals: Literals, body: Rational) -> Rational:
    """The body where the literals hold and otherwise 0, as a sum over no letters."""
    return summed((), literals, body, Case(body.ring.facts), strict=False)


class _SumRules(LiteralRules):
    def of(self, letters: Letters, literals: Literals, body: Rational) -> Rational:
        ring = body.ring
        ring.budget.spend(20 + 10 * len(literals))
        if not body or (tidy := self.tidied(letters, literals)) is None:
            return ring.zero
        if not letters and not tidy:
            return body
        if (change := self.pinned(letters, tidy, body)) is not None:
            ring.uses["a sum over a delta"] = None
            return self._changed(letters, tidy, body, *change)
        if (total := self._digit(letters, tidy, body)) is not None:
            ring.uses["an index has one quotient and remainder"] = None
            return total
        found = functions.pieces(body, lambda atom: not atom.letters.isdisjoint(letters))
        if len(found) > 1:
            ring.uses["sums are linear"] = None
        return ring.sum(self._piece(letters, tidy, piece) for piece in found)

    def _changed(
        self,
        letters: Letters,
        literals: Literals,
        body: Rational,
        change: Change,
        new: Letters = (),
    ) -> Rational:
        rest = tuple(letter for letter in letters if letter not in change) + new
        try:
            literals, body = (
                literals_at(literals, change),
                substituted(body, change, self.case.facts),
            )
        except Undefined:
            return body.ring.zero  # either no index gets here, or the whole sum is undefined
        return self.of(rest, literals, body)

    def _digit(self, letters: Letters, literals: Literals, body: Rational) -> Rational | None:
        """Exactly one integer i has 0 <= n i + r < n, as when a reshape merges axes."""
        rows = [x for x in literals if isinstance(x, IndexLiteral) and x.relation == ">="]
        for (low, high), letter in itertools.product(itertools.permutations(rows, 2), letters):
            width, facts = low.index + high.index + 1, self.facts(literals)
            if (low.index.linear(letter) or [None])[0] != width or letter in width.letters:
                continue
            if not self.case.facts.entails(width - 1):
                continue
            for other in sorted(low.letters - width.letters - {letter}):
                if facts.entails_zero(Index.of(letter) - Index.of(other)):
                    return self._changed(letters, literals, body, {letter: Index.of(other)})
            rest = tuple(x for x in literals if x not in (low, high))
            bounds = {x: end for x in rows if x in rest and (end := x.index.solve(letter))}
            if not any(letter in x.letters for x in (*rest, body) if x not in bounds):
                # That i is at least an end, or at most one, says where the end's own digit lies.
                rest = tuple(x for x in rest if x not in bounds)
                for bound, end in bounds.items():
                    is_lower = bound == IndexLiteral(">=", Index.of(letter) - end)
                    rest += literals_at([high if is_lower else low], {letter: end})
                return self.of(tuple(x for x in letters if x != letter), rest, body)
        return None

    def _piece(self, letters: Letters, literals: Literals, piece: Rational) -> Rational:
        ring, (monomial, *_) = piece.ring, piece.top
        for atom, exponent in monomial if len(piece.top) == 1 else ():
            if atom.kind == "sum" and atom.letters & {*letters} and exponent <= _HIGHEST_OPENED:
                ring.uses["the order of sums can be exchanged"] = None
                taken = piece.letters.union(letters, *(x.letters for x in literals))
                more, also, inner = opened(atom, {}, taken)
                lowered = tuple((a, e - (a is atom)) for a, e in monomial if e - (a is atom))
                rest = ring.ratio({lowered: piece.top[monomial]}, piece.bottom)
                return self.of(letters + more, literals + also, rest * inner)
        if (terms := self._complemented(letters, literals, piece)) is not None:
            return terms
        if (counted := self._counted(letters, literals, piece)) is not None:
            return counted
        return ring.product(self._connected(letters, literals, piece))

    def _complemented(
        self, letters: Letters, literals: Literals, piece: Rational
    ) -> Rational | None:
        """By inclusion and exclusion, keep only the literals >=, ==, "positive" and "zero"."""
        is_total = extensible(literals, piece)
        for literal in (
            x for x in literals if is_total or self.is_gap(x, letters, literals, piece)
        ):
            rest = tuple(x for x in literals if x != literal)
            if isinstance(literal, IndexLiteral):
                is_unset = literal.relation == ">=" and any(
                    literal.index == -Index.of(pick) for pick in literal.index.picks
                )
                if literal.relation == "!=" or is_unset:
                    excluded = self.of(letters, (*rest, literal.negated()), piece)
                    return self.of(letters, rest, piece) - excluded
            elif literal.signs not in (POSITIVE, NIL):
                base = -1 in literal.signs
                parts = [(rest, int(base))] + [
                    (
                        (*rest, SignLiteral(literal.value, frozenset({s}))),
                        (s in literal.signs) - base,
                    )
                    for s in (1, 0)
                ]
                return piece.ring.sum(self.of(letters, x, piece) * c for x, c in parts if c)
            elif literal.signs == NIL and (reduced := modulo(piece, literal.value)) != piece:
                return self.of(letters, literals, reduced)
        return None

    def _counted(self, letters: Letters, literals: Literals, piece: Rational) -> Rational | None:
        """Sum out a letter that occurs only as a power of itself, by Faulhaber's formula."""
        ring, (monomial, *others) = piece.ring, piece.top
        for letter in () if others else letters:
            itself = functions.count(ring, Index.of(letter))
            degree = dict(monomial).get(itself.atom, 0)
            rest = piece / itself**degree
            if letter in rest.letters or not (ends := interval(letter, literals)):
                continue
            first, stop, remaining = ends
            nonempty = IndexLiteral(">=", stop - first - 1)
            if not self.strict and not self.facts(remaining).entails(nonempty.index):
                continue
            ring.uses["the sum of a constant or a polynomial"] = None
            total = powers_below(ring, degree, stop) - powers_below(ring, degree, first)
            fewer = tuple(x for x in letters if x != letter)
            return self.of(fewer, (*remaining, nonempty), rest * total)
        return None

    def _connected(
        self, letters: Letters, literals: Literals, piece: Rational
    ) -> Iterator[Rational]:
        """The factors that hold no letter, and a sum for each group of letters that interact."""
        ring, (constant, found) = piece.ring, factored(piece)
        yield ring.constant(constant)
        parts: list[Rational | AnyLiteral] = [*literals]
        parts += (expanded(ring, [pair]) for pair in found)
        # A factor that may be undefined stays inside a sum that may be empty, which is then 0.
        values = [x.value if isinstance(x, SignLiteral) else x for x in parts]
        partial = [isinstance(value, Rational) and not value.total for value in values]
        cautious = any(partial) and not self.nonempty(letters, literals)
        groups: list[tuple[set[Letter | None], list[Rational | AnyLiteral]]] = []
        for part, risky in zip(parts, partial, strict=True):
            links: set[Letter | None] = {*part.letters.intersection(letters)}
            if cautious and (risky or not isinstance(part, Rational)):
                links |= {None, *letters}
            if not links and isinstance(part, Rational):
                yield part
                continue
            members = [part]
            for group in [group for group in groups if group[0] & links]:
                groups.remove(group)
                links, members = links | group[0], group[1] + members
            groups.append((links, members))
        for links, members in groups:
            yield self._prefixed(
                tuple(letter for letter in letters if letter in links),
                tuple(x for x in members if not isinstance(x, Rational)),
                ring.product(x for x in members if isinstance(x, Rational)),
            )

    def _prefixed(self, letters: Letters, literals: Literals, body: Rational) -> Rational:
        """Write each free-standing range as differences of ranges from 0, with plain ends."""
        letters, literals, body = _named(letters, literals, body)
        ring, facts = body.ring, self.case.facts
        if len(body.top) > 1 and any(atom.kind == "count" for atom in body.atoms):
            return self.of(*_reopened(letters, literals, body))  # a shifted letter became a sum
        if len(letters) > 1 and not body.letters.issuperset(letters):
            merged = self._digit(*_reopened(letters, literals, body))
            if merged is not None:
                ring.uses["an index has one quotient and remainder"] = None
                return merged
        terms = [(literals, 1)]
        peeled: list[Rational] = []
        rows = tuple(x for x in literals if isinstance(x, IndexLiteral))
        for letter in letters if extensible(literals, body) else ():
            first, stop, _ = interval(letter, rows) or (Index(), Index(), ())
            ends = first.letters | stop.letters
            if any(x.kind not in ("given", "axis") for x in ends) or (
                not first.terms and not (ends and stop.constant)
            ):
                continue
            if not facts.entails(first) or not self.truth(IndexLiteral(">=", stop - first)):
                continue
            ring.uses["a range can be split"] = None
            index, earlier, terms = Index.of(letter), terms, []
            for (current, weight), (end, side) in itertools.product(
                earlier, ((stop, 1), (first, -1))
            ):
                rest = tuple(x for x in current if x not in rows or letter not in x.letters)
                plain = end - end.constant
                if not ends or abs(end.constant) > MOST_PEELED or not facts.entails(plain):
                    plain = end
                offset = (end - plain).constant
                for k in range(min(offset, 0), max(offset, 0)):
                    single = self._singled(letters, rest, body, {letter: plain + k})
                    peeled.append(single * (weight * side * sign(offset)))
                if plain.terms:
                    ranged = (IndexLiteral(">=", index), IndexLiteral(">=", plain - index - 1))
                    terms.append((rest + ranged, weight * side))
        if terms == [(literals, 1)]:
            return _atom(letters, literals, body)
        atoms = [_atom(*_named(*_reopened(letters, x, body))) * weight for x, weight in terms]
        return ring.sum(atoms + peeled)

    def _singled(
        self, letters: Letters, literals: Literals, body: Rational, at: Change
    ) -> Rational:
        rest = tuple(letter for letter in letters if letter not in at)
        return self.of(
            *_reopened(rest, literals_at(literals, at), substituted(body, at, self.case.facts))
        )


def _reopened(
    letters: Letters, literals: Literals, body: Rational
) -> tuple[Letters, Literals, Rational]:
    new = unused(len(letters), body.letters.union(*(x.letters for x in literals)))
    change = dict(zip(letters, map(Index.of, new), strict=True))
    return new, literals_at(literals, change), substituted(body, change)


def _named(
    letters: Letters, literals: Literals, body: Rational
) -> tuple[Letters, Literals, Rational]:
    """Change variables so that the indices of the body's first entries are canonical letters."""
    ring = body.ring
    values = [body, *(x.value for x in literals if isinstance(x, SignLiteral))]
    names = binder_letters(len(letters), values, body.letters.union(*(x.letters for x in literals)))
    slots: list[tuple[Any, Index]] = [
        ((k > 0, *key), index) for k, v in enumerate(values) for index, key in v.slots().items()
    ]
    slots += [((2,), x.index) for x in literals if isinstance(x, IndexLiteral)]
    candidates = []
    for change in itertools.islice(namings(letters, names, slots), _MOST_NAMINGS):
        moved = tuple(dict.fromkeys(map(normal, literals_at(literals, change))))
        candidates.append((names, moved, substituted(body, change)))
    if len(candidates) == 1:
        return candidates[0]
    return min(
        candidates,
        key=lambda x: (len(x[2].top), ring.serial(x[2].monic()[1]), ring.serial(frozenset(x[1]))),
    )


def _is_attained(letters: Letters, literals: Literals, ring: Ring) -> bool:
    """Whether one letter's literals all hold at a place that is read from the data, as those of
    x[i] == max(x) do."""
    slots = (x for test in literals if isinstance(test, SignLiteral) for x in _indices(test.value))
    for pick in dict.fromkeys(x for index in slots for x in index.picks if len(letters) == 1):
        if letters[0] not in Index.of(pick).letters:
            with suppress(Undefined):
                if all(
                    ring.facts.entails(x.index) and x.relation == ">="
                    if isinstance(x, IndexLiteral)
                    else not x.value and 0 in x.signs
                    for x in literals_at(literals, {letters[0]: Index.of(pick)})
                ):
                    return True
    return False


def _indices(value: Rational) -> Iterator[Index]:
    return (index for atom in value.atoms for index in atom.indices)


def _atom(letters: Letters, literals: Literals, body: Rational) -> Rational:
    ring, (scale, body) = body.ring, body.monic()
    if not body:
        return body
    rows = sorted((x for x in literals if isinstance(x, IndexLiteral)), key=literal_order)
    tests = [x for x in literals if isinstance(x, SignLiteral)]
    tests.sort(key=lambda x: (x.value.skeleton, ring.serial(x)))
    signs = body.signs
    if signs >= {-1, 1}:
        signs = ANY
    elif not LiteralRules(Case(ring.facts), strict=False).nonempty(letters, literals):
        signs |= set() if _is_attained(letters, literals, ring) else NIL
    atom = ring.atom(
        ("sum", tuple(x.relation for x in rows), tuple(x.signs for x in tests)),
        (body, *(x.value for x in tests)),
        tuple(x.index for x in rows),
        bound=letters,
        signs=signs,
    )
    return ring.of(atom) * scale
