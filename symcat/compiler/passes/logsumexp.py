"""The log-sum-exp trick: quotients and logarithms of exponentials, without overflow.

A term that grows like an exponential is also kept as `mantissa * exp(exponent)`. Exponents add in
products, and a sum takes out the greatest of its terms'. Where a logarithm or a quotient meets such
terms, their exponents are used, and mostly cancel: softmax becomes `exp(x - M) / Σ exp(x - M)`.
Everything else stays as it was written.

The greatest is taken over the terms that count: those that no branch and no weight makes 0.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from fractions import Fraction

from symcat.compiler.passes.expansion import hoisted
from symcat.compiler.passes.places import Place, rewritten_at_places
from symcat.compiler.passes.scaled import (
    EXPONENTIALS,
    Linear,
    Scaled,
    combined,
    exponential,
    linear,
)
from symcat.compiler.passes.support import Guards, Supports, in_all, joined
from symcat.compiler.patterns import as_power, is_divisor
from symcat.ir.deltas import Range, nest, summed_over
from symcat.ir.facts import Facts
from symcat.ir.guards import under
from symcat.ir.index import Index, Shape, at_axes
from symcat.ir.primitives import exp, log
from symcat.ir.program import Equation, Program, Scan, Step
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Apply,
    Compare,
    Entry,
    Monoid,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Term,
    add,
    apply,
    entry,
    is_sum,
    mul,
    number,
    reduced,
    select,
    substitute,
    subterms,
)
from symcat.ir.variables import Constant, Label, Var

Visited = tuple[Term, Scaled | None]  # a term that does not overflow, and its scaled form

_LOWEST = number(-(2**1024))  # compiled, it is −∞
_FLOOR = number(-(2**120))  # the exponent of an absent term; float32 holds its small multiples
_LONGEST = 12  # an exponent with more terms is given up, so that none grows with a network's depth


def stabilised(program: Program) -> Program:
    """An equal program."""
    nodes = list(subterms(*program.definitions.values()))
    functions = {node.function for node in nodes if isinstance(node, Apply)}
    has_division = any(map(is_divisor, nodes))
    if not (functions & EXPONENTIALS and (has_division or functions & {"log", "logistic"})):
        return program
    # Which factors are masks is known only once their sum has been divided by.
    steps = tuple((rules := _LogSumExp(frozenset())).steps(program.steps, 0))
    if rules.masks:
        steps = tuple((rules := _LogSumExp(rules.masks)).steps(program.steps, 0))
    program = replace(program, steps=steps).giving(program.outputs)
    return rewritten_at_places(program, lambda x: bool(rules.scores(x)), rules.with_stored_scores)


class _LogSumExp:
    def __init__(self, masks: Set[Var]) -> None:
        self.masks = set(masks)  # the weights of denominators and of logarithms' arguments
        self._supports = Supports(masks)
        self._scaled: dict[Var, Scaled] = {}
        self._logistics: dict[Var, Term] = {}
        self._defined: dict[tuple[Shape, Term], Var] = {}
        self._maxima: set[Var] = set()
        self._new: list[Equation] = []
        self._shape: Shape = ()  # of the equation being rewritten
        self._times = 0  # how many of its leading axes a scan needs

    def steps(self, steps: Iterable[Step], times: int) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Scan):
                outside, self._defined = self._defined, {}
                yield replace(step, body=tuple(self.steps(step.body, step.axis + 1)))
                self._defined |= outside
                continue
            self._new, self._shape, self._times = [], step.var.shape, times
            body, scaled = self._forms(step.body, ())
            self._supports.define(step.var, step.body)
            if isinstance(body, Apply) and body.function == "logistic":
                self._logistics[step.var] = body
            if scaled and isinstance(scaled.mantissa, Number):
                self._scaled[step.var] = scaled
            elif scaled:
                scaled = replace(scaled, mantissa=self._named(scaled.whole, step.var))
                # Maxima are finite everywhere, so the mantissa's zeros can stand for the guards.
                if self._are_in_range(scaled.exponent) and all(
                    map(self._is_maximum, scaled.exponent)
                ):
                    scaled = replace(scaled, guards=(), support=scaled.branches)
                self._scaled[step.var] = scaled
            yield from (*self._new, Equation(step.var, body))

    def _named(self, term: Term, like: Var | None = None) -> Term:
        """An entry of a new array that holds the term, with only the axes that the term uses."""
        if not term.children:
            return term
        letters, shape, body = hoisted(term, at_axes(self._shape), self._times)
        if (shape, body) not in self._defined:
            label: Label = "adjoint" if like and like.label == "adjoint" else "value"
            self._defined[shape, body] = Var(like.name if like else "M", shape, label=label)
            self._new.append(Equation(self._defined[shape, body], body))
        return entry(self._defined[shape, body], *map(Index.of, letters))

    def _are_in_range(self, terms: Iterable[Term]) -> bool:
        """Whether these are entries that the equation may read outside any guard or sum."""
        facts = Facts().over(self._shape)
        return all(
            isinstance(t, Entry) and all(map(facts.within, t.indices, t.var.shape)) for t in terms
        )

    def _is_maximum(self, term: Term) -> bool:
        return bool(term.reads) and self._maxima.issuperset(term.reads)

    def scores(self, term: Term) -> list[Term]:
        """The summands from which an exponent takes a maximum, if computing them rounds."""
        match term:
            case Apply("exp", (Add((*_, last) as terms),)) if self._is_maximum(last):
                scores = [summand for summand in terms if not self._is_maximum(summand)]
                return scores if len(scores) > 1 or any(map(_rounds, scores)) else []
        return []

    def with_stored_scores(self, term: Term, place: Place) -> Term:
        """The exponential, reading its scores from an array, so that each is rounded only once.

        Beside −1e9, one rounding more or less than in the maximum would be a factor e³².
        """
        scores = self.scores(term)
        if (part := place.guarded(add(*scores))) is None:
            return term
        return exp(add(place.named(part), *term.children[0].children[len(scores) :]))

    def _written(self, form: Linear) -> Term:
        """With the maxima last."""
        return add(*(term * form[term] for term in sorted(form, key=self._is_maximum)))

    def _over(self, scaled: Scaled, shift: Linear) -> Term:
        """The value, divided by `exp(shift)`."""
        if not (rest := combined([(1, scaled.exponent), (-1, shift)])):
            return scaled.whole
        return under(scaled.branches, scaled.mantissa * exp(self._written(rest)))

    def _visit(self, term: Term, above: Guards | None = None) -> Visited:
        """As `_forms`, for a term that is neither a denominator nor a logarithm's argument."""
        plain, scaled = self._forms(term, above)
        return plain, None if scaled and scaled.is_mixed else scaled

    def _forms(self, term: Term, above: Guards | None = None) -> Visited:
        """An equal term that does not overflow, and its scaled form if it has one.

        `above` lists the branches around the term, or is None if anything else encloses it.
        """
        if isinstance(term, Entry):
            scaled = self._scaled.get(term.var)
            return term, scaled and scaled.at(term.indices)
        if is_sum(term):
            return self._sum(term, above)
        if isinstance(term, Reduce):
            return term, None
        if isinstance(term, Select):
            return self._choice(term, above)
        takes_mixed = is_divisor(term) or (isinstance(term, Apply) and term.function == "log")
        parts = [(self._forms if takes_mixed else self._visit)(x) for x in term.children]
        safe = dict(zip(term.children, (plain for plain, _ in parts), strict=True))
        term = term.map(safe.__getitem__) if any(k is not v for k, v in safe.items()) else term
        first = parts[0][1] if parts else None
        match term:
            case Apply("log") if first:
                self.masks |= first.weights
                rest = ZERO if first.whole is ONE else log(first.whole)
                # Negating keeps the exponent's terms together, so that they cancel first.
                return rest - self._written(combined([(-1, first.exponent)])), None
            case Power(_, p) if first and p:
                exponent = combined([(p, first.exponent)])
                if p < 0:  # where a guard fails, this is undefined
                    self.masks |= first.weights
                    return term, Scaled(first.whole**p, exponent, p * first.degree)
                power = replace(first, mantissa=first.mantissa**p, degree=p * first.degree)
                return term, replace(power, exponent=exponent)
            case Compare(relation, lhs, rhs) if ZERO in (lhs, rhs):
                return Compare(relation, *(x.whole if x else plain for plain, x in parts)), None
            case Mul():
                return self._product(term, parts)
            case Add() | Apply("max"):
                return term, self._total(term, parts)
            case Apply() if not _is_constant(term):
                return term, exponential(term)
        return term, None

    def _choice(self, term: Select, above: Guards | None) -> Visited:
        condition = self._visit(term.condition)[0]
        branches = [((condition, truth),) for truth in (True, False)]
        (then, yes), (otherwise, no) = parts = [
            self._visit(side, None if above is None else (*above, *branch))
            for side, branch in zip((term.then, term.otherwise), branches, strict=True)
        ]
        plain = select(condition, then, otherwise)
        if ZERO in (then, otherwise):
            return plain, (yes and yes.guarded(branches[0])) or (no and no.guarded(branches[1]))
        if not (yes or no) or not all(scaled or _is_constant(x) for x, scaled in parts):
            return plain, None
        yes, no = (scaled or Scaled(x, {}, Fraction(0)) for x, scaled in parts)
        exponent = yes.exponent
        if exponent != no.exponent:
            if yes.branches or no.branches:
                return plain, None
            exponent = linear(select(condition, *(self._written(x.exponent) for x in (yes, no))))
        mantissa, degree = select(condition, yes.whole, no.whole), yes.degree or no.degree
        return plain, Scaled(mantissa, exponent, degree, weights=yes.weights | no.weights)

    def _sum(self, term: Reduce, above: Guards | None) -> Visited:
        ranges, tests, body = nest(term)
        guards = tuple((test, True) for test in tests)
        body, scaled = self._visit(body)
        plain = summed_over(ranges, under(guards, body))
        if not (scaled and scaled.degree) or above is None:
            return plain, None
        scaled = scaled.guarded(guards)
        fixed = [t for t in scaled.exponent if all(k not in t.letters for k, _ in ranges)]
        shift = {t: scaled.exponent[t] for t in fixed if self._are_in_range([t])}
        if varying := combined([(1, scaled.exponent), (-1, shift)]):
            top = self._greatest(above, ranges, scaled.branches, self._written(varying))
            shift = combined([(1, shift), (1, linear(top))])
        mantissa = summed_over(ranges, self._over(scaled, shift))
        support = tuple(x for x in scaled.branches if x[0].letters.isdisjoint(dict(ranges)))
        return plain, Scaled(mantissa, shift, scaled.degree, (), support, scaled.weights)

    def _greatest(
        self, above: Guards, ranges: Sequence[Range], branches: Guards, term: Term
    ) -> Term:
        """A maximum that is finite, though every term may be absent or −∞."""
        term = under(branches, term, _LOWEST)
        for letter, size in reversed(ranges):
            term = reduced(Monoid.MAX, letter, size, term) if letter in term.letters else term
        if term.children:
            term = self._named(under(above, term))
            term = self._named(select(Compare(">", term, _LOWEST), term, _FLOOR))
            self._maxima.update(term.reads)
        return term

    def _product(self, term: Term, parts: Sequence[Visited]) -> Visited:
        if any(scaled and scaled.degree > 0 for _, scaled in parts):
            parts = [(plain, scaled or self._logistic(plain)) for plain, scaled in parts]
        factors = [scaled for _, scaled in parts if scaled]
        if not factors:
            return term, None
        exponent = combined((1, factor.exponent) for factor in factors)
        others = [plain for plain, scaled in parts if not scaled]
        zeros = self._zeros(mul(*others), exponent)
        product = Scaled(
            mul(*(scaled.mantissa if scaled else plain for plain, scaled in parts)),
            exponent,
            sum((factor.degree for factor in factors), Fraction(0)),
            joined(factor.guards for factor in factors),
            joined([*(factor.support for factor in factors), zeros]),
            frozenset(mul(*others).reads).union(*(factor.weights for factor in factors)),
        )
        is_quotient = not exponent or any(factor.degree < 0 for factor in factors)
        safe = self._over(product, {}) if zeros or (is_quotient and len(factors) > 1) else term
        return safe, product if 0 < len(exponent) <= _LONGEST else None

    def _zeros(self, weight: Term, exponent: Linear) -> Guards:
        """Where a weight is not 0, if a mask or the exponent's own indices decide that."""
        letters = add(*exponent).letters
        return tuple(
            (condition, truth)
            for condition, truth in self._supports.of(weight)
            if self.masks.issuperset(condition.reads)
            and (condition.reads or condition.letters <= letters)
        )

    def _logistic(self, term: Term) -> Scaled | None:
        """A power of `1 / (1 + exp(-x))`, which needs scaling only beside an exponential."""
        base, p = as_power(term)
        if isinstance(base, Entry) and base.var in self._logistics:
            base = substitute(self._logistics[base.var], at_axes(base.indices))
        match base:
            case Apply("logistic", (x,)):
                mantissa = apply("logistic", apply("abs", x)) ** p
                return Scaled(mantissa, {apply("max", ZERO, -x): -p}, -p)
        return None

    def _total(self, term: Term, parts: Sequence[Visited]) -> Scaled | None:
        """A sum or a maximum of exponentials. A summand that is none has the exponent 0."""
        degrees = [scaled.degree for _, scaled in parts if scaled]
        if not (degrees and all(degrees)) or len(parts) > 4 * _LONGEST:
            return None
        is_mixed = not all(scaled or _is_constant(x) for x, scaled in parts)
        if is_mixed and min(degrees) < 0:
            return None
        terms = [
            scaled or Scaled(x, {}, Fraction(0), (), self._zeros(x, {}), frozenset(x.reads))
            for x, scaled in parts
        ]
        shift = {
            t: c
            for t, c in terms[0].exponent.items()
            if all(other.exponent.get(t) == c and not other.guards for other in terms)
        }
        rests = [self._written(combined([(1, t.exponent), (-1, shift)])) for t in terms]
        if any(rest is not ZERO for rest in rests):
            exponents = (under(t.branches, x, _FLOOR) for t, x in zip(terms, rests, strict=True))
            candidates = list(dict.fromkeys(exponents))
            while len(candidates) > 1:
                candidates = [*candidates[2:], apply("max", *candidates[:2])]
            shift = combined([(1, shift), (1, linear(candidates[0]))])
        mantissas = [self._over(t, shift) for t in terms]
        return Scaled(
            add(*mantissas) if isinstance(term, Add) else apply("max", *mantissas),
            shift,
            max(degrees, key=abs),
            support=in_all([t.branches for t in terms]),
            weights=frozenset[Var]().union(*(t.weights for t in terms)),
            is_mixed=is_mixed,
        )


def _rounds(term: Term) -> bool:
    """Whether a back end may fuse a product with the sum around it, to a different result."""
    match term:
        case Mul((Number(value), Entry())):
            return (value.numerator * value.denominator).bit_count() > 1
    return isinstance(term, Mul)


def _is_constant(term: Term) -> bool:
    return not term.letters and all(isinstance(var, Constant) for var in term.reads)
