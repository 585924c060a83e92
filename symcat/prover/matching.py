"""Finding each array's image in a rewritten program. Nothing here is trusted.

An array that a pass keeps is its own image, and one that it renames has the same equation. The
others have none, and are opened wherever they are read. So each check is of a few equations.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from symcat.ir import terms as t
from symcat.ir.budget import Exhausted
from symcat.ir.index import Index, Letter, Shape, at_axes, axes, axis, fresh
from symcat.ir.program import Equation, Scan, equations, upstream
from symcat.ir.terms import Monoid, Term
from symcat.ir.variables import Var
from symcat.prover.trusted.refinement import Gap, Plan, Refinement, has_maximum

_ROUNDS = 9  # of opening further definitions, for one array
_QUICK_WORK = 400_000  # on a variant of a plan


class Unmatched(Exception):
    """The array at which the search gave up, and why."""


class Matching:
    """`formerly` gives the arrays that the rewriting may know some of the original's by."""

    def __init__(self, refinement: Refinement, formerly: Mapping[Var, Var]) -> None:
        self._refinement, self._formerly = refinement, formerly
        self._before, self._after = refinement.before, refinement.after
        self._position = {var: k for k, var in enumerate(self._after.definitions)}
        self._taken = set(self._after.inputs)
        self._written: dict[tuple[Shape, Term], list[Var]] = defaultdict(list)
        for var, body in self._after.definitions.items():
            self._written[var.shape, body].append(var)
        old = {formerly.get(var, var) for var in self._before.definitions}
        old.update(self._before.definitions)
        scans = (x for x in self._after.steps if isinstance(x, Scan))
        self._new_scans = [x for x in scans if old.isdisjoint(e.var for e in equations([x]))]

    def run(self) -> None:
        outputs = dict(zip(self._before.outputs, self._after.outputs, strict=True))
        for step in self._before.steps:
            own = [equation.var for equation in equations([step])]
            pairs = {x: image for x in own if (image := outputs.get(x) or self._kept(x))}
            if not pairs:
                pairs = self._alike(own) if isinstance(step, Scan) else self._twin(step.var)
            if pairs:
                self._taken.update(pairs.values())
                self._refinement.claim(pairs, self._search)

    def _kept(self, var: Var) -> Var | None:
        return next((x for x in (var, self._formerly.get(var)) if x in self._position), None)

    def _alike(self, own: Sequence[Var]) -> dict[Var, Var]:
        """The arrays of the first new recurrence that has the same names."""
        for scan in self._new_scans:
            theirs = [equation.var for equation in equations([scan])]
            if [x.name for x in own] == [x.name for x in theirs]:
                self._new_scans.remove(scan)
                return dict(zip(own, theirs, strict=True))
        return {}

    def _twin(self, var: Var) -> dict[Var, Var]:
        """An array with the same equation, or failing that, one that this is a copy of."""
        body = self._refinement.original(var)
        forms = [(var.shape, body)]
        if var in self._formerly and Letter("axis", 0) not in body.letters:
            lower = at_axes((Index(), *axes(len(var.shape) - 1)))
            forms.insert(0, (var.shape[1:], t.substitute(body, lower)))
        twins = [x for form in forms for x in self._written.get(form, ())]
        twins.sort(key=lambda x: (x in self._taken, x.name != var.name))
        for shape, own in forms:
            if isinstance(own, t.Entry) and own is t.own_entry(own.var) and own.var.shape == shape:
                twins += [own.var] * (own.var in self._position or own.var in self._taken)
        return next(({var: x} for x in twins if x.below == var.below), {})

    def _search(self, var: Var, reads: Sequence[Var], check: Callable[[Plan], None]) -> None:
        """Open more and more of what is left over, and first what one side alone reads."""
        budget, more = self._refinement.budget, set[Var]()
        for stride in range(1, _ROUNDS):
            opened = self._cone([*filter(self._opens, reads), *more])
            sealed = set(filter(self._is_shift, opened)) - more
            try:
                for quick in self._quick(Plan(opened, sealed), [var, *opened]):
                    with suppress(Gap, Exhausted), budget.at_most(_QUICK_WORK):
                        return check(quick)
                with budget.at_most(budget.left // 2):
                    return check(Plan(opened, sealed))
            except Exhausted as failure:
                raise Unmatched(self._place(var), str(failure)) from None
            except Gap as gap:
                why = "the normal forms differ" if gap.is_value else "it may lack some values"
                closed = (self._position.keys() & gap.variables) - (opened - sealed)
            if not closed:
                break
            ranks = {x: (x in sealed, self._is_product(x), reads.count(x) != 1) for x in closed}
            lowest = (x for x in closed if ranks[x] == min(ranks.values()))
            more.update(sorted(lowest, key=self._position.__getitem__)[-stride:])
        raise Unmatched(self._place(var), why)

    def _quick(self, plan: Plan, arrays: Iterable[Var]) -> Iterator[Plan]:
        """The variants of a plan that may apply."""
        first, *others = arrays
        own = self._refinement.original(first)
        if own.height:
            yield plan._replace(termwise=True)
        nodes = list(t.subterms(own, *filter(None, map(self._refinement.definition, others))))
        is_masked = any(isinstance(x, t.Select) and x.condition.reads for x in nodes)
        if is_masked and any(isinstance(x, t.Power) and x.exponent < 0 for x in nodes):
            yield plan._replace(termwise=True, hides_division=True)
            yield from [plan._replace(hides_division=True)] * bool(own.height)

    def _is_product(self, var: Var) -> bool:
        """Whether an array is a product of matrices, which seldom needs opening."""
        body = self._after.definitions[var]
        entries = [x for x in t.subterms(body) if isinstance(x, t.Entry)]
        spanned = frozenset[Letter]().union(*(x.letters for x in entries))
        return bool(body.height) and all(x.letters < spanned for x in entries)

    def _is_shift(self, var: Var) -> bool:
        """Whether an array is chosen among maxima and numbers. Its value seldom matters."""
        definitions = self._after.definitions
        if not isinstance(body := definitions.get(var), t.Select):
            return False
        return bool(body.reads) and all(has_maximum(definitions.get(x, t.ZERO)) for x in body.reads)

    def _cone(self, roots: Iterable[Var]) -> set[Var]:
        """The roots, and what they reach of the integers and of the arrays without partners."""
        cone = list(dict.fromkeys(roots))
        seen = set(cone)
        for var in cone:
            if var not in self._taken:
                self._solve(var)
            body = self._refinement.definition(var)
            for read in body.reads if body is not None else ():
                if read not in seen and self._opens(read):
                    seen.add(read)
                    cone.append(read)
        return seen

    def _opens(self, var: Var) -> bool:
        return var not in self._taken or var.below is not None

    def _solve(self, var: Var) -> None:
        budget = self._refinement.budget
        for scan in self._new_scans:
            match scan.body:
                case [Equation(own, body)] if own == var and (formula := _closed(scan, var, body)):
                    self._new_scans.remove(scan)
                    with suppress(Gap, Exhausted), budget.at_most(budget.left // 2):
                        self._refinement.solve(var, formula)
                    return

    def _place(self, var: Var) -> str:
        """An array, with the first one that it is computed from and that has no image."""
        images, before = self._refinement.images, self._before
        steps = [e for e in equations(before.steps) if e.var == var or e.var not in images]
        cone = upstream(steps, [var])
        first = next(e.var for e in steps if e.var in cone)
        since = f", or one that it is computed from, starting at {first}"
        return f"the array {var}" + since * (first.name != var.name)


def _closed(scan: Scan, var: Var, body: Term) -> Term | None:
    """The solution of r[t] = a[t] r[t - 1] + b[t] from 0, or of r[t] = a[t] r[t - 1] from 1."""
    time, direction = Letter("axis", scan.axis), -1 if scan.reverse else 1

    def over(monoid: Monoid, term: Term, k: Letter, *edges: Index) -> Term:
        for edge in (*edges, axis(scan.axis) - Index.of(k)):
            term = t.select(t.nonnegative(edge * direction), term, t.UNITS[monoid])
        return t.reduced(monoid, k, scan.steps, term)

    def at(terms: Iterable[Term], k: Letter) -> list[Term]:
        return [t.substitute(term, {time: Index.of(k)}) for term in terms]

    j, k = fresh(), fresh()
    parts = body.children if isinstance(body, t.Add | t.Mul) else (body,)
    new = [x for x in parts if var not in x.reads]
    match [x for x in parts if var in x.reads]:
        case [t.Select(_, t.Entry(), unit)] if unit is t.ONE:
            return over(Monoid.PRODUCT, t.mul(*at(new, k)), k)
        case [t.Select(_, old, unit)] if unit is t.ZERO:
            ratio = [x for x in old.children if isinstance(old, t.Mul) and var not in x.reads]
            later = Index.of(j) - Index.of(k) - direction
            weight = over(Monoid.PRODUCT, t.mul(*at(ratio, j)), j, later)
            return over(Monoid.SUM, t.add(*at(new, k)) * weight, k)
    return None
