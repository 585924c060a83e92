"""Single entries within matrix notation: h_t[i] is entry i of the vector h at the time t."""

from collections.abc import Iterable, Mapping, Sequence

from symcat.display.math.formula import COLON, Formula, Scripted, fenced, joined
from symcat.display.math.layouts import Layouts
from symcat.display.math.notation import Notation, Place
from symcat.display.math.printer import Bindings, Printer
from symcat.display.math.tidying import Axis
from symcat.ir.index import Index, at_axes, fresh
from symcat.ir.terms import Entry, Slice, Term, substitute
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
        subscripts, *sides = self.layouts[var]
        if any(indices[k] == (COLON,) for k in subscripts):  # a family that is passed whole
            return Place(indices)
        own = [indices[k] for k in sides if k is not None]
        return Place(own * any(x != (COLON,) for x in own), [indices[k] for k in subscripts])

    def opened(self, var: Var, at: Sequence[Index]) -> Term:
        return substitute(self._inlined[var], at_axes(at))

    def term(self, term: Term, scope: Bindings) -> Formula:
        match term:
            case Entry(var, at) if var in self._inlined:
                return self.term(self.opened(var, at), scope)
            case Slice(var, at) if var in self._inlined:
                letters = [fresh() for _ in var.shape[len(at) :]]
                for letter in letters:
                    scope = self.bind(scope, letter)
                body = self.term(self.opened(var, [*at, *map(Index.of, letters)]), scope)
                *start, last = fenced(body, "[]")
                return (*start, Scripted(last, joined(scope[x] for x in letters)))  # type: ignore[arg-type]
        return super().term(term, scope)
