"""Cancelling across equations, where rounding would otherwise not.

Composed learners pass the request `a - g` and recover `a - (a - g)`, which in floating point loses
a small g. Cross-entropy divides by `h (1 - h)` and a sigmoid multiplies by it, which is 0/0 once h
saturates. Each rule here looks a few definitions deep, and opens only those that lead to a
cancellation, so the pass is linear in the length of the program.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from symcat.compiler.passes.shifts import is_zero, scattered_by_data
from symcat.compiler.passes.support import occupied
from symcat.compiler.patterns import as_power, factors_of, is_divisor
from symcat.ir.deltas import assuming, decided
from symcat.ir.facts import Facts
from symcat.ir.index import Index, at_axes
from symcat.ir.program import Equation, Program, mapped
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Apply,
    Compare,
    Entry,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Term,
    Test,
    add,
    apply,
    is_sum,
    mul,
    select,
    substitute,
    subterms,
    summed,
)
from symcat.ir.variables import Constant, Var

LARGE = 64  # a coefficient from which a summand costs those beside it their digits
_DEPTH = 4  # of definitions that a rule may open
_WIDEST = 8  # a longer sum or product is left as it is
_UNDOES = {("exp", "log"), ("log", "exp"), ("tanh", "atanh"), ("sinh", "asinh")}


def cancelled(program: Program) -> Program:
    """An equal program, wherever this one is defined."""
    rules = _Rules(program)
    return replace(program, steps=tuple(mapped(step, rules.equation) for step in program.steps))


class _Rules:
    def __init__(self, program: Program) -> None:
        self._definitions = dict(program.definitions)
        self._scattered, self._vanished = scattered_by_data(program), set[Var]()
        self._openings: dict[Var, dict[Entry, Term]] = {}
        # For each variable, how many definitions away a division is; distant ones are not sought.
        self._to_division = {var: 0 for var, body in self._definitions.items() if _divides(body)}

    def equation(self, equation: Equation) -> Equation:
        var = equation.var
        body = self._visit(equation.body, Facts().over(var.shape))
        self._definitions[var] = body
        if var in self._scattered and is_zero(var, self._definitions):
            body = ZERO
        if body is ZERO and equation.body is not ZERO:
            self._vanished.add(var)
        self._definitions[var], self._to_division[var] = body, self._distance(body)
        self._openings.pop(var, None)
        return Equation(var, body)

    def _distance(self, term: Term) -> int:
        if _divides(term):
            return 0
        return 1 + min((self._to_division.get(var, _DEPTH) for var in term.reads), default=_DEPTH)

    def _visit(self, term: Term, facts: Facts) -> Term:
        if isinstance(term, Entry):
            return ZERO if term.var in self._vanished else term
        if isinstance(term, Select):
            if (truth := self._truth(term.condition, facts)) is not None:
                return self._visit(term.then if truth else term.otherwise, facts)
            then = self._visit(term.then, assuming(facts, term.condition, True))
            otherwise = self._visit(term.otherwise, assuming(facts, term.condition, False))
            return ZERO if then is otherwise is ZERO else select(term.condition, then, otherwise)
        is_whole = self._vanished.isdisjoint(term.reads)
        if is_sum(term):
            if is_whole and all(isinstance(node, Reduce | Mul | Entry) for node in subterms(term)):
                return term
            letter, body = term.opened()
            inner = facts.ranging(Index.of(letter), term.size)
            return summed(letter, term.size, self._visit(body, inner))
        if not is_whole or any(child.children for child in term.children):
            old, term = term, term.map(lambda child: self._visit(child, facts))
            if isinstance(old, Mul) and ZERO not in old.factors and ZERO in term.children:
                return ZERO
        match term:
            case Add(terms) if len(terms) <= _WIDEST:
                return _large_first(self._added(terms, facts, 2) or term)
            case Mul(factors) if len(factors) <= _WIDEST:
                return self._multiplied(list(factors), facts)
            case Apply(function, (x,)):
                return self._applied(function, x, facts) or term
        return term

    def _truth(self, condition: Term, facts: Facts) -> bool | None:
        """Of a guard, or of the claim that a mask leaves some entry of a row."""
        match condition:
            case Test():
                return decided(condition, facts)
            case Compare(">", Entry(var) as tally, Number(0)) if is_sum(self._definitions.get(var)):
                return occupied(self._opened(tally, facts) or ZERO, facts) is ONE or None
        return None

    # Looking through definitions.

    def _opened(self, term: Term, facts: Facts) -> Term | None:
        """An entry's definition, within the branches that the facts select."""
        if not isinstance(term, Entry) or term.var not in self._definitions:
            return None
        known = self._openings.setdefault(term.var, {})
        if term not in known:
            known[term] = substitute(self._definitions[term.var], at_axes(term.indices))
        body = known[term]
        while isinstance(body, Select) and isinstance(body.condition, Test):
            if (truth := decided(body.condition, facts)) is None:
                break
            body = body.then if truth else body.otherwise
        return body

    def _source(self, term: Term, facts: Facts) -> Term:
        """What an entry is a copy of."""
        for _ in range(_DEPTH):
            body = self._definitions.get(term.var) if isinstance(term, Entry) else None
            if not isinstance(body, Entry | Select):
                break
            if not isinstance(opened := self._opened(term, facts), Entry):
                break
            term = opened
        return term

    def _formula(self, term: Term, facts: Facts) -> Term:
        return self._opened(source := self._source(term, facts), facts) or source

    def _same(self, s: Term, t: Term, facts: Facts, depth: int = _DEPTH) -> bool:
        """Whether two terms are seen to be equal."""
        if s is t or (s := self._source(s, facts)) is (t := self._source(t, facts)):
            return True
        if isinstance(s, Entry) and isinstance(t, Entry) and s.var == t.var:
            return all(facts.entails_zero(i - j) for i, j in zip(s.indices, t.indices, strict=True))
        if isinstance(s, Entry) or isinstance(t, Entry):
            ends = [self._definitions.get(x.var) if isinstance(x, Entry) else x for x in (s, t)]
            if not depth or None in ends or (type(ends[0]) is not type(ends[1])):
                return False
            s, t = (self._opened(x, facts) or x for x in (s, t))
            return self._same(s, t, facts, depth - 1)
        match s, t:
            case Reduce(), Reduce() if (s.monoid, s.size) == (t.monoid, t.size):
                letter, body = s.opened()
                other = substitute(t.body, {t.letter: Index.of(letter)})
                return self._same(body, other, facts.ranging(Index.of(letter), s.size), depth)
            case (Add(), Add()) | (Mul(), Mul()):
                is_alike = len(s.children) == len(t.children)
            case Power(_, m), Power(_, n):
                is_alike = m == n
            case Apply(f), Apply(g):
                is_alike = f == g
            case _:
                is_alike = False
        pairs = zip(s.children, t.children, strict=False)
        return is_alike and all(self._same(x, y, facts, depth) for x, y in pairs)

    # Sums: a - (a - g) is g.

    def _added(self, terms: Sequence[Term], facts: Facts, guards: int) -> Term | None:
        """The sum of the terms if something in it cancels, looking into this many guards."""
        pieces = [list(self._pieces(term, facts, _DEPTH)) for term in terms]
        for m, n in itertools.combinations(range(len(terms)), 2):
            for (c, s, s_rest), (d, t, t_rest) in itertools.product(pieces[m], pieces[n]):
                if c + d == 0 and self._same(s, t, facts):
                    others = [term for k, term in enumerate(terms) if k not in (m, n)]
                    left = [mul(*rest) for rest in (*s_rest, *t_rest)] + others
                    again = self._added(left, facts, guards) if len(left) <= _WIDEST else None
                    return again or add(*left)
        for n, term in enumerate(terms if guards and len(terms) > 1 else ()):
            c, core = _coefficient(term)
            match self._formula(core, facts):
                case Select(Test() as test, then, otherwise) as choice if not choice.height:
                    if test.picks:  # a delta on data stays a summand, since it can be scattered
                        continue
                    sums = [[*terms[:n], x * c, *terms[n + 1 :]] for x in (then, otherwise)]
                    yes = self._added(sums[0], assuming(facts, test, True), guards - 1)
                    no = self._added(sums[1], assuming(facts, test, False), guards - 1)
                    if yes or no:
                        return select(test, yes or add(*sums[0]), no or add(*sums[1]))
        return None

    def _pieces(
        self, term: Term, facts: Facts, depth: int
    ) -> Iterator[tuple[Fraction, Term, list[tuple[Term, Term]]]]:
        """Ways to write a term as a multiple of one piece plus a rest, a list of products."""
        c, core = _coefficient(term)
        yield c, core, []
        factors = factors_of(core)
        varying = [f for f in factors if not all(isinstance(var, Constant) for var in f.reads)]
        if len(varying) != 1:
            return
        scale, inner = mul(*(f for f in factors if f is not varying[0])), varying[0]
        if isinstance(inner, Entry):
            if not (depth and _is_arithmetic(self._definitions.get(inner.var))):
                return
            inner, depth = self._opened(inner, facts) or ZERO, depth - 1
        elif not isinstance(inner, Add):
            return
        summands = inner.terms if isinstance(inner, Add) else (inner,)
        if inner is ZERO or len(summands) > _WIDEST // 2:
            return
        weight = scale * c
        for n, summand in enumerate(summands):
            others = [(weight, other) for other in (*summands[:n], *summands[n + 1 :])]
            for d, piece, rest in self._pieces(summand, facts, depth):
                scaled = piece if scale is ONE else scale * piece
                yield c * d, scaled, others + [(weight * w, x) for w, x in rest]

    # Products: (n / d) d is n.

    def _multiplied(self, factors: list[Term], facts: Facts) -> Term:
        has_division = self._distance(mul(*factors)) < _DEPTH
        for m, n in itertools.permutations(range(len(factors)), 2):
            product = _logistic(factors[m], factors[n])
            if not product and has_division and not isinstance(as_power(factors[n])[0], Number):
                product = self._times(factors[m], factors[n], facts, _DEPTH)
            if product:
                rest = mul(*(product if k == m else f for k, f in enumerate(factors) if k != n))
                is_long = not isinstance(rest, Mul) or len(rest.factors) > _WIDEST
                return rest if is_long else self._multiplied(list(rest.children), facts)
        return mul(*factors)

    def _times(self, term: Term, factor: Term, facts: Facts, depth: int) -> Term | None:
        """The product, if the factor cancels against something within the term."""
        (base, p), (own, q) = as_power(factor), as_power(term)
        if p > 0 and self._distance(term) > depth - 1:
            return None
        if p * q < 0 and p.denominator == q.denominator == 1:
            negated = add(*(-x for x in own.terms)) if isinstance(own, Add) else None
            for sign, candidate in ((1, own), (-1, negated)):
                if candidate and self._same(base, candidate, facts):
                    return (base ** (p + q) if p + q else ONE) * sign ** abs(int(q))
        match term:
            case Entry(var) if depth and _is_arithmetic(self._definitions.get(var)):
                return self._times(self._opened(term, facts) or ZERO, factor, facts, depth - 1)
            case Mul(factors):
                for n, inner in enumerate(factors):
                    if product := self._times(inner, factor, facts, depth):
                        return mul(*factors[:n], product, *factors[n + 1 :])
            case Add(terms) if len(terms) <= _WIDEST:
                products = [self._times(summand, factor, facts, depth) for summand in terms]
                # Spreading a denominator pays only if it then vanishes.
                if all(products) or (p > 0 and any(products)):
                    return add(*(x or t * factor for x, t in zip(products, terms, strict=True)))
            case Select(condition, then, otherwise):
                yes = self._times(then, factor, assuming(facts, condition, True), depth)
                no = self._times(otherwise, factor, assuming(facts, condition, False), depth)
                if yes or no:
                    plain = [x if x is ZERO else x * factor for x in (then, otherwise)]
                    return select(condition, yes or plain[0], no or plain[1])
        return None

    # Functions: log(logistic(x)) is -softplus(-x).

    def _applied(self, function: str, x: Term, facts: Facts) -> Term | None:
        if function == "log1p":
            return self._applied("log", 1 + x, facts) if not isinstance(x, Add) else None
        if all(function != outer for outer, _ in _UNDOES):
            return None
        match self._formula(x, facts):
            case Apply(inner, (y,)) if (function, inner) in _UNDOES:
                return y
            case Apply("logistic", (y,)) if function == "log":
                return -apply("softplus", -y)
            case Add((one, summand)) if function == "log" and one is ONE:
                c, core = _coefficient(summand)
                match c, self._formula(core, facts):
                    case -1, Apply("logistic", (y,)):
                        return -apply("softplus", y)
                    case 1, Apply("exp", (y,)):
                        return apply("softplus", y)
        return None


def _large_first(term: Term) -> Term:
    """`x + 1e9 (m - 1)` for `x + 1e9 m - 1e9`, as SymPy has it: that loses x where m is 1."""
    summands = term.terms if isinstance(term, Add) else ()
    large = [summand for summand in summands if abs(_coefficient(summand)[0]) >= LARGE]
    if not 2 <= len(large) < len(summands):
        return term
    scale = min(abs(_coefficient(summand)[0]) for summand in large)
    together = add(*(summand / scale for summand in large)) * scale
    return add(*(summand for summand in summands if summand not in large), together)


def _is_arithmetic(body: Term | None) -> bool:
    """Whether a definition is worth opening. One with a sum is too costly to compute again."""
    return isinstance(body, Add | Mul | Power | Entry | Select) and not body.height


def _divides(term: Term) -> bool:
    return any(map(is_divisor, subterms(term)))


def _coefficient(term: Term) -> tuple[Fraction, Term]:
    match term:
        case Number(value):
            return value, ONE
        case Mul((Number(value), *rest)):
            return value, mul(*rest)
    return Fraction(1), term


def _logistic(first: Term, second: Term) -> Term | None:
    """exp(x) / (1 + exp(x)), which the reader gives as a product that would be ∞ times 0."""
    match first, as_power(second):
        case Apply("exp", (x,)), (Apply("logistic", (y,)) as base, p) if p >= 1 and y is -x:
            return apply("logistic", x) * (base ** (p - 1) if p > 1 else ONE)
    return None
