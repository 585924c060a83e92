"""School algebra: collect like terms, cancel, and pull out common factors.

A result equals the term wherever that is defined. It may be defined in more places, as x/x is.

>>> from symcat.ir.terms import Var, entry
>>> x, y = entry(Var("x")), entry(Var("y"))
>>> simplified(x * y + x * x * y / x) is 2 * x * y
True
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from symcat.ir import sharing
from symcat.ir.deltas import solutions
from symcat.ir.index import Index, Letter, Pick, at_axes
from symcat.ir.terms import (
    ONE,
    UNITS,
    ZERO,
    Add,
    Apply,
    BatchMean,
    Compare,
    Draw,
    Entry,
    Given,
    Kink,
    Mul,
    Number,
    OnTerm,
    Power,
    Reduce,
    Select,
    Term,
    Test,
    add,
    count,
    is_sum,
    mul,
    nonnegative,
    number,
    power,
    rewrite,
    select,
    substitute,
    subterms,
    summed,
)
from symcat.ir.variables import Constant, Var

HEAVIEST = 400  # the weight beyond which a term is left as it is
_NEGATED = {">": ">=", ">=": ">", "==": "!=", "!=": "=="}
_MOST = 12  # summands that are searched for common factors, or made by expanding a product
ordered = functools.lru_cache(4096)(sharing.ordered)  # asked of the same factors again and again


class Monomial(NamedTuple):
    """A number times powers of terms that are no products."""

    coefficient: Fraction
    powers: dict[Term, Fraction]

    @staticmethod
    def of(term: Term) -> "Monomial":
        coefficient, powers, first = Fraction(1), dict[Term, Fraction](), dict[Term, Term]()
        pending = [(term, Fraction(1))]
        while pending:
            base, exponent = pending.pop()
            match base if exponent.denominator == 1 else None:
                case Number() if isinstance(value := power(base, exponent), Number):
                    coefficient *= value.value
                case Mul(factors):
                    pending += ((factor, exponent) for factor in reversed(factors))
                case Power(inner, own):
                    pending.append((inner, own * exponent))
                case _:
                    base = first.setdefault(ordered(base), base)
                    powers[base] = powers.get(base, 0) + exponent
        return Monomial(coefficient, {base: n for base, n in powers.items() if n})

    @property
    def term(self) -> Term:
        factors = (power(base, exponent) for base, exponent in self.powers.items())
        return mul(number(self.coefficient), *factors) if self.coefficient else ZERO


def factors(term: Term) -> Sequence[Term]:
    return term.factors if isinstance(term, Mul) else [term] * (term is not ONE)


def summands(term: Term) -> Sequence[Term]:
    return term.terms if isinstance(term, Add) else [term] * (term is not ZERO)


def hoisted(term: Term) -> Term:
    """A sum over a range, with the factors that do not vary before it."""
    if not is_sum(term):
        return term
    varying = [factor for factor in factors(term.body) if term.letter in factor.letters]
    fixed = [factor for factor in factors(term.body) if term.letter not in factor.letters]
    rest = summed(term.letter, term.size, mul(*varying)) if varying else count(term.size)
    return mul(*fixed, rest)


def lifted(term: Term) -> Term:
    """A sum, with a factor's guard [i = j] around the whole summand, where it picks one term."""
    if is_sum(term):
        for k, factor in enumerate(own := factors(term.body)):
            match factor:
                case Select(Test("==") as test, then, otherwise) if otherwise is ZERO:
                    if term.letter in test.letters:
                        product = mul(*own[:k], then, *own[k + 1 :])
                        return summed(term.letter, term.size, select(test, product))
    return term


def within(term: Term, letter: Letter) -> Term:
    """A product where those of its guards hold that do not depend on a letter."""
    if isinstance(term, Select) and term.otherwise is ZERO:
        inside = within(term.then, letter)
        return select(term.condition, inside) if letter in term.condition.letters else inside
    return mul(*(within(x, letter) for x in term.factors)) if isinstance(term, Mul) else term


def settled(term: Term) -> Term:
    """A branch, within which its own condition is not asked again."""
    if not (isinstance(term, Select) and any(x is term.condition for x in subterms(term.then))):
        return term

    def rule(node: Term) -> Term:
        return node.then if isinstance(node, Select) and node.condition is term.condition else node

    return Select(term.condition, rewrite(term.then, rule), term.otherwise)


def simplified(term: Term, known: OnTerm = lambda term: term) -> Term:
    """`known` gives the value of a sum over a range, where the caller knows more than algebra."""

    def rule(node: Term) -> Term:
        match node:
            case Mul() | Power():
                return _cancelled(Monomial.of(node))
            case Add(terms):
                return _factored(_joined(_signed(collected(terms))))
            case Reduce(_, letter, size, Select(test, then, otherwise)) if (
                is_sum(node) and otherwise is ZERO and letter not in test.letters
            ):
                return select(test, rule(summed(letter, size, then)))
            case Reduce():
                return Monomial.of(mul(*map(known, factors(hoisted(node))))).term
            case Select(_, then, otherwise) if then is otherwise:
                return then
            case Select(condition, then, otherwise) if otherwise is ZERO and then is not ONE:
                fixed = [x for x in factors(then) if not x.reads and is_fixed(x)]
                rest = mul(*(x for x in factors(then) if x not in fixed))
                return mul(*fixed, _nested(condition, rest))
        return node

    if term.weight > HEAVIEST:
        return term
    result = rewrite(term, rule)
    return result if result is term else rewrite(result, rule)


def expanded(term: Term, known: OnTerm = lambda term: term) -> Term:
    """With products multiplied out and like terms collected, so that more of them cancel."""

    def rule(node: Term) -> Term:
        match node:
            case Mul(own) if math.prod(len(summands(factor)) for factor in own) <= _MOST:
                products = itertools.product(*map(summands, own))
                return add(*collected(_guarded(mul(*product)) for product in products))
            case Add(terms):
                return add(*collected(terms))
            case Reduce(_, letter, size, body) if is_sum(node):
                sums = (hoisted(summed(letter, size, summand)) for summand in summands(body))
                return add(*collected(mul(*map(known, factors(x))) for x in sums))
        return node

    return term if term.weight > HEAVIEST else rewrite(term, rule)


def _guarded(product: Term) -> Term:
    """A product, within the guard of one factor. Under [i = j], the others can read j for i."""
    for k, factor in enumerate(own := factors(product)):
        if isinstance(factor, Select) and factor.otherwise is ZERO:
            test, inside = factor.condition, mul(*own[:k], factor.then, *own[k + 1 :])
            running = (letter for letter in sorted(test.letters) if letter.kind != "given")
            for _, letter, value in itertools.islice(solutions([test], running), 1):
                inside = substitute(inside, {letter: value})
            coefficient, powers = Monomial.of(inside)
            return number(coefficient) * Select(test, Monomial(Fraction(1), powers).term, ZERO)
    return product


def _nested(condition: Term, body: Term) -> Term:
    """Of two guards, that on a whole row goes outside, from where it can leave a sum."""
    match body:
        case Select(Compare(">", a, b), _, otherwise) if condition is Compare(">=", a, b):
            return body if otherwise is ZERO else select(condition, body)
        case Select(Compare(_, Entry() as flag, Number()) as inner, then, otherwise):
            is_plain = all(index.letter or not index.terms for index in flag.indices)
            is_wider = inner.letters < condition.letters and isinstance(condition, Compare)
            if is_plain and is_wider and otherwise is ZERO:
                return select(inner, select(condition, then))
    return select(condition, body)


def is_fixed(term: Term) -> bool:
    """Whether it has one value throughout: it depends on nothing but sizes and constants."""
    is_running = any(letter.kind != "given" for letter in term.letters)
    if is_running or not all(isinstance(var, Constant) for var in term.reads):
        return False
    return not any(isinstance(node, Draw) for node in subterms(term))


def _cancelled(monomial: Monomial) -> Term:
    """A product, with a factor moved into a bracket that divides by it, and σ(x) e⁻ˣ as σ(−x)."""
    product = monomial.term
    for (a, m), (b, n) in itertools.permutations(list(monomial.powers.items())[:_MOST], 2):
        match a, b:
            case _, Add(terms) if n == 1 and len(terms) <= _MOST:
                if not any(Monomial.of(x).powers.get(a, 0) * m < 0 for x in terms):
                    continue
                both = add(*(Monomial.of(x * a**m).term for x in terms))
            case Apply("logistic", (x,)), Apply("exp", (y,)) if m == n == 1:
                if collected([x, y]):
                    continue
                both = Apply("logistic", (y,))
            case _:
                continue
        if (shorter := Monomial.of(product / a**m / b * both).term).weight < product.weight:
            return shorter
    return product


def collected(terms: Iterable[Term]) -> list[Term]:
    alike: dict[frozenset[tuple[Term, Fraction]], Monomial] = {}
    for own in map(Monomial.of, terms):
        key = frozenset((ordered(base), exponent) for base, exponent in own.powers.items())
        first = alike.get(key, own._replace(coefficient=Fraction()))
        alike[key] = first._replace(coefficient=first.coefficient + own.coefficient)
    return [monomial.term for monomial in alike.values() if monomial.coefficient]


def _sign(x: Term) -> Term:
    return Select(Compare(">", x, ZERO), ONE, -select(Compare(">", ZERO, x), ONE))


def sign_of(term: Term) -> Term | None:
    """The x of which a term is the sign."""
    match term:
        case Select(Compare(">", x, _), _, Select() | Mul() as rest):
            is_sign = term.map(lambda y: simplified(y) if y is rest else y) is _sign(x)
            return x if is_sign else None
    return None


def _signed(terms: list[Term]) -> list[Term]:
    """g [x > 0] − g [x < 0], which is the slope of |x|, as g sign(x)."""
    for a, b in itertools.permutations(terms[:_MOST], 2):
        *scale, last = factors(a) or [a]
        match last:
            case Select(Compare(">", x, zero), g, other) if zero is other is ZERO:
                if not collected([b, mul(*scale, select(Compare(">", ZERO, x), g))]):
                    both = mul(*scale, *factors(g), _sign(x))
                    return _signed([both if y is a else y for y in terms if y is not b])
    return terms


def _joined(terms: list[Term]) -> list[Term]:
    """Sums over one range become one if they share a factor: S x + Sᵀ x is (S + Sᵀ) x."""
    for (j, a), (k, b) in itertools.combinations(enumerate(terms[:_MOST]), 2):
        match a, b:
            case Reduce(size=size), Reduce() if is_sum(a) and is_sum(b) and size == b.size:
                letter, body = a.opened()
                other = substitute(b.body, {b.letter: Index.of(letter)})
                shared = Monomial.of(body).powers.keys() & Monomial.of(other).powers.keys()
                if shared:
                    both = hoisted(summed(letter, size, _factored(collected([body, other]))))
                    return _joined([*terms[:j], both, *terms[j + 1 : k], *terms[k + 1 :]])
    return terms


def _factored(terms: Sequence[Term]) -> Term:
    """A sum, with what most of its summands share pulled out of those."""
    if not 2 <= len(terms) <= _MOST:
        return add(*terms)
    own = [*map(Monomial.of, terms)]
    groups = (
        [k for k, other in enumerate(own) if other.powers.get(base, 0) * exponent > 0]
        for monomial in own
        for base, exponent in monomial.powers.items()
    )
    members = max(groups, key=len, default=[])
    members = members if len(members) > 1 else list(range(len(terms)))
    common = _common([own[k] for k in members])
    if common is ONE:
        return add(*terms)
    inside = _factored([Monomial.of(terms[k] / common).term for k in members])
    rest = [term for k, term in enumerate(terms) if k not in members]
    rest.insert(members[0], Monomial.of(common * inside).term)
    return _factored(rest)


def _common(monomials: Sequence[Monomial]) -> Term:
    """Their greatest common factor. A number counts only if all have the same, but for its sign."""
    powers = {}
    for base, exponent in monomials[0].powers.items():
        exponents = [monomial.powers.get(base, Fraction()) for monomial in monomials]
        if all(other * exponent > 0 for other in exponents):
            powers[base] = min(exponents, key=abs)
    sizes = {abs(monomial.coefficient) for monomial in monomials}
    sign = -1 if all(monomial.coefficient < 0 for monomial in monomials) else 1
    return Monomial(sign * (sizes.pop() if len(sizes) == 1 else Fraction(1)), powers).term


def negated(condition: Term) -> Term | None:
    match condition:
        case Compare(relation, lhs, rhs):
            sides = (lhs, rhs) if relation in ("==", "!=") else (rhs, lhs)
            return Compare(_NEGATED[relation], *sides)  # type: ignore[arg-type]
        case Test(">=", index):
            return nonnegative(-index - 1)
    return None


def picked(index: Index) -> Term | None:
    """The entry of an array of integers that an index is."""
    match index.terms:
        case [([Pick() as pick], 1)]:
            return Entry(pick.var, pick.at)
    return None


def guards(term: Term) -> tuple[list[Term], Term]:
    """The conditions on indices outside which a term is 0, and the term within them."""
    tests: list[Term] = []
    while isinstance(term, Select) and isinstance(term.condition, Test) and term.otherwise is ZERO:
        tests.append(term.condition)
        term = term.then
    return tests, term


def plain(var: Var, body: Term) -> Term:
    """Without axes of length 1 or marks that change no value, and with a branch of 0 last."""

    def rule(node: Term) -> Term:
        match node:
            case Given(_, inner) | BatchMean(inner) | Kink(body=inner):
                return inner
            case Reduce(monoid, letter, size, inner) if size == Index.of(1) and monoid in UNITS:
                return substitute(inner, {letter: Index()})
            case Test(relation, index) if picked(index - index.constant):
                return Compare(relation, count(index - index.constant), number(-index.constant))
            case Mul(own) if ZERO in own:
                return ZERO
            case Select(_, then, otherwise) if then is otherwise:
                return then
            case Select(test, then, otherwise) if then is ZERO and (opposite := negated(test)):
                return select(opposite, otherwise)
        return hoisted(node)

    units = {letter: Index() for letter, size in at_axes(var.shape).items() if size == Index.of(1)}
    return rewrite(substitute(body, units), rule)
