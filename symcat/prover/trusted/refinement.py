"""That a rewritten program refines the original: it has each value that the original has.

An array of the original gets an `image` in the rewriting once that is shown to have the same entry
wherever the array has one. The image may lack leading axes, on which the array then does not
depend. Equations are compared with images in place of the arrays that they read.

The arrays of a recurrence may assume each other's images. An entry that has a value is computed
from finitely many others, so that is an induction on the length of its computation.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from symcat.errors import SymcatError
from symcat.ir import terms as t
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Pick, Shape, at_axes, axes, axis
from symcat.ir.program import Equation, Program
from symcat.ir.terms import Monoid, Term
from symcat.ir.variables import Var
from symcat.prover.trusted.definedness import Definedness
from symcat.prover.trusted.listings import Malformed, plain
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Ring, Undefined
from symcat.prover.trusted.reciprocals import Reciprocals


class Plan(NamedTuple):
    """The names whose definitions a check opens. Normal forms still take the `sealed` as atoms.

    With `termwise`, sums and products over one range are compared term by term. With
    `hides_division`, reciprocals are atoms until they have left the sums.
    """

    opened: Set[Var] = frozenset()
    sealed: Set[Var] = frozenset()
    termwise: bool = False
    hides_division: bool = False


# It is given an array, the names that its check reads, and that check, to try with any plans.
Search = Callable[[Var, Sequence[Var], Callable[[Plan], None]], None]


@dataclass
class Gap(Exception):
    """A check failed, on values or else on where there are any. The `variables` were left over."""

    variables: Set[Var] = frozenset()
    is_value: bool = True


class Refinement:
    """Both programs come from a `listings.StageReader`. `before` gains a copy of each output."""

    def __init__(self, before: Program, after: Program, budget: Budget) -> None:
        for ours, theirs in ((before.inputs, after.inputs), (before.outputs, after.outputs)):
            if [x.shape for x in ours] != [x.shape for x in theirs]:
                raise Malformed("the shapes of its inputs or outputs have changed")
        if [x.below for x in before.inputs] != [x.below for x in after.inputs]:
            raise Malformed("the ranges of its inputs have changed")
        ends = [Equation(Var(x.name, x.shape), t.own_entry(x)) for x in before.outputs]
        self.before = Program(before.inputs, (*before.steps, *ends), tuple(x.var for x in ends))
        self.after, self.budget = after, budget
        self._images = dict(zip(before.inputs, after.inputs, strict=True))
        self._private: dict[Var, Var] = {}  # a name for each array that has no image
        self._owners: dict[Var, Var] = {}  # the inverse of that
        self._solved: dict[Var, Term] = {}
        self._definedness = Definedness(after, budget)

    @property
    def images(self) -> Mapping[Var, Var]:
        return MappingProxyType(self._images)

    @property
    def is_complete(self) -> bool:
        pairs = zip(self.before.outputs, self.after.outputs, strict=True)
        return all(self._images.get(x) == y for x, y in pairs)

    def name(self, var: Var) -> Var:
        """What stands for an array of the original in the terms that are compared."""
        if var in self._images:
            return self._images[var]
        if var not in self._private:
            self._private[var] = Var(var.name, var.shape, below=var.below)
            self._owners[self._private[var]] = var
        return self._private[var]

    def original(self, var: Var) -> Term:
        """The right-hand side of an array of the original, over those names."""
        body = self.before.definitions[var]
        names = {x: name for x in body.reads if (name := self.name(x)) != x}
        if all(x.shape == y.shape for x, y in names.items()):
            return t.substitute(body, {}, names) if names else body

        def moved(var: Var, at: tuple[Index, ...]) -> tuple[Var, tuple[Index, ...]]:
            name = names.get(var, var)
            dropped = len(var.shape) - len(name.shape)
            if dropped > len(at):
                raise Gap  # a whole matrix has no such axis to lose
            return name, at[dropped:]

        def entry(x: Term) -> Term:
            return type(x)(*moved(x.var, x.indices)) if isinstance(x, t.Entry | t.Slice) else x

        def pick(x: Pick) -> Index:
            name, at = moved(x.var, x.at)
            return name.pick(*at)

        return t.rewrite(body, entry, lambda index: index.repicked(pick))

    def definition(self, name: Var) -> Term | None:
        """The right-hand side of such a name, or of any array of the rewriting."""
        if name in self._owners:
            return self.original(self._owners[name])
        return self._solved.get(name) or self.after.definitions.get(name)

    def claim(self, pairs: Mapping[Var, Var], search: Search) -> None:
        """Give all of some arrays their images, or none."""
        for var, image in pairs.items():
            is_known = image in self.after.definitions or image in self.after.inputs
            fits = var.shape[len(var.shape) - len(image.shape) :] == image.shape
            is_new = var in self.before.definitions and var not in self._images
            if not (is_known and fits and is_new and var.below in (None, image.below)):
                raise Gap
        count = len(self._images)
        self._images.update(pairs)
        try:
            for var in pairs:
                self._compare(var, self._images[var], search)
        except BaseException:
            while len(self._images) > count:  # any later image may rest on these
                self._images.popitem()
            raise

    def solve(self, var: Var, formula: Term) -> None:
        """Define an array of the rewriting by a formula that satisfies its recurrence.

        The two then agree, by induction on the order in which the entries are computed.
        """
        body, formula = self.after.definitions[var], plain(Equation(var, formula)).body
        if not (set(formula.reads) <= set(body.reads) - {var} and var.below is None):
            raise Gap
        if any(x.var == var for x in t.subterms(body) if isinstance(x, t.Slice)):
            raise Gap

        def unfolded(x: Term) -> Term:
            if not (isinstance(x, t.Entry) and x.var == var):
                return x
            term = t.substitute(formula, at_axes(x.indices))
            for index, size in zip(x.indices, var.shape, strict=True):
                term = t.given(t.nonnegative(index), t.given(t.nonnegative(size - index - 1), term))
            return term

        step = t.rewrite(body, unfolded)
        self._refines(formula, step, var.shape, Plan())
        self._refines(step, formula, var.shape, Plan())
        self._solved[var] = formula

    def _compare(self, var: Var, image: Var, search: Search) -> None:
        # An array of integers has no value where its right-hand side is out of its range.
        body = self.definition(image) if var.below == image.below else None
        left, successes = self.original(var), []
        if left is body and var.shape == image.shape:
            return
        at = at_axes(axes(len(var.shape))[len(var.shape) - len(image.shape) :])
        itself, right = (t.substitute(x or t.own_entry(image), at) for x in (None, body))
        if left in (itself, right):
            return

        def check(plan: Plan) -> None:
            for pair in _differences(left, right, var.shape, termwise=plan.termwise):
                self._refines(*pair, plan)
            successes.append(plan)

        search(var, (*left.reads, *right.reads), check)
        if not successes:
            raise Gap

    def _refines(self, left: Term, right: Term, shape: Shape, plan: Plan) -> None:
        """Check that the right term is defined and equal to the left wherever that is defined."""
        opened = {x: body for x in plan.opened if (body := self.definition(x)) is not None}
        values = {x: body for x, body in _as_values(opened).items() if x not in plan.sealed}
        reciprocals = Reciprocals(values) if plan.hides_division else None
        normaliser = self._normaliser(reciprocals.values if reciprocals else values)
        sides = [reciprocals.hidden(x) if reciprocals else x for x in (left, right)]

        def compare(case: Case) -> None:
            a, b = (normaliser.value(x, case) for x in sides)
            gap = case.reduced(a - b)
            gap = reciprocals.shown(gap, normaliser, case) if reciprocals else gap
            if not normaliser.is_zero(gap, case):
                raise Gap(gap.variables.union(*(x.value.variables for x in case.known)))

        try:
            with suppress(Undefined):  # a side has no value anywhere; the next check says which
                normaliser.leaves(compare, normaliser.over(shape))
            lack = self._definedness.lacking(left, right, shape, opened, self._normaliser(values))
        except RecursionError:
            raise Exhausted("the definitions nest too deeply") from None
        except SymcatError:  # a maximum over a range has no normal form
            raise Gap from None
        if lack is not None:
            raise Gap({*lack.reads, *left.reads}, is_value=False)

    def _normaliser(self, values: Mapping[Var, Term]) -> Normaliser:
        """Told that every array may recur, it opens each once on a path."""
        return Normaliser(
            Ring(self.budget, Facts()),
            lambda name, *_: (name, values.get(name)),
            self._definedness.positivity.known,
            times={name: (len(name.shape),) for name in values},
        )


def _differences(
    left: Term, right: Term, shape: Shape, *, termwise: bool
) -> Iterator[tuple[Term, Term, Shape]]:
    """Pairs of parts, such that the right term refines the left if each right part does its own."""
    inside = partial(_differences, termwise=termwise)
    match left, right:
        case _ if left is right:
            return
        case t.Reduce(monoid, _, size), t.Reduce() if (monoid, size) == (right.monoid, right.size):
            if termwise or monoid not in t.UNITS:
                a, b = (t.substitute(x.body, {x.letter: axis(len(shape))}) for x in (left, right))
                yield from inside(a, b, (*shape, size))
                return
        case t.Select(condition), t.Select() if termwise and condition is right.condition:
            for a, b, own in inside(left.then, right.then, shape):
                yield t.select(condition, a), t.select(condition, b), own
            for a, b, own in inside(left.otherwise, right.otherwise, shape):
                yield t.select(condition, t.ZERO, a), t.select(condition, t.ZERO, b), own
            return
        case _ if termwise and left.height and _are_alike(left, right):
            for a, b in zip(left.children, right.children, strict=True):
                yield from inside(a, b, shape)
            return
    yield left, right, shape


def _are_alike(left: Term, right: Term) -> bool:
    """Whether two terms apply one operation to as many values, and need each of them."""
    match left, right:
        case (t.Add(), t.Add()) | (t.Mul(), t.Mul()):
            return len(left.children) == len(right.children)
        case (t.Power(_, one), t.Power(_, other)) | (t.Apply(one), t.Apply(other)):
            return one == other
    return False


def has_maximum(term: Term) -> bool:
    return any(isinstance(x, t.Reduce) and x.monoid is Monoid.MAX for x in t.subterms(term))


def _as_values(opened: Mapping[Var, Term]) -> dict[Var, Term]:
    """The definitions that normal forms may use. A maximum is the entry at an opened argmax."""
    values = {var: x for var, x in opened.items() if var.below is None and not has_maximum(x)}
    maxima = [(var, body) for var, body in opened.items() if var not in values]
    for place, body in maxima:
        if isinstance(body, t.Reduce) and body.monoid is Monoid.ARGMAX and place.below == body.size:
            best = t.substitute(body.body, {body.letter: place.pick(*axes(len(place.shape)))})
            top = t.reduced(Monoid.MAX, body.letter, body.size, body.body)
            values |= {var: best for var, x in maxima if x is top and var.shape == place.shape}
    return values
