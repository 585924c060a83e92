"""A lowered program as the source of a Python function. No name or text of the user's enters it."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symcat.compiler.python.expressions import Snippets
from symcat.ir.index import Letter, Table
from symcat.ir.primitives import PRIMITIVES, Primitive
from symcat.ir.program import Equation, Program, Scan, Step, equations
from symcat.ir.variables import Var


@dataclass(frozen=True)
class Dialect:
    """What differs between array libraries. The last three fields are templates."""

    imports: str
    helpers: Mapping[str, str]  # the source of each function that expressions may call
    spelling: Callable[[Primitive], str]
    decorator: str
    store: str  # sets {array} at {index} to {value}
    loop: str  # runs {body} for each {time} in {steps}, changing the arrays {carried}


def source(program: Program, dtype: Any, dialect: Dialect) -> str:
    """A module that needs only its array library, and defines `program`."""
    writer = _FunctionBody(program, dialect)
    lines = [*writer.steps(program.steps, {}), f"return ({writer.listed(program.outputs)})"]
    body = textwrap.indent("\n".join(lines), "    ")
    parameters = writer.listed(program.inputs).rstrip(",")
    constants = [f"real = np.{np.dtype(dtype).name}"]
    constants += (f"{name} = numpy.array({list(table)})" for table, name in writer.tables.items())
    constants += (
        f"{name} = {dialect.spelling(row)}"
        for name, row in PRIMITIVES.items()
        if name not in dialect.helpers and re.search(rf"(?<![.\w]){name}\(", body)
    )
    parts = [
        "\n".join([dialect.imports, "", *constants]),
        *(text for name, text in dialect.helpers.items() if re.search(rf"\b{name}\(", body)),
        f"{dialect.decorator}def program({parameters}):\n{body}",
    ]
    return "\n\n\n".join(parts) + "\n"


def executed(text: str) -> Callable[..., tuple[Any, ...]]:
    """The function that generated source defines."""
    namespace: dict[str, Any] = {}
    exec(compile(text, "<symcat>", "exec"), namespace)
    return namespace["program"]


class _FunctionBody:
    def __init__(self, program: Program, dialect: Dialect) -> None:
        variables = (*program.inputs, *program.definitions)
        self._names = {
            var: f"{_STEMS[var.port or var.label]}{n}" for n, var in enumerate(variables)
        }
        self._dialect = dialect
        self.tables: dict[Table, str] = {}

    def listed(self, variables: Iterable[Var]) -> str:
        return " ".join(f"{self._names[var]}," for var in variables)

    def steps(self, steps: Sequence[Step], times: Mapping[Letter, str]) -> Iterator[str]:
        for step in steps:
            if isinstance(step, Scan):
                yield from self._scan(step, times)
            else:
                yield from self._equation(step, times)

    def _scan(self, scan: Scan, times: Mapping[Letter, str]) -> Iterator[str]:
        variables = [equation.var for equation in equations(scan.body)]
        for var in () if times else variables:
            yield f"{self._names[var]} = np.zeros({var.shape}, real)"
        time, count = f"t{scan.axis}", int(scan.steps)
        body = "\n".join(self.steps(scan.body, {**times, Letter("axis", scan.axis): time}))
        yield self._dialect.loop.format(
            time=time,
            steps=f"{count - 1}, -1, -1" if scan.reverse else count,
            carried=self.listed(variables),
            body=textwrap.indent(body, "    "),
        )

    def _equation(self, equation: Equation, times: Mapping[Letter, str]) -> Iterator[str]:
        sizes = {Letter("axis", n): int(size) for n, size in enumerate(equation.var.shape)}
        arrays = Snippets(self._names, self.tables, sizes, times)
        name, running = self._names[equation.var], tuple(k for k in sizes if k not in times)
        value = arrays.spread(arrays.term(equation.body), running)
        yield from arrays.lines
        if times:
            index = ", ".join(times.get(letter, ":") for letter in sizes)
            yield self._dialect.store.format(array=name, index=index, value=value)
        else:
            yield f"{name} = {value}"


_STEMS = {
    "parameter": "p",
    "state": "s",
    "input": "x",
    "noise": "m",
    "target": "y",
    "constant": "c",
    "value": "v",
    "adjoint": "d",
    "update": "new",
    "request": "r",
    "error": "e",
}
