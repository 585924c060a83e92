"""Supervised learning as a composite of lenses: a model, a loss and a learning rate.

    A  ──►┌───────┐──► B  ──►┌──────┐──► L  ──►┌──────┐
          │ model │          │ loss │          │ rate │
    A′ ◄──└───────┘◄── B′ ◄──└──────┘◄── L′ ◄──└──────┘

This follows Cruttwell, Gavranović, Ghani, Wilson and Zanasi, *Categorical Foundations of
Gradient-Based Learning*. The model's parameters are trained, and the loss's are given.
"""

from symcat.categories.descent.loss import Joint
from symcat.categories.learner import Learner, LearnerBox
from symcat.categories.optics.bidirectional import Bidirectional, Pair
from symcat.categories.optics.lens import Lens
from symcat.categories.optics.optic import Optic
from symcat.categories.parametrised import ports
from symcat.categories.wiring import recast
from symcat.errors import SymcatError
from symcat.ir.builder import Builder


def supervised(model: Bidirectional, loss: Bidirectional, rate: Bidirectional) -> Learner:
    """The learner of `model >> loss >> rate`, whose targets are the loss's parameters.

    Each part is a lens or an optic. I is the model's get, and U and r are the composite's put.

    >>> from symcat import R, losses, nn, optimisers
    >>> model = Lens.derivative(nn.scalar()).reparametrise(optimisers.plain().lens(R, step=1))
    >>> supervised(model, Lens.derivative(losses.quadratic.para(R)), Lens.rate(1)).U
    (p - x*(p*x - y),)
    """
    model, loss, rate = _lens(model, "model"), _lens(loss, "loss"), _lens(rate, "rate")
    if rate.cod or rate.param_space:
        raise SymcatError(
            f"A rate is a lens to the unit without parameters, as Lens.rate gives, not {rate!r}."
        )
    if (B := loss.dom.forward) != loss.param_space.forward:
        raise SymcatError(
            f"A loss's parameters are its targets, so they must be {B} as its inputs are. Those "
            f"of {loss} are {loss.param_space.forward}."
        )
    if loss.program.noise:
        raise SymcatError(f"The loss {loss} draws noise. Put that layer at the end of the model.")
    closed = loss >> rate
    x, y = ports(loss.program, "input"), recast(ports(loss.program, "parameter", "state"), "target")
    builder = Builder()
    slopes = builder.inline(closed.program, y + x)[len(closed.param_space.backward) :]
    errors = tuple(Joint(loss.get.program, wire) for wire in range(len(B)))
    box = LearnerBox(str(closed), builder.build(x + y, x + slopes), "", (closed,), errors)
    return (model >> Lens.of(box, loss.dom, Pair(B))).to_learner()


def _lens(part: Bidirectional, role: str) -> Lens:
    if not isinstance(part, Lens | Optic):
        raise SymcatError(
            f"The {role} must be a lens or an optic, not {part!r:.60}. Lens.derivative makes one "
            "of a Para, and Lens.rate of a number."
        )
    return part.to_lens() if isinstance(part, Optic) else part
