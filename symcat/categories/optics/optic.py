"""Optics: a forward map that stores a residual M, and a backward map that reads it.

Residuals pile up under composition, as activations do in backpropagation. Optics that differ by
sliding a map along the residual have one get and one put, and those are what `laws` compares.

>>> from symcat import R
>>> (Optic.opaque("f", R, R, residual=R(2)) >> Optic.opaque("g", R, R, residual=R(3))).residual
R(2) @ R(3)
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from symcat.categories.learner import LearnerBox
from symcat.categories.morphism import Box, Composite, Morphism, Named, Swap, Tensor
from symcat.categories.optics.bidirectional import Bidirectional, Pair, after, plain_map
from symcat.categories.optics.lens import Lens
from symcat.categories.para import Para
from symcat.categories.parametrised import own_params, ports
from symcat.categories.spaces import Space, space
from symcat.categories.wiring import as_para, recast
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.program import Program, unbatched, upstream
from symcat.ir.variables import Constant, Var


class _Passes(NamedTuple):
    forward: Para
    backward: Para  # it keeps the means over a batch, so it is no Para to hand out
    residual: Space
    updates: Space


class Optic(Bidirectional):
    """(A, A′) -> (B, B′), from `forward`: A -> M @ B and `backward`: M @ B′ -> A′.

    If `forward` has parameters P, `backward` gives P′ @ A′, and has no parameters itself. P′ is
    `updates`, by default P.

    >>> import sympy as sp
    >>> from symcat import R
    >>> x, m, u = sp.symbols("x m u")
    >>> Optic(Para([2 * x, x**2], inputs=[x]), Para(m * u, inputs=[m, u]), residual=R).put.I
    (2*u*x,)
    """

    def __init__(
        self,
        forward: Para,
        backward: Para,
        residual: Space,
        updates: Space | None = None,
        *,
        name: str = "optic",
    ) -> None:
        if not isinstance(forward, Para):
            raise SymcatError(f"An optic's forward map must be a Para, not {forward!r}.")
        plain_map(backward, "An optic's backward map")
        M = space(residual, "residual")
        updates = forward.param_space if updates is None else space(updates, "updates")
        dom = Pair(forward.dom, after(updates, backward.cod, "The codomain of backward"))
        cod = Pair(
            after(M, forward.cod, "The codomain of forward"),
            after(M, backward.dom, "The domain of backward"),
        )
        program = _joined(
            _Passes(forward, backward, M, updates), ports(forward.program, "parameter")
        )
        self._initialise(Box(str(name), program, "optic", (forward, backward)), dom, cod)

    @classmethod
    def opaque(cls, name: str, dom: Any, cod: Any, residual: Space, params: Any = None) -> Optic:
        """Any optic of this type with this residual.

        >>> from symcat import R
        >>> Optic.opaque("f", R, R, residual=R).put.I
        (bwd_f(fwd_f1(x), x_2),)
        """
        A, B, P = (cls._object(end) for end in (dom, cod, Space() if params is None else params))
        M = space(residual, "residual")
        forward = Para.opaque(f"fwd_{name}", A.forward, M @ B.forward, P.forward)
        backward = Para.opaque(f"bwd_{name}", M @ B.backward, P.backward @ A.backward)
        return cls(forward, backward, M, P.backward, name=name)

    @classmethod
    def from_lens(cls, lens: Any) -> Any:
        """The optic whose residual is just what the lens's put reads of its forward pass.

        >>> from symcat import nn
        >>> Optic.from_lens(Lens.derivative(nn.activation(nn.sigmoid))).forward.I
        (1/(1 + exp(-x)), 1/(1 + exp(-x)))
        """
        if isinstance(lens, Pair):
            return lens
        if not isinstance(lens, Lens):
            raise SymcatError(f"from_lens takes a Lens, not {lens!r}.")
        program, (outputs, updates, requests) = lens.program, lens.results
        params, inputs = ports(program, "parameter", "state"), ports(program, "input")
        early = upstream(program.steps, outputs) | {*params, *inputs}
        late = [body for var, body in program.definitions.items() if var not in early]
        read = dict.fromkeys([*(var for body in late for var in body.reads), *updates, *requests])
        stored = tuple(var for var in read if var in early and not isinstance(var, Constant))
        forward = as_para("forward", program, params, inputs, stored + outputs)
        back = stored + ports(program, "target")
        backward = as_para("backward", program, (), back, updates + requests, batched=True)
        # The lens's own ports tell weights from an optimiser's state, which a Para's cannot.
        passes = _Passes(forward, backward, Space.of(stored), Space.of(updates))
        joined = _joined(passes, params, inputs)
        form = LearnerBox(str(lens), joined, "optic", (forward, backward), lens._objectives)
        return cls.of(form, lens.dom, lens.cod)

    @classmethod
    def derivative(cls, f: Any) -> Any:
        """The functor f ↦ (f, R[f]), storing the values that backpropagation needs.

        >>> from symcat import nn
        >>> Optic.derivative(nn.multiply()).residual, Optic.derivative(nn.add()).residual
        (R @ R, Space())
        """
        return cls.from_lens(Lens.derivative(f))

    def to_lens(self) -> Lens:
        """The lens with this get and put: the same optic, slid until its residual is P @ A."""
        form = LearnerBox(str(self), self.program, "converted", (self,), self._objectives)
        return Lens.of(form, self.dom, self.cod)

    def reparametrise(self, eta: Bidirectional) -> Optic:
        """This optic with new parameters. `eta` has none, and goes from the new to the old."""
        return Optic.from_lens(self.to_lens().reparametrise(eta))

    @cached_property
    def _passes(self) -> _Passes:
        return self.fold(_passes, origins=False)

    @property
    def forward(self) -> Para:
        """A -> M @ B, with the parameters P."""
        return self._passes.forward

    @property
    def backward(self) -> Para:
        """M @ B′ -> P′ @ A′."""
        program = (own := self._passes.backward).program
        if unbatched(program.steps) == program.steps:
            return own
        return as_para(str(own), program, (), program.inputs, program.outputs)

    @property
    def residual(self) -> Space:
        """M."""
        return self._passes.residual

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        """(P, A, B′) -> (B, P′, A′)."""
        if isinstance(self.form, Box):
            return self.form.program
        return _joined(self._passes, own_params(self))


def _passes(f: Morphism, parts: tuple[_Passes, ...]) -> _Passes:
    """The definition of Para(Optic), as string diagrams in Para."""
    swap, none = Para.swap, Space()
    match f.form:
        case Box(parts=(Para() as forward, Para() as backward)):
            M = forward.cod[: len(forward.cod) - len(f.cod.forward)]
            P = backward.cod[: len(backward.cod) - len(f.dom.backward)]
            return _Passes(forward, backward, M, P)
        case Composite((first, _)):
            (f1, b1, M, P), (f2, b2, N, Q) = parts
            backward = (
                M @ b2
                >> swap(M, Q) @ first.cod.backward
                >> Q @ b1
                >> swap(Q, P) @ first.dom.backward
            )
            return _Passes(f1 >> M @ f2, backward, M @ N, P @ Q)
        case Tensor((left, right)):
            (f1, b1, M, P), (f2, b2, N, Q) = parts
            forward = f1 @ f2 >> M @ swap(left.cod.forward, N) @ right.cod.forward
            backward = (
                M @ swap(N, left.cod.backward) @ right.cod.backward
                >> b1 @ b2
                >> P @ swap(left.dom.backward, Q) @ right.dom.backward
            )
            return _Passes(forward, backward, M @ N, P @ Q)
        case Named():
            return parts[0]
        case Swap(width):
            A, B = f.dom[:width], f.dom[width:]
            return _Passes(swap(A.forward, B.forward), swap(B.backward, A.backward), none, none)
    return _Passes(Para.id(f.dom.forward), Para.id(f.dom.backward), none, none)


def _joined(passes: _Passes, params: Sequence[Var], inputs: Sequence[Var] = ()) -> Program:
    """Both passes as one program, with the residual handed from one to the other."""
    forward, backward, width = passes.forward.program, passes.backward.program, len(passes.residual)
    given = (*params, *(inputs or ports(forward, "input")))
    targets = recast(backward.inputs[width:], "target")
    builder = Builder()
    results = builder.inline(forward, given)
    returned = builder.inline(backward, results[:width] + targets)
    return builder.build(given + targets, results[width:] + returned)
