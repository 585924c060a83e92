import numpy as np
import pytest

import symcat as sc
from symcat.examples import edges, memory
from symcat.examples.tasks import STEP, TASKS


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["lstm", "conv"])
def test_a_network_learns_from_the_sample(name):
    task, ((x, y), test) = TASKS[name], sc.datasets.mnist()
    model = sc.lambdify(task.descent(task.network()))
    X, Y = task.inputs(model, x[:4992]), task.targets(model, y[:4992])
    run = model.fit(model.init(), X, Y, 2, task.batch, constants={STEP: task.schedule})
    assert task.accuracy(model, run.params, *test) > 0.75


def test_no_test_word_is_trained_on_and_no_reply_shows_in_its_input():
    (train, _), (test, labels) = memory.words()
    assert not {word.tobytes() for word in train} & {word.tobytes() for word in test}
    assert (test[:, memory.LENGTH :].argmax(-1) == memory.BLANK).all()
    assert (labels[:, memory.LENGTH :] == test[:, memory.LENGTH - 1 :: -1].argmax(-1)).all()


def test_enlarging_keeps_a_ramp_straight():
    ramp = np.tile(9 * np.arange(28, dtype=np.uint8), (1, 28, 1))
    inner = edges.enlarged(ramp)[0, 2:-2, 2:-2]
    np.testing.assert_allclose(np.diff(inner), 9 / 255 * 28 / 64, atol=1e-6)
    np.testing.assert_allclose(np.diff(inner, axis=0), 0, atol=1e-6)


def test_the_picture_shows_each_weight_where_its_pixel_lies():
    model = sc.lambdify(edges.network(), "numpy")
    params = [np.zeros_like(p) for p in model.init()]
    patch, row, column = 1, 2, 3  # the second patch of the top row, and its first neuron
    params[0][patch * 400 + row * 10 + column] = params[2][0, patch * 4] = 1
    image = np.zeros((64, 64))
    image[9 + row, 15 + column] = 1
    assert model.I(params, image.ravel())[0] == pytest.approx(np.tanh(1))
    picture = edges.detectors(params).astype(int)
    assert np.argwhere(picture[..., 0] > picture[..., 2]).tolist() == [[2 + row, 27 + column]]
