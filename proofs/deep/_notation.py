"""Loops and backward passes over tensors, as the claims of this folder write them."""

import symcat as sc
from symcat import Para, R


def equal(lhs, rhs, name="", **options):
    """A law whose sides may be a tensor and a loop, which is a Para."""
    if isinstance(lhs, Para) or isinstance(rhs, Para):
        lhs, rhs = (x if isinstance(x, Para) else Para(x, name="formula") for x in (lhs, rhs))
    return sc.Law(lhs, rhs, name, **options)


def backward(loss, arguments, by_hand, assuming=()):
    """Strict laws: each hand-written gradient is the true one, wherever that is defined."""
    pairs = zip(sc.grad(loss, arguments), by_hand, strict=True)
    return [
        equal(true, own, f"gradient {number}", assuming=assuming, strict=True)
        for number, (true, own) in enumerate(pairs, 1)
    ]


def scan(step, sequences, state, then, inputs=()):
    """The Para that runs this loop on its `inputs`, and on any other tensors as constants.

        for xs in zip(*sequences):
            *ys, *state = step(*xs, *state)
        return then(*stacked ys, *state)

    `step` gives a list of tensors, or an inner scan whose `inputs` are its own arguments.
    """
    shapes = [*(x.shape[1:] for x in sequences), *(h.shape for h in state)]
    wires = _wires("h" if inputs else "s", shapes)
    cell = step(*wires)
    cell = cell if isinstance(cell, Para) else Para(cell, inputs=wires, name="step")
    return _run(cell, sequences, state, then, inputs)


def train(update, sequences, state, then, at=lambda p, *_: p):
    """`scan` of an optimiser, with an opaque gradient that may read every entry of its arguments.

    for batch, *xs in zip(*sequences):
        state = update(gradient(at(*state), batch), *xs, *state)
    return then(*state)
    """
    shapes = [*(x.shape[1:] for x in sequences), *(h.shape for h in state)]
    batch, *rest = wires = _wires("s", shapes)
    point = at(*wires[len(sequences) :])
    g = sc.tensor("g", point.shape)
    gradient = Para.opaque("gradient", R(*point.shape) @ R(*batch.shape), R(*point.shape))
    query = Para([point, batch, *rest], inputs=wires, name="query")
    step = Para(update(g, *rest), inputs=[g, *rest], name="update")
    return _run(query >> gradient @ step.dom[1:] >> step, sequences, state, then, ())


def _run(cell, sequences, state, then, inputs):
    loop = sc.scan(cell, sequences[0].shape[0], state=cell.dom[len(sequences) :])
    results = _wires("r", loop.cod.wires)
    start = Para([*sequences, *state], inputs=inputs, name="start")
    return start >> loop >> Para(then(*results), inputs=results, name="result")


def _wires(prefix, shapes):
    return [sc.tensor(f"{prefix}{number}", shape) for number, shape in enumerate(shapes, 1)]
