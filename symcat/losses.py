"""Ready-made losses. `Loss` makes others.

>>> from symcat import losses
>>> losses.quadratic.formulas
((x - y)**2/2, x - y, -g + x)
>>> losses.dot, losses.cross_entropy, losses.softmax_cross_entropy
(dot, cross_entropy, softmax_cross_entropy)
"""

import sympy as sp

from symcat.nn.loss import componentwise
from symcat.nn.softmax_loss import SoftmaxCrossEntropy

_x, _y, _g = sp.symbols("x y g")

quadratic = componentwise("quadratic", (_x - _y) ** 2 / 2, _x, _y, _x - _y, (_g, _x - _g))
"""(x − y)²/2, summed."""

dot = componentwise("dot", _x * _y, _x, _y, _y, (_g, _g))
"""x y, summed. Its slope is the target itself, so targets act as gradients."""

cross_entropy = componentwise(
    "cross_entropy",
    -_y * sp.log(_x) - (1 - _y) * sp.log(1 - _x),
    _x,
    _y,
    (_x - _y) / (_x * (1 - _x)),
    (_g, _x - _x * (1 - _x) * _g),
    interval=(0, 1),
)
"""−y log x − (1 − y) log(1 − x), summed. Its slope needs x to differ from 0 and 1."""

softmax_cross_entropy = SoftmaxCrossEntropy()
"""log Σ exp(x) − Σ x y on logits, along the last axis: the cross-entropy when y sums to 1."""

__all__ = ["cross_entropy", "dot", "quadratic", "softmax_cross_entropy"]
