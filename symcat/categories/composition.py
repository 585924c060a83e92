"""How morphisms with a backward pass compose: the thesis's Proposition 2, for Learn and for Lens.

Forwards, the first morphism's outputs are the second's inputs. Backwards, the second's requests are
the first's targets. Para has its own composition, so that a functor from it can fail to be one.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, assert_never

from symcat.categories.morphism import Box, Composite, Identity, Morphism, Named, Swap, Tensor
from symcat.categories.parametrised import Wires, ports
from symcat.categories.spaces import Space
from symcat.ir.builder import Builder, Instance
from symcat.ir.stack import Deferred
from symcat.ir.variables import Var

# From targets to the updated parameters and the requests.
Backward: TypeAlias = Callable[[Wires], Deferred[tuple[Wires, Wires]]]


def passes(
    f: Morphism, builder: Builder, params: Iterator[Var], a: Wires
) -> Deferred[tuple[Wires, Backward]]:
    """Write the equations of I at the inputs `a`. The function returned writes those of U and r."""
    match form := f.form:
        case Box(program=program):
            own, instance = ports(program, "parameter", "state"), Instance(builder, program)
            instance.bind(own + ports(program, "input"), [*itertools.islice(params, len(own)), *a])
            width = _widths(f.cod)[0]

            def box(target: Wires) -> Deferred[tuple[Wires, Wires]]:
                yield from ()
                instance.bind(ports(program, "target"), target)
                results = instance.compute(program.outputs[width:])
                cut = len(results) - _widths(f.dom)[1]
                return results[:cut], results[cut:]

            return instance.compute(program.outputs[:width]), box
        case Composite((first, second)):
            b, first_back = yield passes(first, builder, params, a)
            c, second_back = yield passes(second, builder, params, b)

            def composite(target: Wires) -> Deferred[tuple[Wires, Wires]]:
                second_update, request = yield second_back(target)
                first_update, request = yield first_back(request)
                return first_update + second_update, request

            return c, composite
        case Tensor((left, right)):
            b, left_back = yield passes(left, builder, params, a[: _widths(left.dom)[0]])
            d, right_back = yield passes(right, builder, params, a[_widths(left.dom)[0] :])

            def tensor(target: Wires) -> Deferred[tuple[Wires, Wires]]:
                left_update, left_request = yield left_back(target[: _widths(left.cod)[1]])
                right_update, right_request = yield right_back(target[_widths(left.cod)[1] :])
                return left_update + right_update, left_request + right_request

            return b + d, tensor
        case Named():
            return (yield passes(form.parts[0], builder, params, a))
        case Swap(width):
            return _swapped(f.dom[:width], a)
        case Identity():
            return _swapped(f.dom[:0], a)
    assert_never(form)


def _widths(end: Any) -> tuple[int, int]:
    """How many wires run forwards and backwards: a learner's run both ways, a lens's may not."""
    return (len(end),) * 2 if isinstance(end, Space) else (len(end.forward), len(end.backward))


def _swapped(moved: Any, a: Wires) -> tuple[Wires, Backward]:
    def unswap(target: Wires) -> Deferred[tuple[Wires, Wires]]:
        yield from ()
        cut = len(target) - _widths(moved)[1]
        return (), target[cut:] + target[:cut]

    return a[_widths(moved)[0] :] + a[: _widths(moved)[0]], unswap
