"""A morphism in full: its type, its diagram, and its equations from the forward pass to r."""

from collections.abc import Iterable, Sequence
from functools import partial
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
    Kind,
    Limits,
    Line,
    Paragraph,
    Section,
    Text,
    listed,
)
from symcat.display.explain import listing, sheet
from symcat.display.explain.conventions import conventions
from symcat.display.math import signatures
from symcat.display.math.equations import MatrixPrinter
from symcat.display.math.spelling import spelt
from symcat.display.math.tidy.folding import Taste
from symcat.display.math.tidy.inlining import foldable
from symcat.display.math.titles import Title, titles
from symcat.ir.program import Equation, Program, upstream
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var

_BACKWARD = ("adjoint", "request")
_TASTE = Taste(repeated=2, longest=40)
Result = tuple[Var, Var | Title]  # an output, and what it is called as an output


def heading(f: Morphism) -> Text:
    return [f"{type(f).__name__} ", signatures.signature(f)]


def figure(
    sides: Sequence[Morphism], limits: Limits, relation: str = "=", depth: int = 0
) -> list[Block]:
    pictures = [picture(f, depth, limits.columns, sides[0], limits.room) for f in sides]
    hidden = sum(drawn.hidden for drawn in pictures)
    return [Figure(pictures, relation), *limits.notice(hidden, "boxes")]


def derivation(
    f: Morphism, limits: Limits, *, matrices: bool, explained: bool, drawn: bool = True
) -> list[Block]:
    """With `explained`, names in the diagram are opened, blocks of a matrix get short names, and
    each step of the chain rule in indices says where it comes from."""
    check_size(f)
    blocks = figure([f], limits, depth=int(explained and _is_one_name(f))) if drawn else []
    if isinstance(f, Optic):
        blocks.append(Paragraph(["The residual is ", signatures.space(f.residual), "."]))
    if not hasattr(f, "program"):
        return blocks
    return blocks + _Derivation(f, limits, matrices, explained).blocks()


def _is_one_name(f: Morphism) -> bool:
    """Whether a diagram would show nothing but one named composite, or its image."""
    while len(f.form.parts) == 1 and not isinstance(f.form, Named):
        f = f.form.parts[0]
    return isinstance(f.form, Named)


class _Derivation:
    def __init__(self, f: Any, limits: Limits, matrices: bool, explained: bool) -> None:
        self._f, self._limits, self._explained = f, limits, explained and not matrices
        learns = isinstance(f, Learner)
        program: Program = (learns and f.with_error()) or f.program
        self._program, self._error = program, program.outputs[len(f.program.outputs) :]
        self._groups = _results(f, program)
        named = [result for _, results in self._groups for result in results]
        forward = upstream(program.steps, (var for var, _ in self._groups[0][1]))
        backward = {var for var in program.definitions if var.label != "adjoint"} - forward
        own = {var: title for var, title in named if isinstance(title, Title) and var in backward}
        titled = titles(program, learns=learns, results=own)
        extra = [name for _, name in named if isinstance(name, Var)]
        options: dict[str, Any] = {"learns": learns, "extra": extra}
        aliased = {var for var, _ in named if program.outputs.count(var) == 1}

        def is_spare(var: Var) -> bool:
            """All but the user's names, the gradients that are results, and each δ."""
            if (title := titled.get(var)) is None:
                return sheet.is_nameless(var)
            if title.letter != "∂" or title.about is None or title.about.port:
                return False
            return not (learns and spelt(title.about.name)[0] == "z")

        if matrices:
            self._sheet = sheet.tidy(
                program, is_spare, _TASTE, titled, limits.summands, aliased=aliased, **options
            )
            assert isinstance(self._sheet.printer, MatrixPrinter)
            self._sheet.printer.blocking = {} if explained else None
        else:
            hidden = foldable(program, titled)
            self._sheet = sheet.literal(program, hidden, titled, limits.summands, **options)
        self._shown, self._notation = self._sheet.shown, self._sheet.notation
        self._read = {var for body in self._shown.values() for var in body.reads}
        self._lone = aliased - self._read - titled.keys() if not matrices else set()

    def _upstream(self, variables: Iterable[Var]) -> set[Var]:
        """Tidying adds some variables, and others are read no more."""
        roots, tidy = [*variables], (Equation(*pair) for pair in self._shown.items())
        return upstream(self._program.steps, roots) | upstream(tidy, roots)

    def blocks(self) -> list[Block]:
        (first, outputs), *others = self._groups
        forward = self._upstream(var for var, _ in outputs)
        error = self._upstream(self._error) - forward
        needs = [self._upstream(var for var, _ in results) for _, results in others]
        last = {
            v for _, results in others for v, name in results if self._notation.title(v) == name
        }
        chain = [var for var in self._shown if var.label in _BACKWARD and var not in last]
        shared = self._upstream(chain) | (needs[0] & needs[1] if len(needs) == 2 else set())
        shared = (shared if isinstance(self._f, Learner) else set()) - forward - error - last

        has_chain = any(var.label == "adjoint" for var in shared)
        sections = [
            self._section(first, forward, outputs),
            self._section("error", error, []),
            self._section("chain rule", shared, [], "" if has_chain else "Backward pass"),
        ]
        done = forward | error | shared
        for (kind, results), needed in zip(others, needs, strict=True):
            sections.append(self._section(kind, needed - done, results))
            done |= needed
        return [
            *listing.ports(self._program, self._notation),
            *(section for section in sections if section.blocks),
            *conventions(self._notation, self._shown, self._sheet, ranges=True),
        ]

    def _section(
        self, kind: Kind, members: set[Var], results: Sequence[Result], title: str = ""
    ) -> Section:
        """The members' equations in order. A result shares its variable's line if that is here."""
        names: dict[Var, Var | Title] = {}
        apart: list[tuple[Var, Var | Title | None, bool]] = []
        for var, name in results:
            if var in members and var in self._shown and var not in names:
                names[var] = name
            else:
                apart.append((var, name, False))
        own = [(var, names.get(var), True) for var in self._shown if var in members]
        if results and kind != self._groups[0][0] and self._read.isdisjoint(names):
            rank = {var: k for k, var in enumerate(names)}
            own.sort(key=lambda row: rank.get(row[0], -1))
        starts = [partial(self._sheet.start, var) for var in self._sheet.starts if var in members]
        rows = [*starts, *(partial(self._line, *row) for row in own + apart)]
        blocks = self._limits.equations(rows, lambda row: row())
        return Section([title or kind.capitalize()], blocks, kind=kind)

    def _line(self, var: Var, name: Var | Title | None, defined: bool) -> Line:
        own = self._sheet
        if name is None or name == self._notation.title(var):
            return own.equation(var, note=self._reason(var))
        # A variable keeps its own symbol only if something else refers to it.
        if defined and var not in self._lone:
            return own.equation(var, name)
        sides = own.printer.sides(var, self._shown[var] if defined else own_entry(var))
        return own.line([own.name(name, sides), *sides.values], sides.ranges)

    def _reason(self, var: Var) -> Text:
        """The variables through which the chain rule reaches an adjoint."""
        title = self._notation.title(var)
        if not (self._explained and title and title.letter == "∂"):
            return []
        sources = (self._notation.title(read) for read in self._shown[var].reads)
        subjects = (t.about for t in sources if t and t.letter == "∂" and t.about)
        through = [*map(self._notation.symbol, subjects)]
        return ["via ", *listed(signatures.shortened(through, 3))] if through else []


def _results(f: Any, program: Program) -> list[tuple[Kind, list[Result]]]:
    """The outputs by component, each with its name."""

    def numbered(letter: str, variables: Sequence[Var]) -> list[Result]:
        return [(var, Var(letter, var.shape)) for var in variables]

    outputs = program.outputs[: len(f.program.outputs)]
    if isinstance(f, Bidirectional):
        width = len(f.cod.forward)
        return [
            ("get", numbered("get", outputs[:width])),
            ("put", numbered("put", outputs[width:])),
        ]
    forward = numbered("I", outputs[: len(f.cod)])
    if not isinstance(f, Learner):
        return [("implementation", forward)]
    updates = [Title("U", port) for port in ports(program, "parameter", "state")]
    requests = [Title("r", port) for port in ports(program, "input")]
    rest = iter(outputs[len(f.cod) :])
    return [
        ("implementation", forward),
        ("update", [(next(rest), title) for title in updates]),
        ("request", [(next(rest), title) for title in requests]),
    ]
