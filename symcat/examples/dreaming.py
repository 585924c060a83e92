"""Deep dreaming: follow a learner's requests until its input is what it calls the chosen label."""

import numpy as np

from symcat.compiler.backend import NpArray, Params
from symcat.errors import SymcatError
from symcat.training.model import Model

_STEPS = 60
_DAMPING = 0.05  # the most that one request may change a pixel
_NOISE = 0.5  # how much of a random picture is mixed into the one that a request is made at


def dream(model: Model, params: Params, label: int, pictures: NpArray, seed: int = 0) -> NpArray:
    """An 8-bit picture, with the shape of one of `pictures`, that the model assigns to the label.

    A request is a gradient step of size 1, which may overshoot or be tiny. So each is damped to a
    fixed length, and the pixels are clipped to their range. Left to itself it would draw noise, to
    which a network reacts strongly. So the dream starts as the mean of the unlabelled `pictures`,
    and moves along the directions in which those vary. The model's loss must be quadratic, so that
    its request is the input less the gradient.
    """
    shape = tuple(map(int, model.morphism.dom.wires[0]))
    mean = pictures.mean(0, dtype=float).ravel()
    spread = pictures.reshape(len(pictures), -1) - mean
    random, picture = np.random.default_rng(seed), mean
    for step in range(20 * _STEPS):
        pixels = (255 * picture).round().astype(np.uint8)
        if step >= _STEPS and model.I(params, pixels.reshape(shape) / 255).argmax() == label:
            return pixels.reshape(pictures.shape[1:])
        seen = (picture + _NOISE * spread[random.integers(len(spread))]).reshape(shape)
        # Only the label's score is to change: lowering its rivals' can leave nothing at all.
        target = np.array(model.I(params, seen))
        target[label] += 1
        asked = (model.r(params, seen, target) - seen).ravel()
        change = np.einsum("n,np->p", np.einsum("np,p->n", spread, asked), spread)
        if (largest := abs(change).max()) > 0:
            picture = np.clip(picture + _DAMPING * change / largest, 0, 1)
    raise SymcatError(f"The network's requests do not lead to a {label}. Train it for longer.")
