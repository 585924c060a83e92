"""That a statement is not empty: its conditions hold on an open set, and not at one size alone."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index, Letter
from symcat.ir.program import upstream
from symcat.ir.terms import Number, Reduce, Test, subterms
from symcat.ir.variables import Var
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point
from symcat.prover.trusted.exact.interior import Interior
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.problem import Condition, Problem, admits

Sizes = Mapping[Letter, int]

_LARGEST_NAMED = 64


def probes(problem: Problem, conditions: Sequence[Condition]) -> list[Sizes]:
    """The sizes at which a point is asked for: the least, larger ones, unequal ones, and those
    just past a number that a branch compares them with."""
    program = problem.program
    nodes = list(subterms(*program.definitions.values()))
    lengths = [n for var in (*program.inputs, *program.definitions) for n in var.lengths]
    lengths += [*program.premises, *(node.size for node in nodes if isinstance(node, Reduce))]
    letters = [x for x in program.sizes if x.least or any(x in n.letters for n in lengths)]
    wishes = [dict.fromkeys(letters, n) for n in (1, 2, 3)]
    wishes += [{x: turn[k % 3] for k, x in enumerate(letters)} for turn in ((1, 2, 3), (3, 2, 1))]
    named = {abs(x.index.constant) + 2 for x in nodes if isinstance(x, Test)}
    # Beyond the numbers that the conditions name, new ones come into force.
    tests = subterms(*(term for x in conditions for term in x.terms))
    limits = [x.index for x in tests if isinstance(x, Test)]
    limits += [n for x in conditions for n in x.shape]
    onsets = {abs(n.constant) + 2 for n in limits if not n.is_constant}
    for condition in conditions:
        if upstream(program.steps, condition.term.reads).isdisjoint(problem.ports):
            numbers = (x for x in condition.term.children if isinstance(x, Number))
            onsets |= {int(abs(x.value)) + 2 for x in numbers}
    for size in {*sorted(n for n in named if n <= _LARGEST_NAMED)[-2:], *sorted(onsets)[-2:]}:
        wishes += [{**wishes[0], x: size} for x in letters[:4] if size > 3]
    plain = [x.term for x in conditions if not x.guards and x.term.letters <= set(letters)]
    bounds = [x.index for x in plain if isinstance(x, Test) and x.relation == ">="]
    # A wish that the bounds rule out is still asked for, so that the scope says so.
    found = (_repaired(wish, bounds) or _repaired(wish, ()) for wish in wishes)
    assumed = problem.assumed_sizes  # they are premises, so their letters are among those above
    allowed = (x for x in found if x is not None and all(n.evaluate(x) >= 0 for n in assumed))
    return list({tuple(x.values()): x for x in allowed}.values())


def _repaired(sizes: dict[Letter, int], bounds: Sequence[Index]) -> Sizes | None:
    """Sizes no smaller that meet the bounds and their own declarations, if such are near."""
    for _ in range(200):
        if wrong := [x for x, size in sizes.items() if not admits(x.symbol, size)]:
            sizes = {**sizes, wrong[0]: sizes[wrong[0]] + 1}
            continue
        if (bound := next((b for b in bounds if b.evaluate(sizes) < 0), None)) is None:
            return sizes
        lack = -bound.evaluate(sizes)
        gains = {x: bound.evaluate({**sizes, x: n + 1}) + lack for x, n in sizes.items()}
        if not gains:
            break
        best = max(gains, key=gains.__getitem__)
        step = lack // gains[best] if gains[best] > 0 else 1
        sizes = {**sizes, best: sizes[best] + max(step, 1)}
    return None


def is_interior(
    problem: Problem, conditions: Sequence[Condition], point: Point, budget: Budget
) -> bool:
    """Whether the hypotheses hold at a point, and the conditions all around it."""

    def checked(var: Var, at: At) -> Fraction:
        value = point.entry(var, at)
        if not problem.admits(var, value):
            raise NoValue
        return value

    if not all(
        x in point.sizes and admits(x.symbol, point.sizes[x]) for x in problem.program.sizes
    ):
        return False
    trusted = replace(point, draw=checked, entries={})
    evaluation = Interior(problem.program, trusted, budget, problem.has_neighbours)
    with suppress(NoValue, Exhausted, RecursionError):
        for var, _ in problem.hypotheses:
            evaluation.entry(var, (0,) * len(var.shape))  # no value meets contradictory ones
        if problem.assumptions and not _obeys(problem, trusted, budget):
            return False
        if any(term.reads for condition in conditions for term in condition.terms):
            evaluation.prepare(tolerant=True)
        return failing(conditions, evaluation) is None
    return False


def _obeys(problem: Problem, point: Point, budget: Budget) -> bool:
    """Whether the assumed equations hold at a point, and the other assumptions all around it in
    the variables that those leave free."""

    def is_free(var: Var) -> bool:
        return problem.has_neighbours(var) and var not in problem.pinned

    program, assumed = problem.program, problem.assumptions
    return not (
        failing((x for x in assumed if x.is_equation), Evaluation(program, point, budget))
        or failing(
            (x for x in assumed if not x.is_equation), Interior(program, point, budget, is_free)
        )
    )


def failing(conditions: Iterable[Condition], evaluation: Evaluation) -> Condition | None:
    """The first condition that is certainly false at a point. Doubt raises `NoValue`."""
    for condition in conditions:
        for letters in map(evaluation.at, evaluation.positions(condition.shape, *condition.terms)):
            if condition.fails(lambda term: evaluation.holds(term, letters)):  # noqa: B023
                return condition
    return None


def unmet(asked: Sequence[Sizes], met: Sequence[Sizes]) -> tuple[Sizes, ...] | str:
    """The sizes at which no point was given, or why the points given are too few for a proof."""
    if not met:
        return "no open set was found on which both sides are defined"
    for letter in asked[0] if asked else ():
        least = min(sizes[letter] for sizes in asked)
        if any(x[letter] > least for x in asked) and not any(x[letter] > least for x in met):
            return (
                f"no open set was found on which both sides are defined for {letter} above {least}"
            )
    return tuple(x for x in asked if not any(x.items() <= sizes.items() for sizes in met))
