"""The log-sum-exp trick: quotients and logarithms of exponentials, without overflow.

A term that grows like an exponential is also kept as `mantissa * exp(exponent)`. Exponents add in
products, and a sum takes out the greatest of its terms'. Where a logarithm or a quotient meets such
terms, their exponents are used, and mostly cancel: softmax becomes `exp(x - M) / Σ exp(x - M)`.
Everything else stays as it was written.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from symcat.compiler.passes.expansion import hoisted
from symcat.ir.deltas import Range, guarded, nest, summed_over
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Shape, at_axes
from symcat.ir.primitives import exp, log
from symcat.ir.program import Equation, Program, Scan, Step
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Apply,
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

Linear = dict[Term, Fraction]

_FLOOR = number(-(2**120))  # the exponent of an absent term; float32 holds it
_LONGEST = 12  # an exponent with more terms is given up, so that none grows with a network's depth


@dataclass(frozen=True)
class _Scaled:
    """`mantissa * exp(exponent)` where the guards hold, and 0 elsewhere.

    `degree` counts the exponentials in the numerator less those in the denominator.
    """

    mantissa: Term
    exponent: Linear
    degree: Fraction
    guards: tuple[Term, ...] = ()

    def over(self, shift: Linear) -> Term:
        """The value, divided by `exp(shift)`."""
        rest = _combined([(1, self.exponent), (-1, shift)])
        return guarded(self.guards, self.mantissa * exp(_written(rest)) if rest else self.mantissa)

    def at(self, indices: Sequence[Index]) -> "_Scaled":
        place = at_axes(indices)
        exponent = _combined(
            (c, {substitute(t, place): Fraction(1)}) for t, c in self.exponent.items()
        )
        guards = tuple(substitute(guard, place) for guard in self.guards)
        return _Scaled(substitute(self.mantissa, place), exponent, self.degree, guards)


Visited = tuple[Term, _Scaled | None]


def stabilised(program: Program) -> Program:
    """An equal program. It gains equations that the outputs may not need."""
    nodes = list(subterms(*program.definitions.values()))
    functions = {node.function for node in nodes if isinstance(node, Apply)}
    has_division = any(isinstance(node, Power) and node.exponent < 0 for node in nodes)
    if "exp" not in functions or not (has_division or "log" in functions):
        return program
    return replace(program, steps=tuple(_LogSumExp().steps(program.steps, 0)))


class _LogSumExp:
    def __init__(self) -> None:
        self._scaled: dict[Var, _Scaled] = {}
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
            body, scaled = self._visit(step.body, ())
            if scaled:
                mantissa = self._named(guarded(scaled.guards, scaled.mantissa), step.var)
                # Maxima are finite everywhere, so the mantissa's zeros can stand for the guards.
                is_finite = all(self._maxima.issuperset(t.reads) for t in scaled.exponent)
                guards = () if is_finite and self._are_in_range(scaled.exponent) else scaled.guards
                self._scaled[step.var] = replace(scaled, mantissa=mantissa, guards=guards)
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

    def _visit(self, term: Term, above: tuple[Term, ...] | None = None) -> Visited:
        """An equal term that does not overflow, and its scaled form if it has one.

        `above` lists the guards around the term, or is None if anything but guards encloses it.
        """
        if isinstance(term, Entry):
            scaled = self._scaled.get(term.var)
            return term, scaled and scaled.at(term.indices)
        if is_sum(term):
            return self._sum(term, above)
        if isinstance(term, Reduce):
            return term, None
        if isinstance(term, Select):
            inner = None if above is None else (*above, term.condition)
            then, scaled = self._visit(term.then, inner)
            safe_choice = select(term.condition, then, self._visit(term.otherwise)[0])
            if scaled and term.otherwise is ZERO:
                return safe_choice, replace(scaled, guards=(term.condition, *scaled.guards))
            return safe_choice, None
        parts = [self._visit(child) for child in term.children]
        safe = dict(zip(term.children, (plain for plain, _ in parts), strict=True))
        term = term.map(safe.__getitem__) if any(k is not v for k, v in safe.items()) else term
        first = parts[0][1] if parts else None
        match term:
            case Apply("exp", (x,)) if not _is_constant(x):
                return term, _Scaled(ONE, _linear(x), Fraction(1))
            case Apply("log") if first and not first.guards:
                rest = ZERO if first.mantissa is ONE else log(first.mantissa)
                # Negating keeps the exponent's terms together, so that they cancel first.
                return rest - _written(_combined([(-1, first.exponent)])), None
            case Power(_, p) if first and not first.guards:
                exponent = _combined([(p, first.exponent)])
                return term, _Scaled(first.mantissa**p, exponent, p * first.degree)
            case Mul():
                return _product(term, parts)
            case Add():
                return term, _total(parts)
        return term, None

    def _sum(self, term: Reduce, above: tuple[Term, ...] | None) -> Visited:
        ranges, tests, body = nest(term)
        body, scaled = self._visit(body)
        plain = summed_over(ranges, guarded(tests, body))
        if not (scaled and scaled.degree) or above is None:
            return plain, None
        scaled = replace(scaled, guards=(*tests, *scaled.guards))
        fixed = [t for t in scaled.exponent if all(k not in t.letters for k, _ in ranges)]
        shift = {t: scaled.exponent[t] for t in fixed if self._are_in_range([t])}
        if varying := _combined([(1, scaled.exponent), (-1, shift)]):
            greatest = _greatest(ranges, scaled.guards, _written(varying))
            if (name := self._named(guarded(above, greatest))) is not greatest:
                self._maxima.update(name.reads)
            shift = _combined([(1, shift), (1, {name: Fraction(1)})])
        return plain, _Scaled(summed_over(ranges, scaled.over(shift)), shift, scaled.degree)


def _product(term: Term, parts: Sequence[Visited]) -> Visited:
    factors = [scaled for _, scaled in parts if scaled]
    if not factors:
        return term, None
    product = _Scaled(
        mul(*(scaled.mantissa if scaled else plain for plain, scaled in parts)),
        _combined((1, factor.exponent) for factor in factors),
        sum((factor.degree for factor in factors), Fraction(0)),
        tuple(dict.fromkeys(guard for factor in factors for guard in factor.guards)),
    )
    is_quotient = not product.exponent or any(factor.degree < 0 for factor in factors)
    safe = product.over({}) if is_quotient and len(factors) > 1 else term
    return safe, product if 0 < len(product.exponent) <= _LONGEST else None


def _total(parts: Sequence[Visited]) -> _Scaled | None:
    """The scaled form of a sum of exponentials and constants; None if a summand is neither."""
    if not all(scaled.degree if scaled else _is_constant(plain) for plain, scaled in parts):
        return None
    terms = [scaled or _Scaled(plain, {}, Fraction(0)) for plain, scaled in parts]
    if not any(term.degree for term in terms) or len(terms) > 4 * _LONGEST:
        return None
    shift = {
        t: c
        for t, c in terms[0].exponent.items()
        if all(other.exponent.get(t) == c and not other.guards for other in terms)
    }
    rests = [_written(_combined([(1, term.exponent), (-1, shift)])) for term in terms]
    exponents = (_greatest((), t.guards, x) for t, x in zip(terms, rests, strict=True))
    candidates = list(dict.fromkeys(exponents))
    while len(candidates) > 1:
        candidates = [*candidates[2:], apply("max", *candidates[:2])]
    shift = _combined([(1, shift), (1, _linear(candidates[0]))])
    degree = max((term.degree for term in terms), key=abs)
    return _Scaled(add(*(term.over(shift) for term in terms)), shift, degree)


def _greatest(ranges: Sequence[Range], guards: Sequence[Term], term: Term) -> Term:
    for guard in reversed(guards):
        term = select(guard, term, _FLOOR)
    for letter, size in reversed(ranges):
        term = reduced(Monoid.MAX, letter, size, term) if letter in term.letters else term
    return term


def _is_constant(term: Term) -> bool:
    return not term.letters and all(isinstance(var, Constant) for var in term.reads)


def _linear(term: Term) -> Linear:
    match term:
        case Add(terms):
            return _combined((1, _linear(summand)) for summand in terms)
        case Mul((Number(value), *rest)):
            return _combined([(value, _linear(mul(*rest)))])
    return {} if term is ZERO else {term: Fraction(1)}


def _combined(multiples: Iterable[tuple[Fraction | int, Linear]]) -> Linear:
    total: Linear = {}
    for scale, form in multiples:
        for term, c in form.items():
            total[term] = total.get(term, 0) + scale * c
    return {term: c for term, c in total.items() if c}


def _written(form: Linear) -> Term:
    return add(*(term * c for term, c in form.items()))
