"""The slides' image recogniser: 4,096 pixels, and a first layer whose neurons see small patches."""

import itertools

import numpy as np
import sympy as sp

from symcat.categories.para import Para
from symcat.compiler.backend import NpArray, Params
from symcat.nn import dense
from symcat.nn.nnet import NNet
from symcat.training.model import Model

SIDE, PATCH, DETECTORS = 64, 10, 4  # each patch has this many neurons
CORNERS = range(9, 46, 6)  # of the patches, along each side; digits leave the margin blank


def network() -> Para:
    """A locally connected NNet layer, which shares no weights, and then a dense one."""
    patches = [
        [SIDE * (top + i) + left + j for i, j in itertools.product(range(PATCH), repeat=2)]
        for top, left, _ in itertools.product(CORNERS, CORNERS, range(DETECTORS))
    ]
    connections = [(neuron, pixel) for neuron, patch in enumerate(patches) for pixel in patch]
    local = NNet.functor(sp.tanh)(NNet.layer(SIDE**2, len(patches), connections))
    return local >> dense(len(patches), 10)


def enlarged(images: NpArray) -> NpArray:
    """Digits as 64×64 pictures with values from 0 to 1, by linear interpolation."""
    size = images.shape[-1]
    centres = (np.arange(SIDE) + 0.5) * size / SIDE - 0.5
    weights = np.maximum(0, 1 - abs(centres[:, None] - np.arange(size))).astype(np.float32)
    return weights @ images @ (weights.T / 255)


def start(model: Model, seed: int) -> Params:
    """The first layer starts faint, so that its picture shows what was learnt and not noise."""
    weights, *others = model.init(seed)
    return weights / 20, *others


def detectors(params: Params) -> NpArray:
    """An RGB picture of each neuron's weights, at its patch: red is positive and blue negative."""
    n = len(CORNERS)
    weights = params[0].reshape(n, n, 2, DETECTORS // 2, PATCH, PATCH)
    weights = weights / np.maximum(abs(weights).max((-2, -1), keepdims=True), 1e-30)
    red, blue = np.maximum(weights, 0)[..., None], np.maximum(-weights, 0)[..., None]
    tiles = 1 - red * (0.3, 0.9, 0.85) - blue * (0.87, 0.6, 0.33)
    tiles = np.pad(tiles, [(0, 0)] * 4 + [(1, 0)] * 2 + [(0, 0)], constant_values=0.4)
    groups = tiles.transpose(0, 1, 2, 4, 3, 5, 6).reshape(n, n, 2 * (PATCH + 1), -1, 3)
    groups = np.pad(groups, [(0, 0)] * 2 + [(1, 2)] * 2 + [(0, 0)], constant_values=0.4)
    picture = groups.transpose(0, 2, 1, 3, 4).reshape(n * groups.shape[2], -1, 3)
    return (255 * picture).round().astype(np.uint8)
