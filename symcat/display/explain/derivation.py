"""A morphism in full: its type, its diagram, and its equations from the forward pass to r."""

from collections.abc import Sequence
from typing import Any

from symcat.categories.learner import Learner
from symcat.categories.morphism import Morphism, Named
from symcat.categories.optics.bidirectional import Bidirectional
from symcat.categories.optics.optic import Optic
from symcat.categories.parametrised import ports
from symcat.display.diagram.layout import picture
from symcat.display.diagram.wiring import check_size
from symcat.display.document.blocks import (
    Block,
    Figure,
    Limits,
    Line,
    Paragraph,
    Section,
    Text,
    listed,
)
from symcat.display.explain import listing
from symcat.display.math import signatures
from symcat.display.math.formula import EQUALS
from symcat.display.math.notation import Notation
from symcat.display.math.printer import Printer
from symcat.display.math.tidying import Title, foldable, folded, titles
from symcat.ir.program import Program, upstream
from symcat.ir.variables import Var

_BACKWARD = ("adjoint", "request")
Result = tuple[Var, Var | Title]  # an output, and what it is called as an output


def heading(f: Morphism) -> Text:
    return [f"{type(f).__name__} ", signatures.signature(f)]


def figure(
    sides: Sequence[Morphism], limits: Limits, relation: str = "=", depth: int = 0
) -> list[Block]:
    pictures = [picture(f, depth, limits.columns, sides[0]) for f in sides]
    hidden = sum(drawn.hidden for drawn in pictures)
    return [Figure(pictures, relation), *limits.notice(hidden, "boxes")]


def derivation(f: Morphism, limits: Limits, *, explained: bool, drawn: bool = True) -> list[Block]:
    """With `explained`, each step of the chain rule says where it comes from."""
    check_size(f)
    blocks = figure([f], limits, depth=int(explained and _is_one_name(f))) if drawn else []
    if isinstance(f, Optic):
        blocks.append(Paragraph(["The residual is ", signatures.space(f.residual), "."]))
    if not hasattr(f, "program"):
        return blocks
    return blocks + _Derivation(f, limits, explained).blocks()


def _is_one_name(f: Morphism) -> bool:
    """Whether a diagram would show nothing but one named composite, or its image."""
    while len(f.form.parts) == 1 and not isinstance(f.form, Named):
        f = f.form.parts[0]
    return isinstance(f.form, Named)


class _Derivation:
    def __init__(self, f: Any, limits: Limits, explained: bool) -> None:
        self._f, self._limits, self._explained = f, limits, explained
        learns = isinstance(f, Learner)
        program: Program = (learns and f.with_error()) or f.program
        self._program, self._error = program, program.outputs[len(f.program.outputs) :]
        self._groups = _results(f, program)
        named = [result for _, results in self._groups for result in results]
        forward = upstream(program.steps, (var for var, _ in self._groups[0][1]))
        backward = {var for var in program.definitions if var.label != "adjoint"} - forward
        own = {var: title for var, title in named if isinstance(title, Title) and var in backward}
        titled = titles(program, learns=learns, results=own)
        self._shown = folded(program, foldable(program, titled))
        extra = [name for _, name in named if isinstance(name, Var)]
        self._notation = Notation(program, self._shown, titled, learns=learns, extra=extra)
        self._printer = Printer(self._notation, limits.summands)
        self._read = {var for body in self._shown.values() for var in body.reads}

    def blocks(self) -> list[Block]:
        steps, (title, outputs), *others = self._program.steps, *self._groups
        forward = upstream(steps, (var for var, _ in outputs))
        error = upstream(steps, self._error) - forward
        needs = [upstream(steps, (var for var, _ in results)) for _, results in others]
        last = {
            v for _, results in others for v, name in results if self._notation.title(v) == name
        }
        chain = [var for var in self._shown if var.label in _BACKWARD and var not in last]
        shared = upstream(steps, chain) | (needs[0] & needs[1] if len(needs) == 2 else set())
        shared = (shared if isinstance(self._f, Learner) else set()) - forward - error - last

        has_chain = any(var.label == "adjoint" for var in shared)
        sections = [
            self._section(title, forward, outputs),
            self._section("Error", error, []),
            self._section("Chain rule" if has_chain else "Backward pass", shared, []),
        ]
        done = forward | error | shared
        for (title, results), needed in zip(others, needs, strict=True):
            sections.append(self._section(title, needed - done, results))
            done |= needed
        return [
            *listing.ports(self._program, self._notation),
            *(section for section in sections if section.blocks),
            *listing.conventions(self._notation, self._shown, ranges=True),
        ]

    def _section(self, title: str, members: set[Var], results: Sequence[Result]) -> Section:
        """The members' equations in order. A result shares its variable's line if that is here."""
        names: dict[Var, Var | Title] = {}
        apart: list[tuple[Var, Var | Title | None, bool]] = []
        for var, name in results:
            if var in members and var in self._shown and var not in names:
                names[var] = name
            else:
                apart.append((var, name, False))
        own = [(var, names.get(var), True) for var in self._shown if var in members]
        if results and title != self._groups[0][0]:
            rank = {var: k for k, var in enumerate(names)}
            own.sort(key=lambda row: rank.get(row[0], -1))
        return Section([title], self._limits.equations(own + apart, lambda row: self._line(*row)))

    def _line(self, var: Var, name: Var | Title | None, defined: bool) -> Line:
        printer, notation = self._printer, self._notation
        scope = printer.axes(var)
        at = list(scope.values())
        if name is None or name == notation.title(var):
            return listing.equation(printer, var, note=self._reason(var))
        alias = notation.titled(name, at) if isinstance(name, Title) else notation.name(name, at)
        # A variable keeps its own symbol only if something else refers to it.
        is_used = var in self._read or notation.title(var) or self._program.outputs.count(var) != 1
        if defined and is_used:
            return listing.equation(printer, var, alias)
        value = printer.term(self._shown[var], scope) if defined else notation.symbol(var, at)
        return Line(alias, (EQUALS, *value), [printer.ranges(scope, var.shape)] if at else [])

    def _reason(self, var: Var) -> Text:
        """The variables through which the chain rule reaches an adjoint."""
        title = self._notation.title(var)
        if not (self._explained and title and title.letter == "∂"):
            return []
        sources = (self._notation.title(read) for read in self._shown[var].reads)
        subjects = (t.about for t in sources if t and t.letter == "∂" and t.about)
        through = [*map(self._notation.symbol, subjects)]
        return ["via ", *listed(signatures.shortened(through, 3))] if through else []


def _results(f: Any, program: Program) -> list[tuple[str, list[Result]]]:
    """The outputs by component, each with its name."""

    def numbered(letter: str, variables: Sequence[Var]) -> list[Result]:
        return [(var, Var(letter, var.shape)) for var in variables]

    outputs = program.outputs[: len(f.program.outputs)]
    if isinstance(f, Bidirectional):
        width = len(f.cod.forward)
        return [
            ("Get", numbered("get", outputs[:width])),
            ("Put", numbered("put", outputs[width:])),
        ]
    groups = [("Implementation", numbered("I", outputs[: len(f.cod)]))]
    if isinstance(f, Learner):
        rest = iter(outputs[len(f.cod) :])
        for title, letter, own in (
            ("Update", "U", ports(program, "parameter", "state")),
            ("Request", "r", ports(program, "input")),
        ):
            groups.append((title, [(next(rest), Title(letter, port)) for port in own]))
    return groups
