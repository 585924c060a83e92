"""Lenses: a get, and a put that sees the input again.

>>> import sympy as sp
>>> x = sp.Symbol("x")
>>> square = Lens.derivative(Para(x**2, inputs=[x]))
>>> (square >> square).put.I
(4*u*x**3,)
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

from symcat.categories.composition import passes
from symcat.categories.descent.loss import ErrorFunction, Objective
from symcat.categories.learner import Learner, LearnerBox
from symcat.categories.morphism import Box, Composite
from symcat.categories.optics.bidirectional import Bidirectional, Pair, after
from symcat.categories.optics.means import batch_mean, deferred, separate
from symcat.categories.optics.naming import new_params
from symcat.categories.para import Para
from symcat.categories.parametrised import Wires, own_params, ports, state_last
from symcat.categories.spaces import R, Space, space
from symcat.categories.wiring import recast
from symcat.errors import SymcatError
from symcat.frontend.sympy.reader import Reader
from symcat.ir.builder import Builder, Instance
from symcat.ir.derivative import reverse
from symcat.ir.program import Program
from symcat.ir.stack import run
from symcat.ir.terms import own_entry


class Lens(Bidirectional):
    """(A, A′) -> (B, B′), from `get`: A -> B and `put`: A @ B′ -> A′.

    If `get` has parameters P, so has `put`, and it gives P′ @ A′. P′ is `updates`, by default P.

    >>> import sympy as sp
    >>> x, y, new = sp.symbols("x y new")
    >>> Lens(Para(x, inputs=[x, y]), Para([new, y], inputs=[x, y, new]), name="first")
    Lens first: Pair(R @ R) -> Pair(R)
    """

    def __init__(
        self, get: Para, put: Para, updates: Space | None = None, *, name: str = "lens"
    ) -> None:
        if not (isinstance(get, Para) and isinstance(put, Para)):
            raise SymcatError(f"A Lens is made of two Paras, not of {get!r} and {put!r}.")
        if put.param_space != get.param_space:
            raise SymcatError(
                f"get and put share their parameters, but get has {get.param_space} and put has "
                f"{put.param_space}. List the same ones in both."
            )
        updates = get.param_space if updates is None else space(updates, "updates")
        cod = Pair(get.cod, after(get.dom, put.dom, "The domain of put"))
        dom = Pair(get.dom, after(updates, put.cod, "The codomain of put"))
        given = get.program.inputs
        inputs = (*given, *recast(put.program.inputs[len(given) :], "target"))
        builder = Builder()
        outputs = builder.inline(get.program, given) + builder.inline(put.program, inputs)
        self._initialise(Box(str(name), builder.build(inputs, outputs)), dom, cod)

    @classmethod
    def opaque(cls, name: str, dom: Any, cod: Any, params: Any = None) -> Lens:
        """Any lens of this type, with unrelated functions as its get and put.

        >>> from symcat import R
        >>> Lens.opaque("f", R, R).put.I
        (put_f(x, x_2),)
        """
        A, B, P = (cls._object(end) for end in (dom, cod, Space() if params is None else params))
        get = Para.opaque(f"get_{name}", A.forward, B.forward, P.forward)
        put = Para.opaque(f"put_{name}", A.forward @ B.backward, P.backward @ A.backward, P.forward)
        return cls(get, put, P.backward, name=name)

    @classmethod
    def derivative(cls, f: Any) -> Any:
        """The functor f ↦ (f, R[f]), lifted to Para: put gives the parameters' gradient too.

        >>> from symcat import nn
        >>> Lens.derivative(nn.scalar()).put.I
        (u*x, p*u)
        """
        if isinstance(f, Space):
            return Pair(f)
        if not isinstance(f, Para):
            raise SymcatError(f"A derivative is taken of a Para, not of {f!r}.")
        builder, given, seeds = Builder(), f.program.inputs, f.cod.variables("u", "target")
        outputs = builder.inline(f.program, given)
        gradients = reverse(builder, list(zip(outputs, seeds, strict=True)), given)
        program = builder.build([*given, *seeds], [*outputs, *gradients])
        return cls.of(Box(f"R({f})", program, "derivative", (f,)), Pair(f.dom), Pair(f.cod))

    @classmethod
    def of_loss(cls, loss: ErrorFunction, wires: Space, *, inverse: bool = False) -> Lens:
        """The identity forwards. Backwards it turns a target into ∂e/∂x, or does the `inverse`.

        >>> from symcat import R, losses
        >>> Lens.of_loss(losses.quadratic, R).put.I
        (x - y,)
        """
        if not isinstance(loss, ErrorFunction):
            raise SymcatError(f"loss must come from losses or from Loss(...), not {loss!r}.")
        a = space(wires, "wires").variables("x", "input")
        b, builder = wires.variables("g" if inverse else "y", "target"), Builder(a)
        put = loss.inverse if inverse else loss.slope
        program = builder.build(a + b, [*a, *(put(builder, *xy) for xy in zip(a, b, strict=True))])
        name = f"{loss}⁻¹" if inverse else str(loss)
        goals = None if inverse else tuple(Objective(loss.fitted(x)) for x in a)
        return cls.of(LearnerBox(name, program, objectives=goals), Pair(wires), Pair(wires))

    @classmethod
    def rate(cls, rate: Any, wires: Space = R) -> Lens:
        """A learning rate: the lens to the unit whose put is this constant, in each entry.

        >>> Lens.rate(-1), Lens.rate(-1).put.I
        (Lens rate: Pair(R) -> Pair(Space()), (-1,))
        """
        builder = Builder(a := space(wires, "wires").variables("l", "input"))
        if (value := Reader(builder, {}).define(rate, "alpha")).shape:
            raise SymcatError(f"A rate must be a scalar, not the array {rate}.")
        rates = [builder.define("alpha", x.shape, own_entry(value)) for x in a]
        return cls.of(Box("rate", builder.build(a, rates)), Pair(wires), Pair(Space()))

    @classmethod
    def from_learner(cls, learner: Any) -> Any:
        """The parametrised lens whose get is I and whose put is (U, r).

        >>> from symcat import R
        >>> Lens.from_learner(Learner.opaque("f", R, R, params=R)).put.I
        (U_f(p, x, y), r_f(p, x, y))
        """
        if isinstance(learner, Space):
            return Pair(learner)
        if not isinstance(learner, Learner):
            raise SymcatError(f"from_learner takes a Learner, not {learner!r}.")
        form = LearnerBox(
            str(learner), learner.program, "converted", (learner,), learner.objectives
        )
        return cls.of(form, Pair(learner.dom), Pair(learner.cod))

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        """(P, A, B′) -> (B, P′, A′)."""
        if isinstance(self.form, Box):
            return self.form.program
        params, ends = own_params(self), _ends(self)
        builder = Builder(ends[0] + ends[1])
        outputs, put = run(passes(self, builder, iter(params), ends[0]))
        updates, requests = run(put(ends[1]))
        return builder.build([*params, *ends[0], *ends[1]], outputs + updates + requests)

    def reparametrise(self, eta: Bidirectional) -> Lens:
        """This lens with new parameters. `eta` has none itself, and goes from the new to the old.

        >>> from symcat import R, nn, optimisers
        >>> Lens.derivative(nn.scalar()).reparametrise(optimisers.plain().lens(R, step=1)).put.I
        (p - u*x, p*u)
        """
        if not isinstance(eta, Bidirectional) or eta.param_space:
            raise SymcatError(f"Reparametrise by a lens or optic without parameters, not {eta!r}.")
        if eta.cod != self.param_space:
            raise SymcatError(
                f"{eta} ends in {eta.cod}, but must end in the parameters, {self.param_space}."
            )
        if isinstance(eta.form, Composite) and eta.program.noise:
            outer, inner = eta.form.parts  # so that a mean can stand between them
            return self.reparametrise(inner).reparametrise(outer)  # type: ignore[arg-type]
        new = new_params(eta, ports(self.program, "parameter", "state"))
        builder, others = Builder(), ports(self.program, "input", "target")
        rule, width = Instance(builder, eta.program), len(eta.cod.forward)
        rule.bind(ports(eta.program, "input"), new)
        old = rule.compute(eta.program.outputs[:width])
        waits = separate(eta.program)
        own = deferred(self.program, [*compress(self.results[1], waits)])
        results = builder.inline(own, old + others)
        first, last = len(self.cod.forward), len(results) - len(self.dom.backward)
        back = [
            x if is_separate else batch_mean(builder, x, x.about or x, is_provisional=True)
            for x, is_separate in zip(results[first:last], waits, strict=True)
        ]
        rule.bind(ports(eta.program, "target"), back)
        updates = rule.compute(eta.program.outputs[width:])
        program = builder.build([*new, *others], results[:first] + updates + results[last:])
        form = LearnerBox(
            f"{eta}*({self})", program, "reparametrise", (self, eta), self._objectives
        )
        return Lens.of(form, self.dom, self.cod)

    def to_learner(self) -> Learner:
        """The learner with I = get and (U, r) = put. Each wire must have one type both ways."""
        for what, pair in (("dom", self.dom), ("cod", self.cod), ("param_space", self.param_space)):
            if pair.forward != pair.backward:
                raise SymcatError(
                    f"A learner needs one type both ways, but the {what} of {self} is {pair}."
                )
        outputs, updates, requests = self.results
        params = ports(self.program, "parameter", "state")
        program = replace(
            self.program,
            inputs=(*state_last(params, params), *ports(self.program, "input", "target")),
            outputs=(*outputs, *state_last(params, updates), *requests),
        )
        goals = own if (own := self._objectives) and all(own) else None
        return Learner.box(str(self), program, "converted", self, objectives=goals)


def _ends(f: Lens) -> tuple[Wires, Wires]:
    """Variables for A and B′, named as the first and last boxes name them if those span them."""
    boxes = list(f.boxes())
    a = ports(boxes[0].program, "input") if boxes else ()
    b = ports(boxes[-1].program, "target") if boxes else ()
    A, B = f.dom.forward, f.cod.backward
    return (
        recast(a, "input") if Space.of(a) == A else A.variables("x", "input"),
        recast(b, "target") if Space.of(b) == B else B.variables("y", "target"),
    )
