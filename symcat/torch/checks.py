"""`verify_gradient` and `verify`: verdicts on PyTorch code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from symcat.errors import SymcatError
from symcat.ir.budget import TimedOut, deadline
from symcat.prover import verification
from symcat.prover.trusted.law import assumptions
from symcat.prover.verdict import Verdict
from symcat.torch.deciding import Decision
from symcat.torch.declaring import generalised, ranged, subject_of
from symcat.torch.subjects import Code


def verify_gradient(
    function: Any,
    *arguments: Any,
    wrt: Any = None,
    timeout: float | None = None,
    budget: int | None = None,
    assuming: Any = (),
) -> Verdict:
    """Decide whether autograd gives the true gradient of `function(*arguments)`.

    `function` is a `torch.autograd.Function`, a callable that applies some, or a module, whose
    parameters are then checked too. An argument is a symcat tensor, an example tensor or a plain
    value. `wrt` lists the tensors to check, if not all. A gradient of None counts as 0.

    >>> import symcat as sc
    >>> class Cube(torch.autograd.Function):
    ...     forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x**3)
    ...     backward = staticmethod(lambda ctx, d: 3 * d * ctx.saved_tensors[0] ** 2)
    >>> verify_gradient(Cube, sc.tensor("x", sc.sizes("n")))
    proved for all n, with x of shape (n,), at these ranks alone
    """
    code = Code(function, "function")
    parameters = dict(function.named_parameters()) if isinstance(function, torch.nn.Module) else {}
    options = {"is_gradient": True, "wrt": wrt, "parameters": parameters}
    return _verdict(code, None, arguments, options, timeout, budget, assuming)


def verify(
    first: Any,
    second: Any,
    *arguments: Any,
    timeout: float | None = None,
    budget: int | None = None,
    assuming: Any = (),
) -> Verdict:
    """Decide whether two callables give the same tensors on these arguments.

    >>> verify(torch.sigmoid, lambda x: (1 + torch.tanh(x / 2)) / 2, torch.ones(2, 5))
    proved for all m, n, with x of shape (m, n), at these ranks alone
    """
    codes = Code(first, "first"), Code(second, "second")
    if codes[0].name == codes[1].name:
        codes = replace(codes[0], is_named=False), replace(codes[1], is_named=False)
    return _verdict(*codes, arguments, {}, timeout, budget, assuming)


def _verdict(
    first: Code,
    second: Code | None,
    arguments: Sequence[Any],
    options: dict[str, Any],
    timeout: float | None,
    budget: int | None,
    assuming: Any,
) -> Verdict:
    verification.check_limits(timeout, budget)
    try:
        with deadline(timeout):
            subject = ranged(generalised(subject_of(first, second, arguments, **options)))
            if subject.is_gradient and not any(x.varies for x in subject.arguments.slots):
                raise SymcatError("No argument is a tensor of reals, so there is no gradient.")
            limits = {"timeout": timeout, "budget": budget}
            return Decision(subject, assumptions(assuming), limits).verdict()
    except TimedOut:
        return Verdict(None, None, f"the timeout of {timeout} s passed")
