"""Learning a learner's constants, such as its step (one of the thesis's further directions)."""

from typing import Any

import sympy as sp

from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.parametrised import listed
from symcat.categories.wiring import as_para
from symcat.errors import SymcatError
from symcat.frontend.sympy.symbols import as_symbol, symbol_of


def update_map(learner: Learner, params: Any) -> Para:
    """U as a Para from P @ A @ B to P, whose parameters are these constants of the learner.

    Gradient descent on it, or on a composite with it, follows the hypergradient.

    >>> from symcat import GradientDescent, losses, nn
    >>> eps = sp.Symbol("epsilon")
    >>> step = update_map(GradientDescent(eps, losses.quadratic)(nn.scalar()), eps)
    >>> step.params, step.inputs, step.I
    ((epsilon,), (p, x, y), (-epsilon*x*(p*x - y) + p,))
    """
    if not isinstance(learner, Learner):
        raise SymcatError(f"update_map takes a Learner, not {learner!r}.")
    program = learner.program
    constants = {symbol_of(var): var for var in program.constants}
    chosen = []
    for symbol in map(as_symbol, listed(params)):
        if not isinstance(symbol, sp.Basic) or symbol not in constants:
            raise SymcatError(
                f"{symbol!r} is not among the symbolic constants left in {learner}: "
                f"{tuple(constants)}. To learn the step, give GradientDescent a symbol as its step."
            )
        chosen.append(constants.pop(symbol))
    return as_para(f"U[{learner}]", program, chosen, program.inputs, learner.results[1])
