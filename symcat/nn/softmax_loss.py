"""Cross-entropy on logits, which is not a sum of errors of single entries."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from symcat.categories.descent.loss import ErrorFunction, total
from symcat.ir.builder import Builder
from symcat.ir.index import Index, Shape, axes, fresh
from symcat.ir.primitives import exp, log
from symcat.ir.terms import Term, entry, own_entry, summed
from symcat.ir.variables import Var


class SoftmaxCrossEntropy(ErrorFunction):
    """Its slope, softmax(x) − y, is invertible in y, so gradient descent with it is a functor."""

    name = "softmax_cross_entropy"
    takes_labels = True

    def error(self, builder: Builder, x: Var, y: Var) -> Var:
        row = x.shape[:-1]
        normaliser = own_entry(_row_sums(builder, x, "Z", lambda at: exp(entry(x, *at))))
        agreement = _row_sums(builder, x, "s", lambda at: entry(x, *at) * entry(y, *at))
        return total(builder, builder.define("e", row, log(normaliser) - own_entry(agreement)))

    def slope(self, builder: Builder, x: Var, y: Var) -> Var:
        q = _probabilities(builder, x)
        return builder.define("de", x.shape, own_entry(q) - own_entry(y), "adjoint", x)

    def inverse(self, builder: Builder, x: Var, g: Var) -> Var:
        q = _probabilities(builder, x)
        return builder.define("r", x.shape, own_entry(q) - own_entry(g), "request", x)

    def doubt(self, targets: NDArray[Any]) -> str | None:
        sums = targets.sum(axis=-1) if targets.ndim > 1 else targets
        if (wrong := sums[abs(sums - 1) > 0.01]).size:
            return (
                f"{self} is meant for targets that sum to 1 along their last axis, but some in Y "
                f"sum to {wrong[0]:g}, so the error may fall without bound. For one score, or for "
                "several labels at once, use a sigmoid and cross_entropy."
            )
        return None


def _probabilities(builder: Builder, x: Var) -> Var:
    normaliser = _row_sums(builder, x, "Z", lambda at: exp(entry(x, *at)))
    return builder.define("q", x.shape, exp(own_entry(x)) / own_entry(normaliser))


def _row_sums(builder: Builder, x: Var, name: str, summand: Callable[[Shape], Term]) -> Var:
    """Sums along the last axis. A scalar is a row of one."""
    if not x.shape:
        return builder.define(name, (), summand(()))
    k = fresh()
    at = (*axes(len(x.shape) - 1), Index.of(k))
    return builder.define(name, x.shape[:-1], summed(k, x.shape[-1], summand(at)))
