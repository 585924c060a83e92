import pytest
import sympy as sp
from categories.exact import at

import symcat as sc
from symcat import Learner, Lens, NNet, Para, R, Space, SymcatError, losses, nn, optimisers

p, x, h = sp.symbols("p x h")
out, new = sp.symbols("out new", cls=sp.Function)
cell = Para([out(p, x, h), new(p, x, h)], params=[p], inputs=[x, h])
L = sc.GradientDescent(sp.Rational(1, 10), losses.quadratic)


def loop(params, sequence, state):
    outputs = []
    for own, item in zip(params, sequence, strict=True):
        outputs.append(out(own, item, state))
        state = new(own, item, state)
    return (*outputs, state)


@pytest.mark.parametrize("n", range(5))
def test_unrolling_reads_the_last_input_first(n):
    params, sequence = sp.symbols(f"q:{n}"), sp.symbols(f"a:{n}")
    unrolled = sc.unroll(cell, n, state=R)
    assert at(unrolled, "I", *params, *sequence, h) == loop(params, sequence[::-1], h)


def test_a_scan_reads_in_order_with_one_set_of_parameters():
    scanned = sc.scan(cell, 3, state=R)
    (param,), (sequence, state), (outputs, last) = scanned.params, scanned.inputs, scanned.I
    assert (*outputs, last) == loop([param] * 3, [sequence[t] for t in range(3)], state)


def test_a_scan_does_not_grow_with_its_steps():
    sizes = {
        len(L(nn.lstm(3, 2, steps)).program.definitions) for steps in (2, 10**6, sc.sizes("T"))
    }
    assert len(sizes) == 1


def test_any_category_unrolls():
    assert sc.unroll(NNet.layer(3, 4), 3, state=2).cod == 2 * 3 + 2
    unrolled = sc.unroll(Lens.derivative(cell), 2, state=R)
    assert at(unrolled.get, "I", 1, 2, 3, 4, 5) == loop([1, 2], [4, 3], 5)
    learner = Learner.opaque("f", R(2) @ R, R(3) @ R(4) @ R, params=R)
    assert sc.unroll(learner, 3, state=R).cod == (R(3) @ R(4)) ** 3 @ R


def test_cells_need_no_input_output_or_state():
    assert at(sc.unroll(nn.scalar(), 3, state=R), "I", 2, 3, 5, 7) == (210,)
    assert at(sc.scan(nn.scalar(), 3, state=R), "I", 2, 7) == (56,)
    each = sc.scan(nn.scalar(), 3, state=Space())
    assert each.I[0][2] == each.params[0] * each.inputs[0][2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sc.unroll(cell, -1, state=R), "whole number"),
        (lambda: sc.unroll(cell, sc.sizes("T"), state=R), "scan takes a symbolic one"),
        (lambda: sc.unroll(cell, 2, state=R(2)), "must end with the state"),
        (lambda: sc.scan(cell, 0, state=R), "at least 1"),
        (lambda: sc.scan(cell, 2, state=1), "must be a space"),
        (lambda: sc.scan(Lens.derivative(cell), 2, state=R), "Para or a Learner"),
        (
            lambda: sc.scan(sc.GradientDescent(1, losses.dot, None, optimisers.adam())(cell), 2, R),
            "Scan the Para first",
        ),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(SymcatError, match=message):
        make()
