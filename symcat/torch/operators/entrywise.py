"""Rows for functions of single entries."""

import math
from functools import partial
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import entrywise
from symcat.torch.factored import Factored, each, ufunc, where
from symcat.torch.operators.table import RANDOM, row

_SAME_NAME = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh erf erfc sqrt sign"
_SAME_NAME += " logaddexp hypot maximum minimum logical_and logical_or logical_xor logical_not"
_UFUNCS = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"bitwise_{x}.Tensor bitwise_{x}.Scalar": f"bitwise_{x}" for x in ("and", "or", "xor")},
    "bitwise_not": "invert",
    "abs": "absolute",
    "neg": "negative",
    "sgn": "sign",
    "sigmoid": "expit",
    "mul.Tensor mul.Scalar": "multiply",
    "pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar": "power",
    "floor_divide floor_divide.Scalar": "floor_divide",
    "remainder.Tensor remainder.Scalar": "remainder",
}
for _names, _ufunc in _UFUNCS.items():
    row(_names)(partial(ufunc, _ufunc))


def _compared(name: str, x: Factored, y: Any) -> Factored:
    """Every real is less than +∞, as it is less than the next."""
    return ufunc(name, x, ufunc("maximum", x, 0) + 1 if y == math.inf else y)


_RELATIONS = {"eq": "equal", "ne": "not_equal", "gt": "greater", "lt": "less"}
for _name, _ufunc in (_RELATIONS | {"ge": "greater_equal", "le": "less_equal"}).items():
    row(f"{_name}.Tensor {_name}.Scalar")(partial(_compared, _ufunc))

row("where.self")(where)
row("clone _to_copy")(lambda x: x)
row("reciprocal")(lambda x: 1 / x)
row("rsqrt")(lambda x: 1 / ufunc("sqrt", x))
row("relu")(lambda x: ufunc("maximum", x, 0))
row("masked_fill.Scalar masked_fill.Tensor")(lambda x, mask, value: where(mask, value, x))
row("lerp.Scalar lerp.Tensor")(lambda x, end, weight: x + weight * (end - x))
row("addcmul")(lambda x, a, b, value=1: x + scaled(a * b, value))
row("addcdiv")(lambda x, a, b, value=1: x + scaled(a / b, value))


def scaled(x: Any, factor: Any) -> Any:
    return x if factor == 1 else Factored.of(x) * factor


row("add.Tensor add.Scalar")(lambda x, y, alpha=1: ufunc("add", x, scaled(y, alpha)))
row("sub.Tensor sub.Scalar")(lambda x, y, alpha=1: ufunc("subtract", x, scaled(y, alpha)))
row("rsub.Tensor rsub.Scalar")(lambda x, y, alpha=1: ufunc("subtract", y, scaled(x, alpha)))


@row("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def _divide(x: Any, y: Any, rounding_mode: str | None = None) -> Factored:
    if rounding_mode == "trunc":
        raise SymcatError('Rounding towards 0 is not supported. Use rounding_mode="floor".')
    return ufunc("floor_divide" if rounding_mode else "divide", x, y)


@row("clamp clamp.Tensor clamp_min clamp_min.Tensor")
def _clamp(x: Factored, low: Any = None, high: Any = None) -> Factored:
    return each(entrywise.clip, x, low, high)


row("clamp_max clamp_max.Tensor")(lambda x, high: _clamp(x, None, high))


@row("isneginf isinf")
def _is_infinite(x: Factored) -> Factored:
    """The one infinity that a tensor may hold is a mask's."""
    return ufunc("equal", x, -math.inf)


@row("log_sigmoid_forward")
def _log_sigmoid(x: Factored) -> tuple[Factored, Factored]:
    return ufunc("log", ufunc("expit", x)), ufunc("exp", -ufunc("absolute", x))


@row("logit")
def _logit(x: Factored, eps: Any = None) -> Factored:
    if eps is not None and eps >= 0:
        x = where(x < eps, eps, where(x > 1 - Factored.of(eps), 1 - Factored.of(eps), x))
    return ufunc("log", x) - ufunc("log", 1 - x)


@row("mish")
def _mish(x: Factored) -> Factored:
    """PyTorch's decomposition switches to a line beyond 20, and its kernel does not."""
    return x * ufunc("tanh", ufunc("log1p", ufunc("exp", x)))


@row("rrelu_with_noise")
def _leaky(
    x: Factored, noise: Any, low: Any = 1 / 8, high: Any = 1 / 3, trains: Any = False
) -> Any:
    if trains:
        raise SymcatError(RANDOM)
    return where(x > 0, x, x * (Factored.of(low) + high) / 2)


@row("xlogy.Tensor")
def _x_log_y(x: Factored, y: Factored) -> Factored:
    return where(ufunc("equal", x, 0), 0.0, x * ufunc("log", y))
