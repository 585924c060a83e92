"""A program's equations as a textbook has them: few, with copies and single steps written in.

What the user wrote keeps its form. Only derivatives, which nobody wrote, are simplified.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from symcat.display.math.tidy.algebra import (
    HEAVIEST,
    Monomial,
    expanded,
    guards,
    hoisted,
    is_fixed,
    lifted,
    negated,
    picked,
    settled,
    simplified,
    summands,
    within,
)
from symcat.display.math.tidy.naming import Identity, identities, shortened, unguarded
from symcat.display.math.tidy.softmax import Softmax, softmaxes
from symcat.ir import terms as t
from symcat.ir.deltas import assuming, decided, eliminated
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, at_axes, axis
from symcat.ir.program import Program
from symcat.ir.terms import ONE, ZERO, Entry, Term, is_sum, own_entry, rewrite, substitute, subterms
from symcat.ir.variables import Var

_DERIVED = ("adjoint", "request")
_UNIT = Index.of(1)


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


def plain(var: Var, body: Term) -> Term:
    """Without axes of length 1 or marks that change no value, and with a branch of 0 last."""

    def rule(node: Term) -> Term:
        match node:
            case t.Given(_, inner) | t.BatchMean(inner) | t.Kink(body=inner):
                return inner
            case t.Reduce(monoid, letter, size, inner) if size == _UNIT and monoid in t.UNITS:
                return substitute(inner, {letter: Index()})
            case t.Test(relation, index) if picked(index - index.constant):
                return t.Compare(
                    relation, t.count(index - index.constant), t.number(-index.constant)
                )
            case t.Mul(own) if ZERO in own:
                return ZERO
            case t.Select(_, then, otherwise) if then is otherwise:
                return then
            case t.Select(test, then, otherwise) if then is ZERO and (opposite := negated(test)):
                return t.select(opposite, otherwise)
        return hoisted(node)

    units = {letter: Index() for letter, size in at_axes(var.shape).items() if size == _UNIT}
    return rewrite(substitute(body, units), rule)


def tidied(
    program: Program,
    bodies: Mapping[Var, Term],
    is_spare: Callable[[Var], bool],
    subjects: Mapping[Var, Var],
    taste: Taste,
) -> Tidied:
    """`is_spare` tells what a reader can do without. An equation needs its entry in `subjects`."""
    paper = _Paper(program, {var: plain(var, body) for var, body in bodies.items()}, subjects)
    found = paper.find_softmaxes()
    paper.shorten()
    states = {var for var in paper.bodies if paper.start(var)}
    steps = states.union(*(softmax.steps for softmax in found))
    for var in [*paper.bodies]:
        if var.label == "adjoint" and var.about in steps and var.about in bodies:
            paper.fold(var)
    for _ in range(2):  # shortening and folding each leave more for the other to do
        paper.shorten()
        for is_due in (paper.is_copy, lambda var: paper.is_single(var, taste)):
            for var in [*paper.bodies]:
                if var.label in _DERIVED and is_spare(var) and is_due(var):
                    paper.fold(var)
    paper.shorten()
    starts = paper.fold_states()
    paper.prune()
    results = {softmax.identity.var for softmax in found}
    for var in [*paper.bodies]:
        if var not in results and var.label not in ("update", "request"):
            is_alias = var.label == "value" and isinstance(paper.bodies[var], Entry | t.Number)
            is_step = (is_spare(var) or var in steps or paper.is_error(var)) and paper.is_single(
                var, taste
            )
            if is_step or (is_alias and not paper.bodies[var].picks):
                paper.fold(var)
    paper.shorten()
    while paper.fold_zeros():
        paper.shorten()
    paper.reuse_states()
    paper.prune()
    whole = {x.var for x in subterms(*paper.bodies.values()) if isinstance(x, t.Slice)}
    inlined = [
        var
        for var in paper.bodies
        if var in whole or var in results
        if var not in program.outputs and not paper.is_subject(var)
        if (var not in bodies or is_spare(var) or paper.serves_slopes(var))
        and paper.is_single(var, taste)
    ]
    return Tidied(paper.bodies, inlined, {v: x for v, x in starts.items() if v in paper.bodies})


class _Paper:
    """Equations that are being worked on."""

    def __init__(
        self, program: Program, bodies: Mapping[Var, Term], subjects: Mapping[Var, Var]
    ) -> None:
        self._program, self._subjects = program, subjects
        self._about: dict[Var, list[Var]] = defaultdict(list)
        for var, subject in subjects.items():
            self._about[subject].append(var)
        self.bodies: dict[Var, Term] = {}
        self._readers: dict[Var, dict[Var, None]] = defaultdict(dict)
        self._softmaxes: dict[Var, Softmax] = {}
        self._identities: dict[Var, list[Identity]] = defaultdict(list)  # by what they replace
        self._short: dict[Var, Term] = {}  # what `shorten` last reached
        self._pinned: set[Var] = set()
        for var, body in bodies.items():
            # Slopes were collected backwards, and read better in the order of their causes.
            shares = summands(body) if var.label == "adjoint" else ()
            is_total = len(shares) > 1 and all(Monomial.of(x).coefficient > 0 for x in shares)
            seeds = [x for x in shares if isinstance(x, Entry)]
            causes = [*seeds, *(x for x in reversed(shares) if x not in seeds)]
            self._write(var, t.add(*causes) if is_total else body)
            if var.label == "value" and var.below is None and body.weight <= HEAVIEST:
                for identity in identities(var, body):
                    self._identities[identity.base.reads[0]].append(identity)

    def _write(self, var: Var, body: Term) -> None:
        for read in self.bodies.get(var, ZERO).reads:
            del self._readers[read][var]
        self.bodies[var] = body
        for read in body.reads:
            self._readers[read][var] = None

    def _erase(self, var: Var) -> None:
        self._write(var, ZERO)
        del self.bodies[var]

    def _facts(self, var: Var) -> Facts:
        return self._program.facts.over(var.shape)

    def find_softmaxes(self) -> list[Softmax]:
        found = list(softmaxes(self.bodies))
        after = {x.identity.rest.reads[0]: x.identity.var for x in found}
        for softmax in found:
            identity = softmax.identity
            self._softmaxes[identity.var] = softmax
            self._write(identity.var, softmax.body)
            own = self._identities[identity.base.reads[0]]
            own[:] = [*(x for x in own if x.var is not identity.var), identity]
            for reader in [*self._readers[identity.rest.reads[0]]]:
                self._write(reader, shortened(self.bodies[reader], identity, self._known))
        # A new variable comes straight after the sum that it divides by.
        new = set(after.values()) - set(self._program.definitions)
        after = {total: var for total, var in after.items() if var in new}
        order = (x for var in self.bodies if var not in new for x in (var, after.get(var, var)))
        self.bodies = {var: self.bodies[var] for var in order}
        return found

    def _known(self, term: Term) -> Term:
        """A softmax adds up to 1, and a sum under [i = j] is one term."""
        if is_sum(term) and guards(term.body)[0]:
            single = eliminated(term, self._program.facts)
            return term if guards(single)[0] else single
        if is_sum(term) and isinstance(x := term.body, Entry) and x.var in self._softmaxes:
            along = self._softmaxes[x.var].axis
            running = [k for k, index in enumerate(x.indices) if term.letter in index.letters]
            is_whole = x.indices[along].letter == term.letter and x.var.shape[along] == term.size
            return ONE if running == [along] and is_whole else term
        return term

    def shorten(self) -> None:
        for var, body in [*self.bodies.items()]:
            if var.label not in _DERIVED or self._short.get(var) is body or body.weight > HEAVIEST:
                continue
            body = rewrite(self._decided(var, body), self._centred)
            body, before = simplified(body, self._known), None
            while body is not before:  # each turn that changes it makes it lighter
                before = body
                for identity in (x for read in before.reads for x in self._identities[read]):
                    if all(self._is_at_hand(x) for x in (identity.var, *identity.rest.reads)):
                        body = shortened(body, identity, self._known)
            body = rewrite(body, lambda term: unguarded(term, self.bodies))
            if not self._softmaxes.keys().isdisjoint(body.reads):
                body = simplified(rewrite(body, self._cancelled), self._known)
            self._short[var] = body = self._as_cases(var, body)
            self._write(var, body)

    def _is_at_hand(self, var: Var) -> bool:
        return var in self.bodies or var not in self._program.definitions

    def _decided(self, var: Var, body: Term) -> Term:
        """Without the guards that always hold, and the sums that a guard leaves one term of."""
        has_guards = any(isinstance(x, t.Test) for x in subterms(body))
        return eliminated(rewrite(body, lifted), self._facts(var)) if has_guards else body

    def _centred(self, term: Term) -> Term:
        """The deviations from a mean add up to 0."""
        return self._cancelled(term) if is_sum(term) and isinstance(term.body, t.Add) else term

    def _cancelled(self, term: Term) -> Term:
        bare = term
        if is_sum(term):  # what is 0 anyway is 0 under a guard on the whole sum
            summand = unguarded(within(term.body, term.letter), self.bodies)
            bare = t.summed(term.letter, term.size, summand)
        is_due = isinstance(term, t.Add | t.Reduce) and expanded(bare, self._known) is ZERO
        return ZERO if is_due else term

    def _as_cases(self, var: Var, body: Term) -> Term:
        """Two guarded summands, of which just one counts, as two cases."""
        match body:
            case t.Add((t.Select(t.Test() as test, a, no), t.Select(t.Test() as other, b, never))):
                yes, elsewhere = (assuming(self._facts(var), test, x) for x in (True, False))
                is_split = decided(other, yes) is False and decided(other, elsewhere)
                return t.select(test, a, b) if is_split and no is never is ZERO else body
        return body

    def is_subject(self, var: Var) -> bool:
        return any(other in self.bodies for other in self._about[var])

    def _copier(self, var: Var) -> Var | None:
        """Its one reader, if that is just another name for it."""
        match [*self._readers[var]]:
            case [reader] if reader.shape == var.shape and self.bodies[reader] is own_entry(var):
                return reader
        return None

    def is_error(self, var: Var) -> bool:
        return (reader := self._copier(var)) is not None and reader.label == "error"

    def serves_slopes(self, var: Var) -> bool:
        return all(reader.label in _DERIVED for reader in self._readers[var])

    def is_copy(self, var: Var) -> bool:
        """Whether it is a constant, or a part or multiple of another array."""
        powers = Monomial.of(self.bodies[var]).powers.items()
        match [(base, n) for base, n in powers if not is_fixed(base)]:
            case [] | [(Entry(picks=()), 1)]:
                return True
        return False

    def is_single(self, var: Var, taste: Taste) -> bool:
        """Whether it is read once or is light, and leaves each reader short enough."""
        if self._copier(var):
            return True
        weight = self._weight(var)
        uses = {reader: self._uses(var, reader) for reader in self._readers[var]}
        is_short = all(self._weight(x) + n * weight <= taste.longest for x, n in uses.items())
        repeats = sum(uses.values()) - 1
        is_rare = repeats < 1 or max(2, repeats) * weight <= 2 * taste.repeated
        return is_short and is_rare and not self._is_bulky(var)

    def _shown(self, var: Var) -> Term:
        """A softmax is printed with its argument once."""
        body = self.bodies[var]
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
        times = {Letter("axis", k) for k in self._program.time_axes.get(var, ())}
        return any(
            isinstance(x, t.Draw)
            or (isinstance(x, t.Test) and not times.isdisjoint(x.letters))
            or (isinstance(x, t.Reduce) and bool(guards(x.body)[0]))
            for x in subterms(self.bodies[var])
        )

    def fold(self, var: Var, body: Term | None = None) -> None:
        """Write an equation into its readers, if nothing needs its name."""
        body, readers = body or self.bodies[var], [*self._readers[var]]
        nodes = subterms(*(self.bodies[reader] for reader in readers))
        is_whole = any(isinstance(x, t.Slice) and x.var is var for x in nodes)
        is_result = var in self._program.outputs
        if is_whole or var.below or var in body.reads or var in self._pinned:
            return
        if self.is_subject(var) or (is_result and not isinstance(body, Entry)):
            return

        def opened(term: Term) -> Term:
            if isinstance(term, Entry) and term.var is var:
                return substitute(body, at_axes(term.indices))
            return hoisted(term)

        for reader in readers:
            new = rewrite(self.bodies[reader], opened)
            new = rewrite(new, settled) if var.label == "value" else new
            self._write(reader, self._decided(reader, new))
        if not is_result:
            self._erase(var)

    def fold_zeros(self) -> bool:
        """Whether some slope had cancelled to 0, and has now left its readers."""
        count = len(self.bodies)
        for var in [*self.bodies]:
            if var.label == "adjoint" and self.bodies[var] is ZERO:
                self.fold(var)
        return len(self.bodies) < count

    def start(self, var: Var) -> tuple[Entry, Start] | None:
        """For a state, which is another array a step ago or else a given start: that array."""
        match self.bodies[var]:
            case t.Select(test, Entry(other, at) as previous, body) if var.label == "value":
                for k in self._program.time_axes.get(var, ())[-1:]:
                    earlier = tuple(axis(n) - (n == k) for n in range(len(var.shape)))
                    is_state = test is t.nonnegative(axis(k) - 1) and at == earlier
                    if is_state and other.shape == var.shape and axis(k).letter not in body.letters:
                        return previous, Start(k, Index.of(-1), body, var.name)
        return None

    def fold_states(self) -> dict[Var, Start]:
        """Write h[t − 1] for each state, and give h[−1] a value."""
        starts: dict[Var, Start] = {}
        for var in [*self.bodies]:
            if (found := self.start(var)) and found[0].var not in (var, *starts):
                previous, start = found
                if var not in self._program.outputs:
                    self.fold(var, previous)
                if var not in self.bodies:
                    starts[previous.var] = start._replace(body=self._constant(start.body))
                    self._pinned.update([previous.var, *starts[previous.var].body.reads])
        return starts

    def _constant(self, term: Term) -> Term:
        known = self.bodies.get(term.var) if isinstance(term, Entry) else None
        return known if isinstance(known, t.Number) else term

    def reuse_states(self) -> None:
        """An update names an optimiser's new state, rather than computing that again."""
        updates = [var for var in self.bodies if var.label == "update" and var.about]
        states = [var for var in updates if var.about and var.about.port == "state"]
        new = {self.bodies[var]: own_entry(var) for var in states if self.bodies[var].children}

        def visit(term: Term) -> Term:
            return new.get(term) or (term if isinstance(term, t.Reduce) else term.map(visit))

        for var in (var for var in updates if new and var not in states):
            if (body := visit(self.bodies[var])) is not self.bodies[var]:
                self._erase(var)  # so that it comes after what it now reads
                self._write(var, body)

    def prune(self) -> None:
        """Erase what no result needs."""
        needed, pending = set[Var](), [*self._program.outputs, *self._pinned]
        while pending:
            if (var := pending.pop()) not in needed and var in self.bodies:
                needed.add(var)
                pending += (*self.bodies[var].reads, self._subjects.get(var, var))
        for var in self.bodies.keys() - needed:
            self._erase(var)
