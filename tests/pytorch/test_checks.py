"""What a verdict covers, what it says of the rest, and what is refused."""

import pytest

torch = pytest.importorskip("torch")

import doctest
import importlib
import math
import pickle
import random
import sys

import sympy as sp
import torch.nn.functional as F
from pytorch.functions import X, Y, function, k, m, n, x

import symcat as sc
import symcat.torch as sct


def doubling(slope):
    return function(lambda x: 2 * x, lambda d, x: d * slope(*x.shape))


@pytest.mark.parametrize(
    "is_odd_one",
    [
        lambda m, n: m == 1,
        lambda m, n: m == 1 and n == 1,
        lambda m, n: m == n,
        lambda m, n: n == 37,
        lambda m, n: n > 1000,
        lambda m, n: n > 2e2,
        lambda m, n: m < n,
        lambda m, n: n % 8 == 0,
        lambda m, n: n % 3 == 2,
        lambda m, n: m * n > 900,
        lambda m, n: m == 2 * n + 1,
        lambda m, n: max(m, n) == 2,
        lambda m, n: n // 4 == 5 and m == 1,
    ],
)
def test_the_other_side_of_a_branch_is_found(is_odd_one):
    verdict = sct.verify_gradient(doubling(lambda m, n: 3 if is_odd_one(m, n) else 2), X)
    assert is_odd_one(*verdict.counterexample.arrays["X"].shape)


def test_branches_that_are_each_right_only_on_their_own_side_prove_all_sizes():
    def slope(m, n):
        return 2 * m / n if m == n else 2 * n if n == 1 else 2

    assert repr(sct.verify_gradient(doubling(slope), X)) == (
        "proved for all m, n, with X of shape (m, n), at these ranks alone"
    )


def test_a_size_that_python_needs_leaves_the_verdict_unknown():
    verdict = sct.verify(lambda x: sum(x[i] for i in range(len(x))), torch.sum, x)
    assert verdict.status == "unknown" and "give that size a value" in verdict.reason
    assert sct.verify(lambda x: sum(x[i] for i in range(len(x))), torch.sum, sc.tensor("x", 5))


def test_assumptions_choose_the_branches_and_follow_into_them():
    assert sct.verify_gradient(doubling(lambda m, n: 3 if n > 9 else 2), X, assuming=n <= 9)
    absolute = function(torch.abs, lambda d, x: d if x.shape[0] == x.shape[1] else d + 0 * x)
    assert sct.verify_gradient(absolute, X, assuming=X > 0)
    assert sct.verify_gradient(absolute, X).status == "refuted"


def test_the_first_line_names_what_is_left_out():
    assert "except where the code raises (n ≤ 2)" in repr(sct.verify_gradient(lambda x: x[2], x))
    assert "not covering the sizes at which n = 1" in repr(sct.verify_gradient(lambda x: x[1:], x))
    assert repr(sct.verify_gradient(lambda x: x.view(-1, 4), x)) == (
        "proved for all n, with x of shape (n,), at these ranks alone, except where the code "
        "raises (n % 4 ≠ 0)"
    )
    assert "casts between" in repr(sct.verify(lambda x: x.half().double(), torch.clone, x))
    assert "no gradient asked of Y" in repr(sct.verify_gradient(torch.mul, X, Y, wrt=X))
    assert "without the result [1]" in repr(sct.verify_gradient(lambda x: (-x, x.detach()), x))


def test_detaching_is_a_wrong_gradient():
    assert sct.verify_gradient(lambda x: x * x.detach(), x).status == "refuted"


@pytest.mark.parametrize(
    ("code", "shapes", "declared"),
    [
        (lambda a, b: a @ b, [(4, 4), (4, 4)], "a of shape (m, n), b of shape (n, k)"),
        (lambda a, b: a + b, [(1, 3), (1, 3)], "a of shape (m, n), b of shape (m, n)"),
        (lambda a, b: a + b, [(5, 3), (1, 3)], "a of shape (m, n), b of shape (1, n)"),
        (lambda a: a.view(-1, 4), [(8,)], "a of shape (4*m,)"),
        (lambda a: a @ torch.ones(3), [(2, 3)], "a of shape (m, 3)"),
        (lambda a: sum(a.unbind(0)), [(2, 3)], "a of shape (2, m)"),
        (lambda a: a if a.shape[0] == 2 else a + 0, [(2,)], "a of shape (m,)"),
    ],
)
def test_an_examples_axes_vary_where_the_code_lets_them(code, shapes, declared):
    assert f"with {declared}," in repr(sct.verify_gradient(code, *map(torch.ones, shapes)))


def test_arguments_may_be_sizes_symbols_and_containers():
    def scaled(pair, options):
        return pair[0].view(options["rows"], -1).sum(1) * pair[1]

    def plain(pair, options):
        return pair[1] * pair[0].unflatten(0, (options["rows"], -1)).sum(-1)

    assert sct.verify(scaled, plain, (sc.tensor("x", k * n), sp.Symbol("c")), {"rows": k})


def test_two_functions_differ_with_a_script():
    def fused(x):
        return x.std(1)

    def plain(x):
        return x.var(1, unbiased=False).sqrt()

    witness, printed = sct.verify(fused, plain, X).counterexample, []
    exec(witness.script, {"fused": fused, "plain": plain, "print": printed.append})
    assert printed == pytest.approx([float(witness.lhs), float(witness.rhs)])
    assert printed[0] != pytest.approx(printed[1])


def test_results_that_differ_in_shape_at_size_one_are_not_proved():
    squeezed, summed = (lambda x: x.sum(1, True).squeeze()), (lambda x: x.sum(1))
    assert sct.verify(summed, squeezed, X).counterexample.arrays["X"].shape[0] == 1


def test_attention_is_its_definition():
    def plain(q, k, v):
        return (q @ k.mT / math.sqrt(q.size(-1))).softmax(-1) @ v

    tensors = sc.tensor("Q", m, n), sc.tensor("K", k, n), sc.tensor("V", k, n)
    assert sct.verify(F.scaled_dot_product_attention, plain, *tensors).scope == "for all k, m, n"


@pytest.mark.parametrize(
    "options",
    [{"is_causal": True}, {"scale": 0.3, "enable_gqa": True}, {"attn_mask": torch.eye(3) == 0}],
)
def test_attention_takes_its_options(options):
    heads = 1 if "enable_gqa" in options else 2
    q, keys = sc.tensor("Q", 1, 2, 3, 2), sc.tensor("K", 1, heads, 3, 2)
    attend = lambda q, k: F.scaled_dot_product_attention(q, k, k, **options)  # noqa: E731
    # No verdict is given unless the trace agrees with PyTorch's own kernel.
    assert sct.verify(attend, attend, q, keys)


def test_assignment_through_views_reaches_every_alias():
    def in_place(x):
        y = x.clone()
        rows, flat = y.t(), y.view(-1)
        rows[0].mul_(2)
        torch.add(flat, 1, out=flat)
        return rows.t()

    def pure(x):
        return torch.where(torch.arange(x.shape[1]) == 0, 2 * x, x) + 1

    assert sct.verify(in_place, pure, X)
    assert sct.verify(in_place, lambda x: x + 1, X).status == "refuted"


def test_a_modules_parameters_are_checked_and_left_alone():
    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.norm = torch.nn.Parameter(torch.ones(3)), torch.nn.BatchNorm1d(3)

        def forward(self, x):
            self.norm(x)
            return function(torch.mul, lambda d, x, w: (d * w, d.sum(0))).apply(x, self.gain)

    verdict = sct.verify_gradient(module := Scale(), sc.tensor("x", m, 3))
    assert [part.law.name for part in verdict.parts if not part] == ["the gradient in gain"]
    assert module.gain.grad is None and not module.norm.running_mean.any()


@torch.library.custom_op("symcat_tests::kernel", mutates_args=())
def kernel(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (lambda x: x.sort().values, "aten.sort"),
        (lambda x: x.floor(), "aten.floor"),
        (lambda x: x.long() * x, "aten._to_copy.*rounded"),
        (lambda x: x if x.sum() > 0 else -x, "reads a tensor's value"),
        (lambda x: x / x.max().item(), "reads a tensor's value"),
        (lambda x: x * torch.rand_like(x), "aten.rand_like.*random"),
        (lambda x: F.dropout(x, 0.5), "random"),
        (lambda x: torch.empty_like(x).bernoulli_(0.5), "bernoulli.*random"),
        (lambda x: x * (random.random() < 0.99), "random"),
        (lambda x: setattr(y := x + 0, "data", x.clamp(-9, 9)) or y, "Assigning to .data"),
        (lambda x: x.clamp(max=x[x > 0].numel() + 9), "depends on the data"),
        (lambda x: kernel(x), "symcat_tests.kernel.*custom kernel"),
        (lambda x: x * torch.from_numpy(x.detach().numpy()), "NumPy"),
        (lambda x: x * (x.data_ptr() > 0), "native kernel"),
        (lambda x: x[x > 0].cumsum(0).sum(), "aten.cumsum.*depends on the data"),
    ],
)
@pytest.mark.parametrize("in_backward", [False, True])
def test_a_refusal_names_the_operator_and_the_line(code, words, in_backward):
    passes = (torch.clone, lambda d, x: d * code(x)) if in_backward else (code, lambda d, x: x)
    with pytest.raises(sc.SymcatError, match=words) as error:
        sct.verify_gradient(function(*passes), x)
    assert f"{__file__}, line {code.__code__.co_firstlineno}" in str(error.value)


def test_a_refusal_cannot_be_swallowed():
    def code(x):
        try:
            return x.sort().values
        except Exception:
            return x

    with pytest.raises(sc.SymcatError, match="sort"):
        sct.verify(code, torch.clone, x)


@pytest.mark.parametrize(
    "code",
    [
        lambda x: x * random.Random().random(),
        lambda x: x * (2 if isinstance(x.shape[0], int) else 1),
    ],
)
def test_code_that_is_not_its_trace_is_refused(code):
    with pytest.raises(sc.SymcatError, match="other values"):
        sct.verify(code, torch.clone, x)


def test_a_wrong_row_is_caught_before_any_verdict(monkeypatch):
    table = sys.modules["symcat.torch.operators"].TABLE
    monkeypatch.setitem(table, "sinh.default", table["sin.default"])
    with pytest.raises(sc.SymcatError, match="other values"):
        sct.verify(torch.sinh, torch.sin, x)


def test_a_witness_that_pytorch_does_not_bear_out_is_no_refutation():
    # At 0 the reals have no value, but floats pass through an infinity to the right one.
    right = function(lambda x: x**3, lambda d, x: 3 * d / (1 / x) ** 2)
    verdict = sct.verify_gradient(right, x)
    assert verdict.status == "unknown" and "do not bear that out" in verdict.reason


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sct.verify_gradient(3, x), "none of those"),
        (lambda: sct.verify_gradient(torch.sin, 2 * x), "straight from symcat.tensor"),
        (lambda: sct.verify_gradient(torch.sin, 2.0), "no gradient"),
        (lambda: sct.verify_gradient(torch.detach, x), "requires a gradient"),
        (lambda: sct.verify_gradient(lambda x: 3, x), "must give tensors"),
        (lambda: sct.verify_gradient(torch.mm, x, X), "fails on these arguments"),
        (lambda: sct.verify_gradient(torch.sin, x, wrt=X), "among the arguments"),
        (lambda: sct.verify(torch.add, torch.add, x, sc.tensor("x", n)), "Name them apart"),
        (lambda: sct.verify(torch.abs, torch.abs, torch.tensor([-1])), "negative integer"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(sc.SymcatError, match=words):
        call()


def test_a_timeout_gives_unknown():
    assert "timeout" in sct.verify_gradient(torch.sin, x, timeout=1e-9).reason


def test_verdicts_are_ordinary(tmp_path):
    right, wrong = (sct.verify_gradient(doubling(lambda n, c=c: c), x) for c in (2, 3))
    assert "theorem" in right.to_lean()
    assert pickle.loads(pickle.dumps(wrong.counterexample)).script == wrong.counterexample.script
    sc.report([right, wrong], path := tmp_path / "report.md")
    assert "at these ranks alone" in path.read_text() and "Own.apply(x)" in path.read_text()


@pytest.mark.parametrize("name", ["checks", "modules", "export"])
def test_the_docstrings_examples(name):
    found = doctest.testmod(importlib.import_module(f"symcat.torch.{name}"))
    assert found.attempted and not found.failed


@pytest.mark.parametrize("assumed", [n <= 100, sp.Eq(n, 4), sp.Eq(n, m)], ids=str)
def test_an_assumption_on_sizes_is_always_stated(assumed):
    def head(x):
        return x[:, : max(100, x.shape[0])].sum()

    verdict = sct.verify(head, torch.sum, X, assuming=assumed)
    assert verdict and assumed in verdict.assumptions and f"assuming {assumed}" in repr(verdict)


@pytest.mark.parametrize("write", [lambda held: held.copy_, lambda held: held[:].mul_])
def test_writing_to_a_tensor_that_outlives_the_call_is_refused(write):
    held = torch.zeros(3, dtype=torch.float64)

    def backward(d, x):
        write(held)(x > 9)
        return d * (1 - held)

    with pytest.raises(sc.SymcatError, match="outlives the call"):
        sct.verify_gradient(function(torch.clone, backward), sc.tensor("x", 3))


@pytest.mark.parametrize("operator", ["copy_", "add_"])
def test_an_assignment_that_reads_what_it_writes_is_refused(operator):
    def shifted(x, copy=lambda x: x):
        getattr(x[:, 9:], operator)(copy(x[:, :-9]))
        return x

    def copied(x):
        return shifted(x, torch.clone)

    with pytest.raises(sc.SymcatError, match="clone"):
        sct.verify(shifted, copied, X, assuming=n >= 10)
    assert sct.verify(shifted, copied, sc.tensor("X", m, 18))


def test_each_set_of_gradients_is_checked_where_the_code_asks_which():
    class Gated(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            return x.clamp(max=30) * w

        @staticmethod
        def backward(ctx, d):
            x, w = ctx.saved_tensors
            if not ctx.needs_input_grad[1]:
                return d * w, None
            return d * w * (x <= 30), d * x.clamp(max=30)

    verdict = sct.verify_gradient(lambda x, w: (Gated.apply(x, w), 2 * w), x, sc.tensor("w", n))
    assert verdict.status == "refuted" and "for x alone" in verdict.parts[-1].law.name


def test_each_set_of_outputs_is_checked_where_an_unused_one_gives_none():
    class Multiples(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(False)
            return 2 * x, 3 * x

        @staticmethod
        def backward(ctx, a, b):
            return a if b is None else 3 * b if a is None else 2 * a + 3 * b

    assert "result [0] is used" in sct.verify_gradient(Multiples, x).parts[-1].law.name


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (function(lambda x: 2 * x, lambda d, x: d.mul_(2)), "overwrites an incoming gradient"),
        (lambda x: x.neg_() * 2, "overwrites its argument x"),
        (lambda x, w=torch.nn.Parameter(torch.ones(())): x * w, "the weights that the code holds"),  # noqa: B008
        (lambda x: x * (x > 0).int(), "int32"),
        (lambda x: x.roll(30), "not covering the sizes at which n ≤ 29 and n ≥ 2"),
        (lambda x: x[40:], "not covering the sizes at which n ≤ 40"),
    ],
)
def test_a_proof_says_what_it_does_not_promise(code, words):
    verdict = sct.verify_gradient(code, x)
    assert verdict and words in repr(verdict)


def test_results_are_matched_by_their_places():
    def first(x):
        return {"a": x, "b": 2 * x}

    assert sct.verify(first, lambda x: {"b": 2 * x, "a": x}, x)
    assert sct.verify(first, lambda x: {"b": x, "a": 2 * x}, x).status == "refuted"
    assert sct.verify(lambda x: x.max(0), lambda x: [x.amax(0), x.argmax(0)], x)
    with pytest.raises(sc.SymcatError, match="same places"):
        sct.verify(lambda x: (x, None), lambda x: (None, x), x)


def test_a_cache_in_a_module_is_left_as_it_was():
    class Positions(torch.nn.Module):
        cache = None

        def forward(self, x):
            if self.cache is None or self.cache.shape[0] < x.shape[0]:
                self.cache = torch.arange(x.shape[0])
            return x * self.cache[: x.shape[0]]

    module = Positions()
    assert sct.verify_gradient(lambda x: module(x), x)
    assert module.cache is None


def test_halves_need_an_even_axis():
    verdict = sct.verify_gradient(lambda x: torch.mul(*x.chunk(2, -1)), torch.ones(3, 8))
    assert verdict and "(m, 2*n)" in repr(verdict)


def test_ignored_labels_are_checked_through_a_mask():
    def backward(d, z, t):
        counts = t != -100
        slope = z.softmax(1).scatter_add(1, torch.where(counts, t, 0)[:, None], -torch.ones_like(z))
        return d * slope * counts[:, None], None

    loss = function(lambda z, t: F.cross_entropy(z, t, reduction="sum"), backward)
    given = X, sc.tensor("t", m, below=n), sc.tensor("mask", m, below=2)
    assert sct.verify_gradient(lambda z, t, mask: loss.apply(z, t.masked_fill(mask, -100)), *given)


@pytest.mark.parametrize(
    "alias",
    [
        lambda y: y.diagonal(),
        lambda y: y.diagonal()[None].unbind(0)[0],
        lambda y: F.dropout(y, 0.5, False),
        lambda y: torch.dropout(y, 0, True),
        lambda y: F.alpha_dropout(y),
    ],
)
def test_an_assignment_through_any_alias_counts(alias):
    def clipped(x):
        alias(y := x.clone()).clamp_(max=30)
        return y

    assert sct.verify(clipped, torch.clone, X).status == "refuted"


def test_an_assignment_through_a_view_that_cannot_be_read_is_refused(monkeypatch):
    def unreadable(*arguments):
        raise sc.SymcatError("No.")

    monkeypatch.setitem(sys.modules["symcat.torch.operators"].TABLE, "t.default", unreadable)
    with pytest.raises(sc.SymcatError, match=r"aten\.t\.default"):
        sct.verify(lambda x: (x.t().clamp_(max=30), x)[1], torch.clone, X)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: F.pad(x, (0, 40 - x.shape[1])).sum(), torch.sum),
        (lambda x: x[:, ::7], lambda x: x[:, ::6]),
        (torch.clone, lambda x: x + 0 * math.sqrt(100 - x.shape[1])),
    ],
)
def test_a_difference_at_large_sizes_is_found(first, second):
    assert sct.verify(first, second, X).status == "refuted"


@pytest.mark.parametrize(
    "code",
    [
        function(torch.mean, lambda d, x: d.expand_as(x) / len(x) / x.shape[1]),
        function(lambda x: x.clone().fill_diagonal_(0), lambda d, x: d.clone().fill_diagonal_(0)),
        lambda x: F.rms_norm(x, x.shape[1:], eps=1e-6),
    ],
)
def test_everyday_code_keeps_its_axes(code):
    with torch.inference_mode():
        verdict = sct.verify_gradient(code, torch.ones(3, 3))
    assert verdict and "(m, n)" in repr(verdict)


def test_a_wrong_backward_pass_does_not_fix_an_examples_axis():
    pool = function(lambda x: F.avg_pool1d(x, 2), lambda d, x: d.repeat_interleave(2, 1) / 2)
    assert sct.verify_gradient(pool, torch.ones(3, 4)).counterexample.arrays["x"].shape[1] % 2


def test_one_hot_needs_its_labels_in_range():
    with pytest.raises(sc.SymcatError, match="lie on an axis of 10"):
        sct.verify(
            lambda t: F.one_hot(t, 10), lambda t: F.one_hot(t, 10), sc.tensor("t", m, below=n)
        )


@pytest.mark.parametrize(
    "code",
    [
        lambda x: F.max_pool1d(x, 2),
        lambda x: x.take_along_dim(x.argmax(1, keepdim=True)[:1], 1),
        lambda x: x / torch.tensor(x.shape[1], dtype=x.dtype).sqrt(),
        lambda x: x * F.one_hot(x.argmax(1), x.shape[1]),
    ],
)
def test_functions_that_would_fix_a_size_do_not(code):
    assert sct.verify(code, code, X).scope == "for all m, n"
    assert sct.verify(code, code, X)


def test_arguments_may_be_given_by_any_name_that_pytorch_takes():
    def by_name(x):
        y = torch.dropout(x=x, p=0.5, train=False)
        best = torch.take_along_dim(a=y, indices=y.argmax(1, keepdim=True), axis=1)
        return best * F.one_hot(input=y.argmax(1), num_classes=x.shape[1])

    def by_place(x):
        return x.gather(1, x.argmax(1, keepdim=True)) * F.one_hot(x.argmax(1), x.shape[1])

    verdict = sct.verify(by_name, by_place, X)
    assert verdict and verdict.scope == "for all m, n"


def test_a_proof_says_what_it_leaves_out_for_fewer_gradients():
    class Rolling(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            return x + w

        @staticmethod
        def backward(ctx, d):
            return (d, d) if ctx.needs_input_grad[1] else (d.roll(30).roll(-30), None)

    verdict = sct.verify_gradient(Rolling, x, sc.tensor("w", n))
    assert verdict and "n ≤ 29 when autograd asks for x alone" in repr(verdict)


def test_an_empty_array_excuses_no_unsupported_operator_in_a_branch():
    def code(x):
        return x.sort().values + x.new_zeros(0).sum() if x.shape[0] > 100 else 2 * x

    with pytest.raises(sc.SymcatError, match="sort"):
        sct.verify_gradient(code, x)
