"""Bad input, lifetimes, threads and programs of extreme sizes."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from compiler.llvm.descents import trained
from compiler.random_programs import array

from symcat import SymcatError
from symcat.compiler.llvm import function, loop
from symcat.ir import terms as t
from symcat.ir.index import Index, axis, fresh
from symcat.ir.program import Equation, Program, Scan


def program_of(inputs, *steps):
    return Program(tuple(inputs), steps, (steps[-1].var,))


def column_sums(batch, width):
    """Adds the rows of each batch to a parameter."""
    p, x, k = array("p", width), array("x", batch, width), fresh()
    total = t.summed(k, x.shape[0], t.entry(x, Index.of(k), axis(0)))
    return program_of([p, x], Equation(array("new", width), t.own_entry(p) + total))


@pytest.fixture(scope="module")
def run():
    return partial(trained, loop(column_sums(2, 3), "float64", 1, 1))


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"params": []}, "Expected 1 array"),
        ({"params": [np.zeros(4)]}, r"p must have the shape \(3,\)"),
        ({"params": [[0.0, 0.0, 0.0]]}, "not of list"),
        ({"data": [np.ones((4, 3), "f")]}, "not of float32"),
        ({"data": [np.ones((4, 3), np.dtype("d").newbyteorder())]}, "array of float64"),
        ({"data": [np.ones((4, 2))]}, "x must have the shape"),
        ({"data": [np.ones(())]}, "x must have the shape"),
        ({"data": [np.ones((4, 6))[:, ::2]]}, "contiguous"),
        ({"data": [np.ones((0, 3))]}, "outside the 0 rows"),
        ({"order": np.array([0, 4])}, "outside the 4 rows"),
        ({"order": np.array([-1, 0])}, "outside the 4 rows"),
        ({"order": np.arange(3)}, "no multiple of 2"),
        ({"order": np.zeros(2, np.int32)}, "int64"),
        ({"rest": [np.ones(1)]}, "Expected 0 array"),
    ],
)
def test_bad_arrays_are_refused(run, change, message):
    good = {"params": [np.zeros(3)], "data": [np.ones((4, 3))], "order": np.arange(4), "rest": []}
    with pytest.raises(SymcatError, match=message):
        run(**good | change)


def test_bad_programs_and_types_are_refused():
    program = column_sums(2, 3)
    with pytest.raises(SymcatError, match="float32 or float64"):
        function(program, "int32")
    with pytest.raises(SymcatError, match="new parameters"):
        loop(program, "float32", 2, 0)
    with pytest.raises(SymcatError, match="shape"):
        function(program, "float64")(np.zeros(3), np.zeros((3, 2)))


def test_an_empty_order_changes_nothing():
    data = [np.ones((0, 3))]
    descent = loop(column_sums(2, 3), "float64", 1, 1).start([np.arange(3.0)], data, [], 2.5)
    assert descent.advance(data, np.arange(0)) == 2.5
    assert descent.reached().params[0].tolist() == [0, 1, 2]


def test_an_order_may_be_strided(run):
    params, data = [read_only(np.zeros(3))], read_only(np.arange(12.0).reshape(4, 3))
    assert run(params, [data], np.arange(4)[::-2]).params[0].tolist() == [12, 14, 16]


def test_threads_share_nothing(run):
    def work(value):
        reached = run([np.zeros(3)], [np.full((1, 3), value)], np.zeros(200_000, np.int64))
        return reached.params[0].tolist()

    with ThreadPoolExecutor(4) as pool:
        values = [float(k) for k in range(12)]
        assert list(pool.map(work, values)) == [[200_000 * value] * 3 for value in values]


def test_a_function_outlives_its_program_and_its_neighbours():
    kept = [function(column_sums(2, width), "float64") for width in (1, 2, 3)][1]
    gc.collect()
    assert kept(np.ones(2), np.ones((2, 2)))[0].tolist() == [3, 3]


def test_outputs_are_new_arrays():
    x, given = array("x", 2), np.ones(2)
    first, second = function(Program((x,), (), (x, x)), "float64")(given)
    first += 1
    assert [first.tolist(), second.tolist(), given.tolist()] == [[2, 2], [1, 1], [1, 1]]


@pytest.mark.parametrize(("batch", "width"), [(0, 3), (2, 0), (2, 3_000_000)])
def test_empty_and_large_arrays(batch, width):
    compiled = function(column_sums(batch, width), "float32")
    (result,) = compiled(np.ones(width, "f"), np.ones((batch, width), "f"))
    np.testing.assert_array_equal(result, np.full(width, 1 + batch))


@pytest.mark.thorough
def test_a_sum_of_3200_terms():
    x, given = array("x", 3200), np.linspace(-1, 2, 3200)
    body = t.add(*(k * t.apply("tanh", t.entry(x, Index.of(k))) for k in range(3200)))
    (result,) = function(program_of([x], Equation(array("y"), body)), "float64")(given)
    assert result == pytest.approx(np.arange(3200) @ np.tanh(given), rel=1e-12)


@pytest.mark.thorough
def test_1000_equations():
    first = last = array("x", 5)
    steps, given = [], np.linspace(-1, 1, 5)
    expected = given
    for k in range(1000):
        at = 4 - axis(0) if k % 3 else axis(0)
        body = t.apply("tanh", t.entry(last, at) * 2 + t.own_entry(first))
        steps.append(Equation(last := array("h", 5), body))
        expected = np.tanh((expected[::-1] if k % 3 else expected) * 2 + given)
    np.testing.assert_allclose(function(program_of([first], *steps), "float64")(given)[0], expected)


def test_a_long_chain_of_sums_is_not_opened_all_at_once():
    first = last = array("x", 1)
    steps, k = [], fresh()
    for _ in range(300):
        total = array("s", 1)
        steps.append(Equation(total, t.summed(k, Index.of(1), t.entry(last, Index.of(k)))))
        steps.append(Equation(last := array("z", 1), t.own_entry(total) + 1))
    assert function(program_of([first], *steps), "float64")(np.ones(1))[0].tolist() == [301]


def test_120_nested_calls():
    x, expected = array("x", 9), np.linspace(-1, 1, 9)
    body, given = t.own_entry(x), expected
    for _ in range(120):
        body, expected = t.apply("tanh", body), np.tanh(expected)
    compiled = function(program_of([x], Equation(array("y", 9), body)), "float64")
    np.testing.assert_allclose(compiled(given)[0], expected)


def test_a_long_scan():
    x, h, now = array("x", 10**6), array("h", 10**6), axis(0)
    body = t.own_entry(x) + t.select(t.nonnegative(now - 1), t.entry(h, now - 1))
    program = Program((x,), (Scan(0, x.shape[0], False, (Equation(h, body),)),), (h,))
    (result,) = function(program, "float32")(np.ones(10**6, "f"))
    np.testing.assert_array_equal(result, np.arange(1, 10**6 + 1))
