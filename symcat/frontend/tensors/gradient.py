"""Gradients of tensors, as further tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import fusion
from symcat.frontend.tensors.entrywise import astype
from symcat.frontend.tensors.node import Node, adopted, shown
from symcat.frontend.tensors.operands import finite
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.program import Equation, Program, filtered, rewritten
from symcat.ir.terms import ONE, Entry, Term, own_entry
from symcat.ir.variables import Var


def grad(loss: Any, wrt: Any) -> Any:
    """The gradient of a scalar in a tensor, of that tensor's shape. A list gives a tuple.

    The tensor may be a declared one or a step on the way. The result can be differentiated again.

    >>> import numpy as np, symcat as sc
    >>> x = sc.tensor("x", 3)
    >>> slope = grad((x**3).sum(), x)
    >>> sc.verify(slope, 3 * x**2), sc.verify(grad(slope.sum(), x), 6 * x)
    (proved, proved)
    """
    value = finite(loss, "grad")
    if value.shape:
        raise SymcatError(
            f"grad takes a scalar, not the shape {shown(value.shape)}. Sum it first, or weigh it "
            "with an incoming gradient d, as in (d * y).sum()."
        )
    is_several = isinstance(wrt, list | tuple)
    nodes = [finite(x, "grad") for x in (wrt if is_several else [wrt])]
    results = tuple(map(Tensor, _gradients(astype(value, float), nodes)))
    return results if is_several else results[0]


def _gradients(loss: Node, wrt: Sequence[Node]) -> list[Node]:
    steps, kept = fusion.ancestors([loss]), {x.var for x in wrt}
    for x in wrt:
        if x.kind != "float":
            raise SymcatError("Integers and masks carry no gradient. Leave them out of grad.")
        if x.body is not None:
            _check_step(x, steps)
    forward, builder = fusion.program([loss], kept), Builder()
    builder.require(forward.premises)
    builder.steps += forward.steps
    seed = builder.define("one", (), ONE)
    slopes = reverse(builder, [(forward.outputs[0], seed)], [x.var for x in wrt])

    def seeded(term: Term) -> Term:
        return ONE if isinstance(term, Entry) and term.var is seed else term

    own = filtered(builder.build((), slopes).steps, lambda var: var not in forward.definitions)
    backward = [*rewritten(own, seeded)]
    # Each result has a variable of its own, which says what it is the gradient in.
    results = [Var(f"d{x.var.name}", x.shape, about=x.var, label="adjoint") for x in wrt]
    backward += (Equation(x, own_entry(slope)) for x, slope in zip(results, slopes, strict=True))
    nodes = adopted(Program((), tuple(backward), tuple(results)), [loss, *wrt])
    fused = frozenset(x.var for x in steps if x.body and not x.is_named) - kept
    return [replace(node, is_named=True, bypassed=fused) for node in nodes]


def _check_step(x: Node, steps: Sequence[Node]) -> None:
    """Refuse a computed tensor unless the loss's steps read it, and only by its variable."""
    if all(step.var is not x.var for step in steps):
        raise SymcatError(
            "grad takes a declared tensor, or the very tensor that the scalar was computed "
            "from. For a part, as in W[0], index the gradient instead."
        )
    declared = (y.var for y in fusion.ancestors([x]) if y.body is None and not y.bypassed)
    own = {x.var, *declared}
    if any(not own.isdisjoint(step.bypassed) for step in steps):
        raise SymcatError(
            "The scalar may use this step through a SymPy expression or an earlier gradient, where "
            "it is written out and its slope would be missed. Keep it a tensor throughout, and "
            "give it a name with .named before the earlier grad."
        )
