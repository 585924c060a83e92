"""Functions: their arguments are put in normal form, and then their laws apply."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from symcat.ir.index import Index
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import ONE, ZERO, Apply, Call, Count, Matrix, Term, number, power
from symcat.prover.lean.arithmetic import Equal, term_of
from symcat.prover.lean.integers import Integers
from symcat.prover.lean.notation import NOTHING, Substitution
from symcat.prover.lean.rewriting import Mode
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import Proof, applied, chain
from symcat.prover.lean.syntax import ROOT, is_defined, meaning, operation
from symcat.prover.trusted.normal.cases import factored
from symcat.prover.trusted.normal.functions import pieces
from symcat.prover.trusted.normal.rational import Rational

_HIGHEST_MULTIPLE = 16


class Rewrite(NamedTuple):
    """The function at `argument` equals `result`, by the law applied to these proofs."""

    name: str
    argument: Term
    result: Term
    evidence: tuple[Proof, ...] = ()


class Functions:
    """`grain` records how finely the arguments of `exp`, `sin` and `cos` need dividing."""

    def __init__(self, rewriter: Integers) -> None:
        self._rewriter, self._write = rewriter, rewriter.notation
        self.grain = rewriter.effort.grain

    def expand(self, term: Apply | Call | Matrix, letters: Substitution, scope: Context) -> Equal:
        rewriter, write = self._rewriter, self._write
        if isinstance(term, Apply) and term.function == "ipow":
            return self._integer_power(term, letters, scope)
        head, indices, arguments = write.call(term)
        at = [rewriter.simplified(index, letters, scope) for index in indices]
        values = [rewriter.settled(rewriter.expand(x, letters, scope), scope) for x in arguments]
        normal = _rebuilt(term, [index for index, _ in at], tuple(x.term for x in values))
        same = rewriter.congruence(head, None, [proof for _, proof in (*at, *values)])
        first = rewriter.noted(write.text(term, letters), normal, same, scope)
        if isinstance(normal, Matrix):
            return first
        scope = scope.around(normal)
        if (key := ("function", normal, rewriter.manner)) not in scope.memo:
            found = (
                self._opaque(normal) if isinstance(normal, Call) else self._primitive(normal, scope)
            )
            scope.memo[key] = rewriter.noted(write.text(normal), *found, scope)
        return Equal(scope.memo[key].term, chain(first.proof, scope.memo[key].proof))

    def _integer_power(self, term: Apply, letters: Substitution, scope: Context) -> Equal:
        rewriter = self._rewriter
        base, exponent = term.arguments
        assert isinstance(exponent, Count)
        value = rewriter.settled(rewriter.expand(base, letters, scope), scope)
        index, same = rewriter.simplified(exponent.index, letters, scope)
        proof = rewriter.congruence("fun (x : K) (n : Int) => x ^ n", None, [value.proof, same])
        whole = Apply("ipow", (value.term, Count(index)))
        first = rewriter.noted(self._write.text(term, letters), whole, proof, scope)
        spare = next((k for k in range(_HIGHEST_MULTIPLE) if not scope.entails(index - k - 1)), 0)
        if not spare and index.terms:
            return first
        rest = Apply("ipow", (value.term, Count(index - spare)))
        split: Term = operation("*", rest, operation("pow", value.term, exponent=spare))
        proof = applied("ipow_split", str(spare), scope.tactic(index))
        if not (index - spare).terms:
            split = operation("pow", value.term, exponent=spare)
            proof = applied("ipow_numeral", str(spare), scope.tactic(index))
        second = rewriter.noted(self._write.text(whole), split, proof, scope)
        return Equal(split, chain(first.proof, second.proof))

    def _opaque(self, call: Call) -> Equal:
        laws, own = self._rewriter.hypotheses, (call.function, _positions(call))
        match call.arguments:
            case x, Call(function, (same, result)) as inner if same is x:
                other = function, _positions(inner)
                for (inverse, plain), (loss, slope) in ((own, other), (other, own)):
                    if (inverse.inverts, plain, slope) == (loss, (), (0,)):
                        return Equal(result, applied(laws.inverse_law(own, other), "_", "_"))
        order = sorted(range(len(call.partials)), key=call.partials.__getitem__)
        if order == sorted(order):
            return Equal(call)
        partials = tuple(call.partials[k] for k in order)
        holes = ["_"] * sum(map(len, self._write.call(call)[1:]))
        proof = applied(laws.symmetry(own, order), *holes)
        return Equal(Call(call.function, call.arguments, call.indices, partials), proof)

    def _primitive(self, term: Apply, scope: Context) -> Equal:
        rewriter, name = self._rewriter, term.function
        if not rewriter.effort.identities or not term.arguments:
            return Equal(term)
        if is_defined(name):
            # Unlike the laws below, a definition may call for a split into cases.
            with rewriter.being(Mode.INERT if rewriter.mode == Mode.INERT else Mode.CLOSED):
                found = rewriter.expand(meaning(name, term.arguments), NOTHING, scope)
            holes = ["_"] * len(term.arguments)
            return Equal(
                found.term, chain(applied(f"Setting.{name}.eq_def s", *holes), found.proof)
            )
        value = rewriter.value(term.arguments[0], scope)
        multiplies = name == "log" or name.startswith(ROOT)
        law = (self._multiplicative if multiplies else self._additive)(name, value, scope)
        if law is None:
            return Equal(term)
        moved = rewriter.algebra(term.arguments[0], law.argument, scope)
        found = rewriter.renamed(law.result, NOTHING, scope)
        proof = chain(
            moved and applied("congrArg", self._write.primitive(name), moved),
            applied(rewriter.hypotheses.law(name, law.name), *law.evidence),
            found.proof,
        )
        return Equal(found.term, proof)

    def _additive(self, name: str, value: Rational, scope: Context) -> Rewrite | None:
        """A law that takes one summand off the argument, or its sign."""
        rewriter, splits = self._rewriter, name in ("exp", "sin", "cos")
        if not value:
            return Rewrite("zero", ZERO, ZERO if name == "sin" else ONE) if splits else None
        if not splits and not PRIMITIVES[name].parity:
            return None
        first = pieces(value)[0] if splits else value
        multiple, unit = first.monic()
        inverts = name == "exp" and unit.atom and term_of(unit.atom)
        step = Fraction(1, rewriter.effort.grain)
        if isinstance(inverts, Apply) and inverts.function == "log" and multiple.denominator == 1:
            step, (inner,) = Fraction(1), inverts.arguments
            if value == unit and (proof := self._in_domain("log", inner, scope)):
                return Rewrite("log", inverts, inner, ("_", proof))
        elif splits:
            self.grain = math.lcm(self.grain, multiple.denominator)
        if first == value and multiple < 0:
            opposite = Apply(name, (rewriter.canonical(-value),))
            outer = "inv" if name == "exp" else "neg" * (PRIMITIVES[name].parity == "odd")
            result = operation(outer, opposite) if outer else opposite
            return Rewrite("neg", operation("neg", *opposite.arguments), result, ("_",))
        if first == value:
            if not splits or multiple % step or not 1 < multiple / step <= _HIGHEST_MULTIPLE:
                return None
            first = unit * (multiple / step // 2 * step)
        a, b = rewriter.canonical(first), rewriter.canonical(value - first)
        return Rewrite("add", operation("+", a, b), _at_a_sum(name, a, b), ("_", "_"))

    def _multiplicative(self, name: str, value: Rational, scope: Context) -> Rewrite | None:
        """A law of the logarithm or a root that takes one factor off the argument."""
        rewriter, is_log = self._rewriter, name == "log"
        if value.constant == 1:
            return Rewrite("one", ONE, ZERO if is_log else ONE)
        if not value:
            return None if is_log else Rewrite("zero", ZERO, ZERO)
        own = value.atom and term_of(value.atom)
        if is_log and isinstance(own, Apply) and own.function == "exp":
            return Rewrite("exp", own, own.arguments[0], ("_",))
        scale, factors = factored(value)
        primes = sp.factorrat(sp.Rational(abs(scale)), limit=1000)
        factors = factors + [(rewriter.ring.constant(int(p)), k) for p, k in primes.items()]
        for (factor, exponent), direction in itertools.product(factors, (1, -1)):
            base = rewriter.canonical(factor * direction)
            part = (factor * direction) ** (1 if exponent > 0 else -1)
            if part == value:
                if exponent < 0 and (proof := self._in_domain(name, base, scope)):
                    result = operation("neg" if is_log else "inv", Apply(name, (base,)))
                    return Rewrite("inv", operation("inv", base), result, ("_", proof))
                continue
            a, b = rewriter.canonical(part), self._in_factors(value / part)
            if (x := self._in_domain(name, a, scope)) and (y := self._in_domain(name, b, scope)):
                result = operation("+" if is_log else "*", Apply(name, (a,)), Apply(name, (b,)))
                return Rewrite("mul", operation("*", a, b), result, ("_", "_", x, y))
        return None

    def _in_factors(self, value: Rational) -> Term:
        """A value in factored form, so that its sign can be proved from those of its factors."""
        scale, factors = factored(value)
        terms = [power(self._rewriter.canonical(factor), k) for factor, k in factors]
        return math.prod(terms, start=number(scale))

    def _in_domain(self, name: str, term: Term, scope: Context) -> Proof | None:
        if (found := self._rewriter.sign(term, scope)) and name != "log":
            return found.weak
        return found.proof if found and found.strict else None


def _at_a_sum(name: str, a: Term, b: Term) -> Term:
    def product(f: str, g: str) -> Term:
        return operation("*", Apply(f, (a,)), Apply(g, (b,)))

    if name == "sin":
        return operation("+", product("sin", "cos"), product("cos", "sin"))
    if name == "cos":
        return operation("-", product("cos", "cos"), product("sin", "sin"))
    return product(name, name)


def _positions(call: Call) -> tuple[int, ...]:
    return tuple(position for position, _ in call.partials)


def _rebuilt(
    term: Apply | Call | Matrix, indices: list[Index], values: tuple[Term, ...]
) -> Apply | Call | Matrix:
    if isinstance(term, Matrix):
        return Matrix(term.function, values[0], tuple(indices))
    if isinstance(term, Apply):
        return Apply(term.function, values)
    rest = iter(indices)
    own = tuple(next(rest) for _ in term.indices)
    partials = tuple((position, tuple(next(rest) for _ in at)) for position, at in term.partials)
    return Call(term.function, values, own, partials)
