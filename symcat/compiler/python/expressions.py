"""Terms as array expressions in Python, in the part of NumPy's interface that JAX shares.

A term becomes an array with one axis for each running letter that it holds. Both branches of a
condition are computed, with indices clipped into range, and the inactive one is then discarded.
"""

import itertools
import math
import re
import string
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import assert_never

from symcat.compiler.backend import rounded
from symcat.compiler.patterns import factors_of
from symcat.ir import terms as t
from symcat.ir.deltas import nest, solutions
from symcat.ir.facts import Facts
from symcat.ir.index import Factor, Index, Letter, Lookup, Pick, Table
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import ONE, Term, mul, nonnegative, refuse, select, substitute
from symcat.ir.variables import Var

Axes = tuple[Letter, ...]

_WIDEST = 80  # a longer expression gets a name


@dataclass(frozen=True)
class Snippet:
    """Code for an array, and the letter that runs along each of its axes."""

    code: str
    letters: Axes = ()
    is_compound: bool = False

    @property
    def operand(self) -> str:
        return f"({self.code})" if self.is_compound else self.code

    def along(self, letters: Axes) -> str:
        """Code that broadcasts against an array with these axes."""
        own = [letter for letter in letters if letter in self.letters]
        code = self.operand + _transposed([self.letters.index(letter) for letter in own])
        spanned = letters[letters.index(own[0]) :] if own else ()
        if len(spanned) > len(own):
            code += f"[{', '.join(':' if letter in own else 'None' for letter in spanned)}]"
        return code


class Snippets:
    """Writes the terms of one equation. `lines` are the statements that must come first.

    `sizes` has the range of each axis. A letter in `times` is a scan's, and so a single integer.
    """

    def __init__(
        self,
        names: Mapping[Var, str],
        tables: dict[Table, str],
        sizes: Mapping[Letter, int],
        times: Mapping[Letter, str],
    ) -> None:
        self.lines: list[str] = []
        self._names, self._tables, self._sizes, self._times = names, tables, dict(sizes), times
        self._done: dict[Term, Snippet] = {}

    def spread(self, array: Snippet, letters: Axes) -> str:
        """Code for an array with exactly these axes."""
        if array.letters == letters:
            return array.code
        if len(array.letters) == len(letters):
            return array.along(letters)
        return f"np.broadcast_to({array.along(letters)}, {self._shape(letters)})"

    def term(self, term: Term) -> Snippet:
        if term not in self._done:
            self._done[term] = self._short(self._node(term))
        return self._done[term]

    def _short(self, array: Snippet) -> Snippet:
        if len(array.code) <= _WIDEST:
            return array
        self.lines.append(f"u{len(self.lines)} = {array.code}")
        return Snippet(f"u{len(self.lines) - 1}", array.letters)

    def _node(self, term: Term) -> Snippet:
        match term:
            case t.Number(value):
                return Snippet(f"real({_literal(value)})")
            case t.Count(index):
                return self._applied("real({})", self._index(index))
            case t.Entry():
                return self._entry(term)
            case t.Add(terms):
                total = self._operand(terms[0])
                for summand in terms[1:]:
                    match summand:
                        case t.Mul((t.Number(value), *_)) if value < 0:
                            total = self._infix(total, "-", -summand)
                        case _:
                            total = self._infix(total, "+", summand)
                return total
            case t.Mul(factors):
                product = self._operand(factors[0])
                for factor in factors[1:]:
                    # Python's own division of two plain numbers would raise at 0/0.
                    if (
                        isinstance(factor, t.Power)
                        and factor.exponent < 0
                        and factor.base is not t.ZERO
                    ):
                        product = self._infix(product, "/", factor.base**-factor.exponent)
                    else:
                        product = self._infix(product, "*", factor)
                return product
            case t.Power(base, exponent):
                power = exponent if exponent.denominator == 1 else float(exponent)
                x = self.term(base)
                return Snippet(f"{x.operand} ** {power}", x.letters, True)
            case t.Apply(function, arguments):
                row = PRIMITIVES[function]
                # Any other spelling is bound to the function's own name at the top of the module.
                name = row.numpy if re.fullmatch(r"np\.\w+", row.jax or row.numpy) else function
                if not arguments:
                    return Snippet(f"real({name})")
                call = f"{name}({', '.join(['{}'] * len(arguments))})"
                return self._applied(call, *map(self.term, arguments))
            case t.Test(relation, index):
                x = self._index(index)
                return Snippet(f"{x.code} {relation} 0", x.letters, True)
            case t.Compare(comparison, lhs, rhs):
                return self._infix(self.term(lhs), comparison, rhs)
            case t.Select():
                return self._applied("np.where({}, {}, {})", *map(self.term, term.children))
            case t.Reduce(monoid):
                if monoid is t.Monoid.SUM:
                    return self._sum(term)
                if monoid is t.Monoid.ARGMAX:
                    refuse(term, "compile")
                letter, body = term.opened()
                self._sizes[letter] = int(term.size)
                values = self.term(body)
                if monoid is t.Monoid.MAX:
                    return self._reduced("max", values, [letter])
                letters = self._running({*values.letters, letter})
                return self._reduced(
                    "prod", Snippet(self.spread(values, letters), letters, True), [letter]
                )
            case (
                t.Call() | t.Matrix() | t.Slice() | t.Given() | t.Draw() | t.BatchMean() | t.Kink()
            ):
                refuse(term, "compile")
            case _:
                assert_never(term)

    def _operand(self, term: Term) -> Snippet:
        """Beside an array, a plain number takes the array's type."""
        return Snippet(_literal(term.value)) if isinstance(term, t.Number) else self.term(term)

    def _infix(self, left: Snippet, operator: str, term: Term) -> Snippet:
        right = self._operand(term)
        letters = self._union([left, right])
        code = f"{left.along(letters)} {operator} {right.along(letters)}"
        return self._short(Snippet(code, letters, True))

    def _applied(self, template: str, *arguments: Snippet) -> Snippet:
        letters = self._union(arguments)
        codes = (x.code if x.letters == letters else x.along(letters) for x in arguments)
        return Snippet(template.format(*codes), letters)

    def _union(self, arrays: Sequence[Snippet]) -> Axes:
        widest = max((array.letters for array in arrays), key=len)
        letters = {letter for array in arrays for letter in array.letters}
        return widest if len(widest) == len(letters) else self._running(letters)

    def _running(self, letters: Collection[Letter]) -> Axes:
        return tuple(k for k in self._sizes if k in letters and k not in self._times)

    def _shape(self, letters: Axes) -> tuple[int, ...]:
        return tuple(self._sizes[letter] for letter in letters)

    def _index(self, index: Index, letters: Axes | None = None) -> Snippet:
        """Integers, which broadcast against `letters` if those are given."""
        letters = self._running(index.letters) if letters is None else letters
        code = ""
        for monomial, c in sorted(index.terms, key=lambda term: not term[0]):
            factors = [str(abs(c))] if abs(c) != 1 or not monomial else []
            factors += (self._atom(atom, letters) for atom in monomial)
            code += (" - " if c < 0 else " + ") + " * ".join(factors)
        code = code[3:] if code.startswith(" +") else "-" + code[3:] if code else "0"
        return Snippet(code, letters, index.letter is None)

    def _atom(self, atom: Factor, letters: Axes) -> str:
        if isinstance(atom, Letter):
            steps = Snippet(f"np.arange({self._sizes[atom]})", (atom,))
            return self._times.get(atom) or steps.along(letters)
        if isinstance(atom, Pick):
            # The caller's integers were checked, but those of an inactive branch may be anything.
            values = self.term(t.Entry(atom.var, atom.at)).along(letters)
            return f"clip(np.asarray({values}).astype(int), {atom.below})"
        if isinstance(atom, Lookup):
            name = self._tables.setdefault(atom.table, f"table{len(self._tables)}")
            # JAX would cut wide integers to 32 bits. They are numbers, never positions.
            cast = "real" if max(-atom.table.least, atom.table.most) >= 2**31 else "np.asarray"
            return f"{cast}({name})[{self._position(atom.position, len(atom.table), letters)}]"
        return f"({self._index(atom.dividend, letters).operand} // {atom.divisor})"

    def _is_within(self, index: Index, size: int) -> bool:
        facts = Facts()
        for letter in index.letters:
            facts = facts.ranging(Index.of(letter), Index.of(self._sizes[letter]))
        return facts.within(index, Index.of(size))

    def _position(self, index: Index, size: int, letters: Axes) -> str:
        code = self._index(index, letters).code
        return code if self._is_within(index, size) else f"clip({code}, {size})"

    def _entry(self, term: t.Entry) -> Snippet:
        """Single positions and slices are taken first, as views; the rest is gathered."""
        running = [letter for index in term.indices for letter in self._running(index.letters)]
        basic: list[str] = []
        left: list[Letter | tuple[Index, int]] = []
        for index, size in zip(term.indices, map(int, term.var.shape), strict=True):
            own = self._running(index.letters)
            if not own:
                basic.append(self._position(index, size, ()))
            elif running.count(own[0]) == 1 and (cut := self._slice(index, own[0], size)):
                basic.append(cut)
                left.append(own[0])
            else:
                basic.append(":")
                left.append((index, size))
        while basic and basic[-1] == ":":
            basic.pop()
        code = self._names[term.var] + (f"[{', '.join(basic)}]" if basic else "")
        sliced = tuple(part for part in left if isinstance(part, Letter))
        if len(sliced) == len(left):
            return Snippet(code, sliced)
        gathered = self._running(set(running) - set(sliced))
        code += _transposed(sorted(range(len(left)), key=lambda n: left[n] not in sliced))
        at = [self._position(*part, gathered) for part in left if not isinstance(part, Letter)]
        return Snippet(f"{code}[{', '.join([':'] * len(sliced) + at)}]", sliced + gathered)

    def _slice(self, index: Index, letter: Letter, size: int) -> str | None:
        parts = index.linear(letter)
        if not parts or not all(part.is_constant for part in parts):
            return None
        (step, first), count = map(int, parts), self._sizes[letter]
        last = first + step * (count - 1)
        if not 0 <= first <= last < size or step < 1:
            return None
        return ":" if count == size else f"{first}:{last + 1}" + (f":{step}" if step > 1 else "")

    def _sum(self, term: t.Reduce) -> Snippet:
        """A contraction. A guard that gives an outer letter its value makes it a scatter."""
        ranges, tests, body = nest(term)
        guards: list[Term] = list(tests)
        outer = self._running(term.letters)
        self._sizes.update((letter, int(size)) for letter, size in ranges)
        bound = {letter for letter, _ in ranges}
        places: dict[Letter, Index] = {}
        for n in range(len(guards)):
            found = solutions(guards[n : n + 1] if guards[n].letters & bound else (), outer)
            for _, letter, value in itertools.islice(found, 1):
                solution = {letter: value}
                guards = [substitute(guard, solution) for guard in guards]
                places = {k: at.substitute(solution) for k, at in places.items()} | solution
                body = substitute(body, solution)
        for letter, at in places.items():
            if not self._is_within(at, self._sizes[letter]):
                guards += [nonnegative(at), nonnegative(self._sizes[letter] - 1 - at)]
        spanned = {k for letter in outer for k in places.get(letter, Index.of(letter)).letters}
        total = self._contraction(_masked(body, guards), bound - spanned)
        if not places:
            return total
        letters = self._running(spanned)
        indices = (
            self._position(places.get(k, Index.of(k)), self._sizes[k], letters) for k in outer
        )
        updates = self._short(Snippet(self.spread(total, letters), letters)).code
        return Snippet(f"scatter({self._shape(outer)}, ({', '.join(indices)},), {updates})", outer)

    def _contraction(self, factors: Sequence[Term], bound: Collection[Letter]) -> Snippet:
        groups: dict[Axes, list[Term]] = {}
        for factor in factors:
            groups.setdefault(self._running(factor.letters), []).append(factor)
        repeats = math.prod(self._sizes[k] for k in bound if not any(k in g for g in groups))
        scale = mul(*groups.pop((), [])) * repeats
        operands = [self.term(mul(*group)) for group in groups.values()]
        if not operands:
            return self.term(scale)
        if len(operands) == 1:
            total = self._reduced("sum", operands[0], bound)
        else:
            total = self._einsum(operands, bound)
        return total if scale is ONE else self._infix(total, "*", scale)

    def _reduced(self, method: str, array: Snippet, bound: Collection[Letter]) -> Snippet:
        axes = tuple(n for n, letter in enumerate(array.letters) if letter in bound)
        kept = tuple(letter for letter in array.letters if letter not in bound)
        return Snippet(f"{array.operand}.{method}({axes})", kept) if axes else array

    def _einsum(self, operands: Sequence[Snippet], bound: Collection[Letter]) -> Snippet:
        letters = self._running({k for operand in operands for k in operand.letters})
        kept = tuple(letter for letter in letters if letter not in bound)
        rank = sum(len(operand.letters) for operand in operands)
        shared = set(letters) - set(kept)
        is_product = len(operands) == 2 and len(shared) == 1 and rank == len(letters) + 1
        if is_product and all(len(x.letters) <= 2 and shared <= set(x.letters) for x in operands):
            a, b = operands if kept and kept[0] in operands[0].letters else operands[::-1]
            rows = tuple(sorted(a.letters, key=shared.__contains__))
            columns = tuple(sorted(b.letters, key=kept.__contains__))
            return Snippet(f"{a.along(rows)} @ {b.along(columns)}", kept, True)

        def word(own: Axes) -> str:
            return "".join(string.ascii_letters[letters.index(letter)] for letter in own)

        signature = f"{','.join(word(x.letters) for x in operands)}->{word(kept)}"
        codes = ", ".join(operand.code for operand in operands)
        return Snippet(f'np.einsum("{signature}", {codes}, optimize=True)', kept)


def _masked(body: Term, guards: Iterable[Term]) -> list[Term]:
    """The body's factors, with zeros where a guard fails.

    Masking every factor would spoil a matrix product, so plain entries that do not span a guard
    are spared: those are as finite as the data.
    """
    factors = list(factors_of(body))
    for guard in guards:
        spared = (
            isinstance(f, t.Entry | t.Number) and not guard.letters <= f.letters for f in factors
        )
        masked = [n for n, is_spared in enumerate(spared) if not is_spared]
        for n in masked or [len(factors) - 1]:
            factors[n] = select(guard, factors[n])
    return factors


def _transposed(order: Sequence[int]) -> str:
    if list(order) == sorted(order):
        return ""
    return ".T" if len(order) == 2 else f".transpose{tuple(order)}"


def _literal(value: Fraction) -> str:
    return repr(rounded(value)).replace("inf", "np.inf")
