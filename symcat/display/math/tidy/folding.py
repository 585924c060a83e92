"""A program's equations as a textbook has them: few, with copies and single steps written in.

What the user wrote keeps its form. Only derivatives, which nobody wrote, are simplified.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from symcat.display.math.tidy.algebra import Monomial, guards, is_fixed, plain, summands
from symcat.display.math.tidy.inlining import folded
from symcat.display.math.tidy.paper import Paper
from symcat.display.math.tidy.shortening import DERIVED, Shortener
from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, axis
from symcat.ir.program import Program
from symcat.ir.terms import ZERO, Entry, Term, own_entry, subterms
from symcat.ir.variables import Var


class Start(NamedTuple):
    """What a recurrence reads before its first step: `body`, at the `time` along an `axis`."""

    axis: int
    time: Index
    body: Term
    name: str  # of the state


@dataclass(frozen=True)
class Tidied:
    """Those of the `definitions` that are `inlined` are printed where they are read."""

    definitions: Mapping[Var, Term]
    inlined: Collection[Var]
    starts: Mapping[Var, Start]


class Taste(NamedTuple):
    """Weights: of what is written in at each of its uses, and of an equation after folding."""

    repeated: int
    longest: int


def tidied(
    program: Program, is_spare: Callable[[Var], bool], subjects: Mapping[Var, Var], taste: Taste
) -> Tidied:
    """`is_spare` tells what a reader can do without. An equation needs its entry in `subjects`."""
    given = {var: _by_cause(var, plain(var, body)) for var, body in folded(program, ()).items()}
    paper = Paper(program, given, subjects)
    shortener = Shortener(paper)
    found = shortener.find_softmaxes()
    is_single = _Sizing(paper, shortener.softmaxes, taste).is_single
    shortener.shorten()
    states = {var for var in paper.bodies if _start(paper, var)}
    steps = states.union(*(softmax.steps for softmax in found))
    for var in [*paper.bodies]:
        if var.label == "adjoint" and var.about in steps and var.about in given:
            paper.fold(var)
    for _ in range(2):  # shortening and folding each leave more for the other to do
        shortener.shorten()
        for is_due in (lambda var: _is_copy(paper.bodies[var]), is_single):
            for var in [*paper.bodies]:
                if var.label in DERIVED and is_spare(var) and is_due(var):
                    paper.fold(var)
    shortener.shorten()
    starts = _fold_states(paper)
    paper.prune()
    for var in [*paper.bodies]:
        if var not in shortener.softmaxes and var.label not in ("update", "request"):
            body, copier = paper.bodies[var], _copier(paper, var)
            is_alias = var.label == "value" and isinstance(body, Entry | t.Number)
            is_step = is_spare(var) or var in steps or (copier and copier.label == "error")
            if (is_step and is_single(var)) or (is_alias and not body.picks):
                paper.fold(var)
    shortener.shorten()
    while _fold_zeros(paper):
        shortener.shorten()
    _reuse_states(paper)
    paper.prune()
    whole = {x.var for x in subterms(*paper.bodies.values()) if isinstance(x, t.Slice)}
    inlined = [
        var
        for var in paper.bodies
        if var in whole or var in shortener.softmaxes
        if var not in program.outputs and not paper.is_subject(var)
        if var not in given or is_spare(var) or all(x.label in DERIVED for x in paper.readers[var])
        if is_single(var)
    ]
    return Tidied(paper.bodies, inlined, {v: x for v, x in starts.items() if v in paper.bodies})


def _by_cause(var: Var, body: Term) -> Term:
    """An adjoint's summands were collected backwards, and read better in their causes' order."""
    shares = summands(body) if var.label == "adjoint" else ()
    if len(shares) < 2 or not all(Monomial.of(x).coefficient > 0 for x in shares):
        return body
    seeds = [x for x in shares if isinstance(x, Entry)]
    return t.add(*seeds, *(x for x in reversed(shares) if x not in seeds))


def _copier(paper: Paper, var: Var) -> Var | None:
    """A variable's one reader, if that is just another name for it."""
    match [*paper.readers[var]]:
        case [reader] if reader.shape == var.shape and paper.bodies[reader] is own_entry(var):
            return reader
    return None


def _is_copy(body: Term) -> bool:
    """Whether an equation gives a constant, or a part or multiple of another array."""
    match [(base, n) for base, n in Monomial.of(body).powers.items() if not is_fixed(base)]:
        case [] | [(Entry(picks=()), 1)]:
            return True
    return False


class _Sizing:
    """Which equations are small enough to be written into their readers."""

    def __init__(self, paper: Paper, softmaxes: Collection[Var], taste: Taste) -> None:
        self._paper, self._softmaxes, self._taste = paper, softmaxes, taste

    def is_single(self, var: Var) -> bool:
        """Whether it is read once or is light, and leaves each reader short enough."""
        if _copier(self._paper, var):
            return True
        weight = self._weight(var)
        uses = {reader: self._uses(var, reader) for reader in self._paper.readers[var]}
        is_short = all(self._weight(x) + n * weight <= self._taste.longest for x, n in uses.items())
        repeats = sum(uses.values()) - 1
        is_rare = repeats < 1 or max(2, repeats) * weight <= 2 * self._taste.repeated
        return is_short and is_rare and not self._is_bulky(var)

    def _shown(self, var: Var) -> Term:
        """A softmax is printed with its argument once."""
        body = self._paper.bodies[var]
        return body.children[0] if var in self._softmaxes else body

    def _weight(self, var: Var) -> int:
        return self._shown(var).weight + 20 * (var in self._softmaxes)

    def _uses(self, var: Var, reader: Var) -> int:
        counts: dict[Term, int] = {}

        def count(term: Term) -> int:
            if term not in counts:
                own = isinstance(term, Entry | t.Slice) and term.var is var
                counts[term] = own + sum(count(x) for x in term.children if var in x.reads)
            return counts[term]

        return count(self._shown(reader))

    def _is_bulky(self, var: Var) -> bool:
        """Whether it has cases in time, a scatter or a draw, which need a line of their own."""
        times = {Letter("axis", k) for k in self._paper.program.time_axes.get(var, ())}
        return any(
            isinstance(x, t.Draw)
            or (isinstance(x, t.Test) and not times.isdisjoint(x.letters))
            or (isinstance(x, t.Reduce) and bool(guards(x.body)[0]))
            for x in subterms(self._paper.bodies[var])
        )


def _fold_zeros(paper: Paper) -> bool:
    """Whether some adjoint had cancelled to 0, and has now left its readers."""
    count = len(paper.bodies)
    for var in [*paper.bodies]:
        if var.label == "adjoint" and paper.bodies[var] is ZERO:
            paper.fold(var)
    return len(paper.bodies) < count


def _start(paper: Paper, var: Var) -> tuple[Entry, Start] | None:
    """For a state, which is another array a step ago or else a given start: that array."""
    match paper.bodies[var]:
        case t.Select(test, Entry(other, at) as previous, body) if var.label == "value":
            for k in paper.program.time_axes.get(var, ())[-1:]:
                earlier = tuple(axis(n) - (n == k) for n in range(len(var.shape)))
                is_state = test is t.nonnegative(axis(k) - 1) and at == earlier
                if is_state and other.shape == var.shape and axis(k).letter not in body.letters:
                    return previous, Start(k, Index.of(-1), body, var.name)
    return None


def _fold_states(paper: Paper) -> dict[Var, Start]:
    """Write h[t − 1] for each state, and give h[−1] a value."""
    starts: dict[Var, Start] = {}
    for var in [*paper.bodies]:
        if (found := _start(paper, var)) and found[0].var not in (var, *starts):
            previous, start = found
            if var not in paper.program.outputs:
                paper.fold(var, previous)
            if var not in paper.bodies:
                known = paper.bodies.get(start.body.var) if isinstance(start.body, Entry) else None
                body = known if isinstance(known, t.Number) else start.body
                starts[previous.var] = start._replace(body=body)
                paper.pinned.update([previous.var, *body.reads])
    return starts


def _reuse_states(paper: Paper) -> None:
    """An update names an optimiser's new state, rather than computing that again."""
    updates = [var for var in paper.bodies if var.label == "update" and var.about]
    states = [var for var in updates if var.about and var.about.port == "state"]
    new = {paper.bodies[var]: own_entry(var) for var in states if paper.bodies[var].children}

    def visit(term: Term) -> Term:
        return new.get(term) or (term if isinstance(term, t.Reduce) else term.map(visit))

    for var in (var for var in updates if new and var not in states):
        if (body := visit(paper.bodies[var])) is not paper.bodies[var]:
            paper.erase(var)  # so that it comes after what it now reads
            paper.write(var, body)
