"""Single entries within matrix notation: h_t[i] is entry i of the vector h at the time t."""

from collections.abc import Iterable, Mapping, Sequence

from symcat.display.math.formula import COLON, Formula, Scripted, fenced, named, numeral
from symcat.display.math.layouts import Axis, Layouts
from symcat.display.math.notation import Notation, Place
from symcat.display.math.patterns import indicator
from symcat.display.math.printer import Bindings, Printer
from symcat.display.math.tidy.algebra import sign_of
from symcat.ir.index import Index, at_axes, fresh
from symcat.ir.terms import Entry, Select, Slice, Term, substitute
from symcat.ir.variables import Var


class EntryPrinter(Printer):
    """The equations `inlined` have no name, and are printed where they are read."""

    def __init__(
        self, notation: Notation, summands: int, layouts: Layouts, inlined: Mapping[Var, Term]
    ) -> None:
        super().__init__(notation, summands)
        self.layouts, self._inlined = layouts, inlined

    def is_time(self, axes: Iterable[Axis]) -> bool:
        return not self.layouts.times.isdisjoint(axes)

    def place(self, var: Var, indices: Sequence[Formula]) -> Place:
        subscripts, rows, columns = layout = self.layouts[var]
        long = sorted(k for k in (*subscripts, rows, columns) if k is not None)
        # Subscripts would not say which axes they are, or a family is passed whole.
        if not layout.is_leading or any(indices[k] == (COLON,) for k in subscripts):
            return Place([indices[k] for k in long])
        own = [indices[k] for k in long[len(subscripts) :]]
        own *= any(x != (COLON,) for x in own)
        row = [numeral(0)] if own and rows is None else []  # x[i] would make it a column
        return Place([*row, *own], [indices[k] for k in subscripts])

    def opened(self, var: Var, at: Sequence[Index]) -> Term:
        return substitute(self._inlined[var], at_axes(at))

    def term(self, term: Term, scope: Bindings) -> Formula:
        match term:
            case Entry(var, at) if var in self._inlined:
                return self.term(self.opened(var, at), scope)
            case Slice(var, at) if var in self._inlined:
                return self._opened_whole(var, at, scope)
            case Select() if signed := sign_of(term):
                return named("sign", self.term(signed, scope))
            case Select(condition) if term is indicator(condition):
                return fenced(self.term(condition, scope), "[]")
        return super().term(term, scope)

    def _opened_whole(self, var: Var, at: Sequence[Index], scope: Bindings) -> Formula:
        """An array with no name, by its general entry and the ranges of that."""
        sizes = {fresh(): size for size in var.shape[len(at) :]}
        for letter in sizes:
            scope = self.bind(scope, letter)
        body = self.term(self.opened(var, [*at, *map(Index.of, sizes)]), scope)
        *start, last = fenced(body, "[]")
        ranges = self.ranges({x: scope[x] for x in sizes}, sizes.values())
        return (*start, Scripted(last, ranges))  # type: ignore[arg-type]
