"""Cross-entropy on logits, which is not a sum of errors of single entries."""

from collections.abc import Callable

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
