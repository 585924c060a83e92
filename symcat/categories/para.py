"""Para: parametrised smooth maps (the thesis's Proposition 1).

>>> import sympy as sp
>>> p, x = sp.symbols("p x")
>>> scale = Para(p * x, params=[p], inputs=[x])
>>> (scale >> scale).I, (scale @ scale).I
((p*p_2*x,), (p*x, p_2*x_2))
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from symcat.categories.morphism import Box, Composite, Morphism, Named, Origin, Swap, Tensor
from symcat.categories.parametrised import Parametrised, Wires, declared_ports, listed, ports
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import shared_names
from symcat.ir.builder import Builder
from symcat.ir.index import axes
from symcat.ir.noise import without_noise
from symcat.ir.program import Program
from symcat.ir.stack import Deferred, run
from symcat.ir.terms import Call, own_entry, part
from symcat.ir.variables import Label, Opaque, Var


class Para(Parametrised):
    """A map I: P × A → B, given by an expression for each output.

    >>> import sympy as sp
    >>> p, x = sp.symbols("p x")
    >>> Para([p * x, x**2], params=[p], inputs=[x], name="f")
    Para f: R -> R @ R
    """

    def __init__(self, I: Any, params: Any = (), inputs: Any = (), *, name: str = "f") -> None:
        variables = declared_ports(parameter=params, input=inputs)
        builder = Builder()
        reader = Reader(builder, variables)
        reader.expect(listed(I))
        outputs = [reader.define(output, "h") for output in listed(I)]
        program = builder.build(list(variables.values()), outputs)
        shared_names(program)
        self._initialise(Box(str(name), program), *_type(program))

    @classmethod
    def box(cls, label: str, program: Program, origin: Origin = "", *parts: Morphism) -> Para:
        """A program as a morphism. Its inputs are the parameters, then those of port "input"."""
        return cls.of(Box(label, program, origin, parts), *_type(program))

    @classmethod
    def opaque(cls, name: str, dom: Space, cod: Space, params: Space | None = None) -> Para:
        """Any smooth map of this type. What is proved of it holds for them all.

        >>> from symcat import R
        >>> Para.opaque("f", R, R, params=R).I
        (f(p, x),)
        """
        builder = Builder(inputs := opaque_ports(params, dom))
        outputs = opaque_results(builder, str(name), inputs, space(cod, "cod"), "h")
        return cls.box(str(name), builder.build(inputs, outputs))

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        """(parameters, inputs) -> outputs."""
        if isinstance(self.form, Box):
            return self.form.program
        params, inputs = self._new_ports()
        builder = Builder(inputs)
        outputs = run(_implement(self, builder, iter(params), tuple(inputs)))
        return builder.build([*params, *inputs], outputs)

    def reparametrise(self, eta: Para) -> Para:
        """This map with new parameters. `eta` has none itself, and maps the new to the old.

        >>> import sympy as sp
        >>> p, q, x = sp.symbols("p q x")
        >>> Para(x + p, params=[p], inputs=[x]).reparametrise(Para(q / 2, inputs=[q])).I
        (q/2 + x,)
        """
        check_reparametrisation(eta, self.param_space)
        # A parameter that is handed on keeps its initial value.
        plain = without_noise(eta.program)
        pairs = zip(plain.outputs, self.program.inputs, strict=False)
        starts = {plain.definition(new): old.initial for new, old in pairs}
        params = [
            replace(
                x,
                port="parameter",
                initial=starts.get(own_entry(x)) if x.initial is None else x.initial,
            )
            for x in eta.program.inputs
        ]
        inputs = ports(self.program, "input")
        builder = Builder()
        outputs = builder.inline(self.program, [*builder.inline(eta.program, params), *inputs])
        program = builder.build([*params, *inputs], outputs)
        return Para.box(f"{eta}*({self})", program, "reparametrise", self, eta)


def _implement(f: Morphism, builder: Builder, params: Iterator[Var], a: Wires) -> Deferred[Wires]:
    """Write the equations of f at the inputs `a`, taking its parameters as they come."""
    match f.form:
        case Box(program=program):
            own = itertools.islice(params, len(program.inputs) - len(a))
            return builder.inline(program, [*own, *a])
        case Composite((first, second)):
            b = yield _implement(first, builder, params, a)
            return (yield _implement(second, builder, params, b))
        case Tensor((left, right)):
            b = yield _implement(left, builder, params, a[: len(left.dom)])
            return b + (yield _implement(right, builder, params, a[len(left.dom) :]))
        case Named(parts=(inner,)):
            return (yield _implement(inner, builder, params, a))
        case Swap(width):
            return a[width:] + a[:width]
    return a


def _type(program: Program) -> tuple[Space, Space]:
    return Space.of(ports(program, "input")), Space.of(program.outputs)


def check_reparametrisation(eta: Any, params: Space) -> None:
    """Check that `eta` is a map without parameters into these parameters."""
    if not isinstance(eta, Para) or eta.param_space:
        raise SymcatError(f"A reparametrisation must be a Para without parameters, not {eta!r}.")
    if eta.cod != params:
        raise SymcatError(f"{eta} gives {eta.cod}, but must give the parameters, {params}.")


def opaque_ports(params: Space | None, dom: Space) -> Wires:
    inputs = space(Space() if params is None else params, "params").variables("p", "parameter")
    return inputs + space(dom, "dom").variables("x", "input")


def opaque_results(
    builder: Builder,
    name: str,
    arguments: Sequence[Var],
    cod: Space,
    result: str,
    label: Label = "value",
) -> list[Var]:
    """The outputs of an unspecified function of these arguments."""
    if any(cod.ranges):
        raise SymcatError(f"An opaque map is smooth, so it cannot give the integers in {cod}.")
    builder.require(size - 1 for shape in cod.wires for size in shape)
    shapes, outputs = tuple(var.shape for var in arguments), []
    for number, shape in enumerate(cod.wires, 1):
        is_part = len(cod) > 1
        function = Opaque(f"{name}{number}" if is_part else name, shapes, shape, is_part=is_part)
        call = Call(function, tuple(map(part, arguments)), axes(len(shape)), ())
        outputs.append(builder.define(result, shape, call, label))
    return outputs
