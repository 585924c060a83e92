"""One symbol for each thing in a program, and no symbol for two things.

The user's names are kept, and others yield to them. A repeated name is numbered by layer, an
adjoint is written ∂E/∂x or δ, and the right side of a law has a tilde.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from symcat.display.math.formula import (
    COLON,
    DOTS,
    NABLA,
    PARTIAL,
    PRIME,
    Accented,
    Formula,
    Glyph,
    Ratio,
    Scripted,
    fenced,
    joined,
    kind,
    numeral,
)
from symcat.display.math.layouts import time_axes
from symcat.display.math.spelling import letters, spelt, subscript
from symcat.display.math.titles import Title
from symcat.ir.index import Index, Letter, Lookup, Pick, Table
from symcat.ir.program import Program
from symcat.ir.terms import Apply, Call, Count, Entry, Slice, Term, Test, subterms
from symcat.ir.variables import Var

_LAYERED = ("s", "z", "h")  # what each layer computes


class Name(NamedTuple):
    stem: str
    label: str = ""
    layer: int = 0


class Place(NamedTuple):
    """Where an array is read. In matrix notation, `subscripts` pick one matrix of a family."""

    indices: Sequence[Formula] = ()
    subscripts: Sequence[Formula] = ()


WHOLE = Place()


class SymbolTable:
    """Hands out names. A thing is anything hashable, such as a variable, a size or a function."""

    def __init__(self, taken: Iterable[Name] = ()) -> None:
        self.taken = set(taken)
        self.of: dict[Hashable, Name] = {}

    def claim(
        self,
        things: Iterable[Any],
        levels: Mapping[Any, int] | None = None,
        called: Mapping[Any, str] | None = None,
    ) -> None:
        """Name things, numbering those that share a `.name` by `levels` or in turn."""
        groups = defaultdict(list)
        for thing in things:
            if thing not in self.of:
                groups[(called or {}).get(thing) or _called(thing)].append(thing)
        for name, group in groups.items():
            numbers = [levels.get(thing, 0) if levels else 0 for thing in group]
            scalars = not any(getattr(thing, "shape", ()) for thing in group)
            layered = name in _LAYERED and not scalars and len(set(numbers) - {0}) == len(group)
            if not layered:
                numbers = list(range(1, len(group) + 1))
            options = _options(name, numbers, scalars, alone=len(group) == 1 and not layered)
            chosen = next(names for names in options if self.taken.isdisjoint(names))
            self.taken.update(chosen)
            self.of.update(zip(group, chosen, strict=True))

    def first_free(self, *stems: str) -> Name:
        """One of these stems if nothing else has it, and otherwise the last with a subscript."""
        used = {name.stem for name in self.taken}
        spare = (Name(stems[-1], "∗" * k) for k in itertools.count(1))
        options = itertools.chain((Name(stem) for stem in stems if stem not in used), spare)
        self.taken.add(name := next(name for name in options if name not in self.taken))
        return name


def _called(thing: Any) -> str:
    """A thing's own name, unless that was generated and is no symbol: "dh", "gW", "lhs"."""
    if isinstance(thing, Var) and thing.symbol is None:
        if thing.label == "adjoint":
            return "g"
        if thing.name in ("lhs", "rhs"):
            return "v"
    return thing.name


def _options(name: str, numbers: list[int], scalars: bool, *, alone: bool) -> Iterator[list[Name]]:
    stem, label = spelt(name)
    if alone:
        yield from ([Name(stem, label)], [Name(name)])
    if scalars and not label:
        yield [Name(stem, str(number)) for number in numbers]
    for shift in itertools.count(0, max(numbers)):
        yield [Name(stem, label, number + shift) for number in numbers]


def port_names(program: Program) -> SymbolTable:
    """Names for all that a program is given, and for the functions that it applies."""
    applications = (t for t in subterms(*program.definitions.values()) if isinstance(t, Apply))
    names = SymbolTable(Name(spelt(term.function)[0]) for term in applications)
    names.claim([*program.constants, *program.sizes, *program.functions])
    names.claim(v for v in program.inputs if v.symbol is not None and not v.symbol.is_Dummy)
    names.claim(program.inputs)
    # An optimiser's state has the number of its weight, though other weights may have no state.
    states = {
        v: names.of[v.about] for v in program.inputs if v.port == "state" and v.about in names.of
    }
    new = {var: names.of[var]._replace(layer=weight.layer) for var, weight in states.items()}
    if len({*(names.of | new).values()}) == len(names.of):
        names.of.update(new.items())
        names.taken.update(new.values())
    return names


def written(name: Name, indices: Sequence[Formula] = (), *, upright: bool = False) -> Scripted:
    label = subscript(name.label) if name.label else ()
    layer = fenced(numeral(name.layer)) if name.layer else ()
    base = letters(name.stem, upright=upright)
    base = Glyph("variable", name.stem) if base.kind == "number" else base
    return Scripted(base, label, layer, tuple(indices))


class Notation:
    """The symbols for `definitions`, which are those of a program's equations that are shown.

    Only a program that `learns` has an error E. In others the adjoint of x is x with a bar.
    `extra` are further variables to name, and `called` has better names for some. With `matrices`,
    a bare symbol is a whole array.
    """

    def __init__(
        self,
        program: Program,
        definitions: Mapping[Var, Term],
        titles: Mapping[Var, Title],
        *,
        learns: bool = False,
        right: Collection[Var] = (),
        extra: Sequence[Var] = (),
        called: Mapping[Var, str] | None = None,
        matrices: bool = False,
    ) -> None:
        self.matrices = matrices
        self.definitions, self.times = definitions, time_axes(program)
        self.right, names = right, port_names(program)
        self._learns = learns
        self._titles = {var: title for var, title in titles.items() if var in definitions}
        self._given = set(self._titles.values())
        self._stages = {
            side: sorted({t.stage for t in titles.values() if t.letter == "∂" and t.right == side})
            for side in (False, True)
        }
        nodes = list(subterms(*definitions.values()))
        self.logistic = None
        if any(isinstance(node, Apply) and node.function == "logistic" for node in nodes):
            self.logistic = names.first_free("σ", "sigmoid")
        self._error, self._delta = names.first_free("E", "ℰ"), names.first_free("δ", "Δ")
        self.losses = {f.inverts for f in program.functions} | {
            node.function
            for var, body in program.definitions.items()
            if var.label == "error" or var.name == "de"
            for node in subterms(body)
            if isinstance(node, Call) and node.function.arguments == ((), ())
        }

        self.tables = _tables(nodes)
        names.claim([*self.tables, *extra])
        levels = _levels(program, names)
        self._names, taken = names.of, set(names.taken)
        for side in (False, True):
            own = SymbolTable(names.taken)
            plain = [v for v in definitions if v not in self._titles and (v in right) == side]
            own.claim((var for var in plain if var in (called or {})), called=called)
            own.claim(plain, levels)
            self._names.update(own.of)
            taken |= own.taken
        self._used = {part for name in taken for part in name[:2]}
        # The entry 1 of an array p would look like the scalar p1.
        digits = {(n.stem, n.layer) for n in taken if n.label.isdigit()}
        self._numbered = {n for n in taken if not n.label and (n.stem, n.layer) in digits}
        # Subscripts would mislead on W_i, on a gate i, and on a matrix δ, which is not Kronecker's.
        arrays = {x: name for x, name in self._names.items() if isinstance(x, Var) and x.shape}
        slopes = (title for var, title in self._titles.items() if var.shape[1:])
        self._brackets = (
            matrices
            or any(name.label or name.stem in "ijkl" for name in arrays.values())
            or any(map(self.is_delta, slopes))
        )

    def name(self, thing: Hashable, at: Place = WHOLE, upright: bool = False) -> Formula:
        """A size, a function or an untitled variable."""
        name = self._names.get(thing) or Name(*spelt(getattr(thing, "name", "?")))
        return self._placed(written(name, upright=upright), at, thing in self.right, name)

    def _placed(self, symbol: Scripted, at: Place, right: bool, name: Name) -> Formula:
        indices, subscripts = at
        if name in self._numbered and any(kind(x[0]) == "number" for x in subscripts):
            indices, subscripts = [*subscripts, *(indices or [(DOTS,)])], ()
        symbol = replace(symbol, label=joined(filter(None, (symbol.label, *subscripts))))
        if indices and (self._brackets or name in self._numbered):
            return (_marked(symbol, right), *fenced(joined(indices), "[]"))
        return (_marked(replace(symbol, indices=tuple(indices)), right),)

    def symbol(self, var: Var, at: Place = WHOLE) -> Formula:
        """A variable, or a part of it."""
        title = self._titles.get(var)
        return self.titled(title, at) if title else self.name(var, at)

    def titled(self, title: Title, at: Place = WHOLE) -> Formula:
        if title.about is None:
            return (_marked(written(self._error), title.right),)
        if title.letter != "∂":
            head = _marked(Scripted(letters(title.letter)), title.right)
            return (head, *fenced(self.symbol(title.about, at), "[]"))
        if self.is_delta(title):
            name = self._names[title.about]._replace(stem=self._delta.stem)
            symbol = written(name)
            if len(at.subscripts) + bool(name.label) > 1:  # δ with two subscripts is Kronecker's
                above = joined(
                    filter(None, (symbol.layer[1:-1], symbol.label, *at.subscripts[:-1]))
                )
                symbol = replace(symbol, label=(), layer=fenced(above))
                at = at._replace(subscripts=at.subscripts[-1:])
            return self._placed(symbol, at, title.right, name)
        first, *rest = self.symbol(title.about, at)
        if self._learns or not isinstance(first, Glyph | Accented | Scripted):
            return self.slope(title, at)
        barred = _accented(first if isinstance(first, Scripted) else Scripted(first), "bar")
        # A shared input has no tilde of its own to tell its two adjoints apart.
        return (_marked(barred, title.right and title.about not in self.right), *rest)

    def slope(self, title: Title, at: Place = WHOLE) -> Formula:
        """∂E/∂x, or in an array ∇ₓE, which has the shape of x."""
        assert title.about is not None
        error, x = self.error(title.stage, title.right), self.symbol(title.about, at)
        long = sum(size != Index.of(1) for size in title.about.shape)
        is_array = any(COLON in i for i in at.indices) if at.indices else long > len(at.subscripts)
        if self.matrices and is_array:
            return (Scripted(NABLA, x), *error)
        return (Ratio((PARTIAL, *error), (PARTIAL, *x)),)

    def is_delta(self, title: Title) -> bool:
        """Whether a title is that of the one adjoint of a pre-activation z."""
        z = title.about
        is_defined = z in self.definitions and z not in self._titles
        if not (self._learns and title.letter == "∂" and is_defined):
            return False
        rivals = (title._replace(stage=stage) for stage in self._stages[title.right])
        alone = all(other == title or other not in self._given for other in rivals)
        return z is not None and spelt(z.name)[0] == "z" and alone and not self._delta.label

    def title(self, var: Var) -> Title | None:
        return self._titles.get(var)

    def error(self, stage: int, right: bool) -> Formula:
        """E, numbered from the first learner to the last if several are composed."""
        stages = self._stages[right]
        number = sum(other >= stage for other in stages) if len(stages) > 1 else 0
        name = self._error._replace(label=self._error.label + str(number or ""))
        return (_marked(written(name), right),)

    def errors(self, right: bool) -> list[Formula]:
        """The errors of one side, from the first learner's to the last's."""
        return [self.error(stage, right) for stage in reversed(self._stages[right])]

    def index_letters(self, *, time: bool) -> Iterator[Formula]:
        """Letters that stand for nothing else."""
        first = "tτ" if time else "ijklabcdμν"
        yield from ((letters(letter),) for letter in first if letter not in self._used)
        stem = next((s for s in first if s not in self._used), "ι" if not time else "τ")
        for primes in itertools.count(1):
            yield (Scripted(letters(stem), power=(PRIME,) * primes),)


def _levels(program: Program, names: SymbolTable) -> dict[Var, int]:
    """The number of the last numbered parameter that each variable depends on."""
    levels = {}
    for var in program.inputs:
        name = names.of[var]
        numbered = var.port == "parameter" and spelt(var.name) != name[:2]
        levels[var] = int(name.label) if numbered and name.label.isdigit() else 0
        levels[var] += name.layer * (var.port == "parameter")
    for var, body in program.definitions.items():
        levels[var] = max([0, *(levels.get(read, 0) for read in body.reads)])
    return levels


def _accented(symbol: Scripted, accent: Any) -> Scripted:
    return Scripted(Accented(symbol.base, accent), symbol.label, symbol.layer, symbol.indices)


def _marked(symbol: Scripted, right: bool) -> Glyph | Accented | Scripted:
    """The symbol, with a tilde on the right side of a law."""
    symbol = _accented(symbol, "tilde") if right else symbol
    return symbol if symbol.below or symbol.above else symbol.base


def _tables(nodes: Sequence[Term]) -> list[Table]:
    """The lists of integers that these nodes look indices up in."""
    pending = [i for x in nodes if isinstance(x, Entry | Slice | Call) for i in x.indices]
    pending += (x.index for x in nodes if isinstance(x, Test | Count))
    found: dict[Table, None] = {}
    for index in pending:
        for atom in index.atoms():
            if not isinstance(atom, Letter):
                pending += atom.at if isinstance(atom, Pick) else [atom[2]]
            if isinstance(atom, Lookup):
                found[atom.table] = None
    return list(found)
