"""A theorem's conditions as people read them: in the user's own symbols, and each once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from symcat.frontend.sympy.writer import Writer
from symcat.ir import terms as t
from symcat.ir.guards import Guard
from symcat.ir.index import Index, Letter
from symcat.ir.program import upstream
from symcat.ir.signs import ANY, SATISFYING, Signs
from symcat.prover.trusted.conditions import joint_side
from symcat.prover.trusted.problem import Condition, Problem, Side

_LONGEST_CLOSED_FORM = 400
_LONGEST_IN_WORDS = 40
_VERBS = {
    (-1,): "is less than",
    (-1, 0): "is at most",
    (0,): "equals",
    (-1, 1): "differs from",
    (0, 1): "is at least",
    (1,): "is greater than",
}
_SIDES = {
    "both": "",
    "left": " (left side only)",
    "right": " (right side only)",
    "tie": " (a kink)",
}


@dataclass(frozen=True)
class Statement(Condition):
    """A condition that can write itself, as a SymPy `relation` or in words."""

    problem: Problem = field(repr=False, compare=False, kw_only=True)

    @cached_property
    def relation(self) -> sp.Basic:
        """In the user's own symbols, unless that would be huge. A free index means "for each"."""
        short = sum(map(self.problem.inlined_weight, self.terms)) <= _LONGEST_CLOSED_FORM
        writer = self.problem.inliner if short else self.problem.writer
        relation = writer.write(self.term)
        excuses = [_written(writer, guard, not truth) for guard, truth in self._premises]
        return sp.Or(*excuses, relation, evaluate=False) if excuses else relation

    @property
    def _premises(self) -> tuple[Guard, ...]:
        """The guards, after the ranges of those letters that no array's shape accounts for."""
        nodes = list(t.subterms(*self.terms))
        bare = {x for term in nodes if isinstance(term, t.Test | t.Count) for x in term.letters}
        ranges = [(Letter("axis", k), size) for k, size in enumerate(self.shape)]
        entries = [x for x in nodes if isinstance(x, t.Entry)]
        whole = {
            (i.letter, n) for x in entries for i, n in zip(x.indices, x.var.shape, strict=True)
        }
        picks = (pick for x in nodes for pick in x.picks)
        whole |= {(i.letter, n) for x in picks for i, n in zip(x.at, x.var.shape, strict=True)}
        loose = [(Index.of(x), size) for x, size in ranges if x in bare and (x, size) not in whole]
        ends = [(i, size - i - 1) for i, size in loose]
        return (*((t.nonnegative(end), True) for pair in ends for end in pair), *self.guards)

    @cached_property
    def phrases(self) -> tuple[str, str, str, str]:
        """Its subject, verb and object in words, and what qualifies them."""
        premises, claim = self._premises, (self.term, True)
        if premises and t.settled(self.term) is False:  # a branch with no value is never taken
            premises, claim = premises[:-1], (premises[-1][0], not premises[-1][1])
        subject, verb, other = self._words(*claim)
        cases = [" ".join(self._words(*guard)).strip() for guard in premises]
        every = "every " * bool(self.shape and verb)
        return every + subject, verb, other, f" wherever {' and '.join(cases)}" * bool(cases)

    def _words(self, term: t.Term, truth: bool) -> tuple[str, str, str]:
        problem = self.problem
        writer = problem.inliner if self._reads_well_in_full else problem.writer
        if not isinstance(term, t.Compare):
            test = _written(writer, term, truth)
            is_relation = isinstance(test, sp.Rel)
            return (f"{test.lhs} {test.rel_op} {test.rhs}" if is_relation else str(test)), "", ""
        signs, lhs, rhs = _signs(term, truth), term.lhs, term.rhs
        if isinstance(lhs, t.Number) and not isinstance(rhs, t.Number):
            signs, lhs, rhs = frozenset(-sign for sign in signs), rhs, lhs
        names = {writer.symbol(var): problem.users_symbol(var) for _, var in problem.synonyms}
        subject, other = (str(writer.write(side).xreplace(names)) for side in (lhs, rhs))
        return subject, _VERBS[tuple(sorted(signs))], other

    @property
    def _reads_well_in_full(self) -> bool:
        """A short formula does. One with an opaque activation of sums says less than its name."""
        if sum(map(self.problem.inlined_weight, self.terms)) > _LONGEST_IN_WORDS:
            return False
        program = self.problem.program
        cone = upstream(program.steps, [var for term in self.terms for var in term.reads])
        bodies = [program.definitions[var] for var in cone if var in program.definitions]
        return not {t.Call, t.Reduce} <= set(map(type, t.subterms(*bodies)))

    def __str__(self) -> str:
        return sentences([self])[0]


def statements(conditions: Sequence[Condition], problem: Problem) -> tuple[Statement, ...]:
    """The conditions, less any that another about the same values implies."""
    alike: dict[object, list[Condition]] = {}
    for x in conditions:
        alike.setdefault((x.term.children or x.term, x.shape), []).append(x)

    def implies(strong: Condition, weak: Condition) -> bool:
        match strong.term, weak.term:
            case t.Compare(first), t.Compare(second) if weak.side in (strong.side, "both", "tie"):
                is_wider = weak.guards[: len(strong.guards)] == strong.guards
                return is_wider and strong != weak and SATISFYING[first] <= SATISFYING[second]
        return False

    def is_never_reached(condition: Condition) -> bool:
        return any(
            not SATISFYING[x.term.relation] & _signs(guard, truth)
            for guard, truth in condition.guards
            if isinstance(guard, t.Compare)
            for x in alike.get((guard.children, condition.shape), ())
            if isinstance(x.term, t.Compare) and not x.guards and x.side in (condition.side, "both")
        )

    kept = (
        Statement(x.term, x.shape, x.guards, _side(x), x.owner, problem=problem)
        for group in alike.values()
        for x in group
        if not (any(implies(other, x) for other in group) or is_never_reached(x))
    )
    # An equation says that a value is an integer, which SymPy sees if it was declared so.
    return tuple(x for x in kept if not (_compares(x, "==") and x.relation is sp.true))


def _compares(condition: Condition, *relations: str) -> bool:
    return isinstance(condition.term, t.Compare) and condition.term.relation in relations


def _side(condition: Condition) -> Side:
    """An inequality that a tie needs is no kink: it says where the comparison is defined."""
    return "both" if condition.side == "tie" and _compares(condition, ">", ">=") else condition.side


def sentences(conditions: Iterable[Statement]) -> list[str]:
    """Conditions in words, with those about one subject joined: "h differs from 0 and 1".

    Those that one side alone needs come first, since they narrow the claim.
    """
    sides: dict[tuple[str, str, str, str], set[Side]] = {}
    for condition in conditions:
        sides.setdefault(condition.phrases, set()).add(condition.side)
    objects: dict[tuple[str, str, str, str], list[str]] = {}
    for (subject, verb, other, rest), found in sides.items():
        objects.setdefault((joint_side(found), subject, verb, rest), []).append(other)
    return [
        f"{subject} {verb} {' and '.join(sorted(others))}".rstrip() + rest + _SIDES[side]
        for (side, subject, verb, rest), others in sorted(
            objects.items(), key=lambda item: item[0][0] not in ("left", "right")
        )
    ]


def abridged(items: Sequence[str], most: int, joint: str = ", ") -> str:
    rest = [f"and {len(items) - most} more"] * (len(items) > most)
    return joint.join([*items[:most], *rest])


def _signs(comparison: t.Compare, truth: bool) -> Signs:
    """The signs of its left side less its right, where a comparison has this truth."""
    signs = SATISFYING[comparison.relation]
    return signs if truth else ANY - signs


def _written(writer: Writer, condition: t.Term, truth: bool) -> sp.Basic:
    return writer.write(condition) if truth else ~writer.write(condition)
