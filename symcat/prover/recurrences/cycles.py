"""A scan's one cycle, its states, and terms with definitions written in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from symcat.ir import terms as t
from symcat.ir.budget import Exhausted
from symcat.ir.index import Index, at_axes, axis
from symcat.ir.program import Program, Scan, equations
from symcat.ir.terms import Entry, Term
from symcat.ir.variables import Var

_HEAVIEST = 600


@dataclass(frozen=True, eq=False)
class Cycle:
    """The equations of a scan."""

    scan: Scan
    program: Program
    solved: Mapping[Var, Term] = field(default_factory=dict)  # closed forms of inner states

    @cached_property
    def members(self) -> dict[Var, Term]:
        return {e.var: self.solved.get(e.var, e.body) for e in equations(self.scan.body)}

    @cached_property
    def states(self) -> list[Var]:
        """The variables that are read at another time."""
        found = (
            node.var
            for node in t.subterms(*self.members.values())
            if isinstance(node, Entry) and node.var in self.members
            if any(node.indices[k] != axis(k) for k in self.program.time_axes[node.var])
            if node.var not in self.solved
        )
        return list(dict.fromkeys(found))

    @property
    def step(self) -> int:
        """How its time changes from one turn to the next."""
        return -1 if self.scan.reverse else 1

    def start(self, state: Var) -> Term | None:
        """What stands for a state before the first turn."""
        for body in self.members.values():
            match body:
                case t.Select(t.Test(), Entry(var), first) if var is state:
                    return first
        return None


def only_moves(body: Term) -> bool:
    """Whether a definition only picks entries of other variables."""
    kinds = t.BatchMean | Entry | t.Select | t.Test
    return all(isinstance(node, kinds) or node is t.ZERO for node in t.subterms(body))


def inlined(term: Term, definitions: Mapping[Var, Term], opens: Callable[[Var], bool]) -> Term:
    """The term, with the definitions of some variables in place of their entries."""

    def rule(node: Term) -> Term:
        if isinstance(node, Entry) and node.var in definitions and opens(node.var):
            node = t.rewrite(t.substitute(definitions[node.var], at_axes(node.indices)), rule)
        if node.weight > _HEAVIEST:
            raise Exhausted
        return node

    return t.rewrite(term, rule)


def with_time(at: tuple[Index, ...], place: int, time: Index) -> tuple[Index, ...]:
    return (*at[:place], time, *at[place:])
