"""The functions that equations may apply: their derivatives, domains and definitions."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from symcat.ir.terms import (
    ONE,
    ZERO,
    Compare,
    Count,
    Number,
    Term,
    apply,
    count,
    given,
    select,
    vanishes,
)

HALF = Fraction(1, 2)


@dataclass(frozen=True)
class Primitive:
    """`slopes(value, *arguments)` are the partial derivatives, in terms of the value if it helps.

    `meaning(*arguments)` defines the function by simpler ones; without `slopes`, it is what gets
    differentiated. `domain(*arguments)` are the conditions under which the value is real.
    """

    sympy: str | None
    slopes: Callable[..., tuple[Term, ...]] | None = None
    meaning: Callable[..., Term] | None = None
    domain: Callable[..., tuple[Term, ...]] = lambda *arguments: ()


def exp(x: Term) -> Term:
    return apply("exp", x)


def log(x: Term) -> Term:
    return apply("log", x)


def positive(x: Term) -> Term:
    return Compare(">", x, ZERO)


def _integer_power_slopes(value: Term, x: Term, n: Term) -> tuple[Term, ...]:
    if isinstance(n, Number):
        return (n * x ** (n.value - 1) if n.value else ZERO, ZERO)
    assert isinstance(n, Count)
    return (select(vanishes(n.index), ZERO, n * apply("ipow", x, count(n.index - 1))), ZERO)


def _power(x: Term, y: Term) -> Term:
    return select(Compare("==", x, ZERO), given(positive(y), ZERO), exp(y * log(x)))


PRIMITIVES: dict[str, Primitive] = {
    "pi": Primitive(None, lambda v: ()),
    "exp": Primitive("exp", lambda v, x: (v,)),
    "log": Primitive(
        "log", lambda v, x: (given(positive(x), x**-1),), None, lambda x: (positive(x),)
    ),
    "logistic": Primitive(None, lambda v, x: (v * (1 - v),), lambda x: (1 + exp(-x)) ** -1),
    "softplus": Primitive(None, lambda v, x: (apply("logistic", x),), lambda x: log(1 + exp(x))),
    "tanh": Primitive("tanh", lambda v, x: (1 - v**2,), lambda x: 1 - 2 * (1 + exp(2 * x)) ** -1),
    "sinh": Primitive("sinh", lambda v, x: (apply("cosh", x),), lambda x: (exp(x) - exp(-x)) / 2),
    "cosh": Primitive("cosh", lambda v, x: (apply("sinh", x),), lambda x: (exp(x) + exp(-x)) / 2),
    "asinh": Primitive(
        "asinh", lambda v, x: ((1 + x**2) ** -HALF,), lambda x: log(x + (1 + x**2) ** HALF)
    ),
    "atanh": Primitive(
        "atanh",
        lambda v, x: (given(positive(1 - x**2), (1 - x**2) ** -1),),
        lambda x: (log(1 + x) - log(1 - x)) / 2,
        lambda x: (Compare(">", ONE, apply("abs", x)),),
    ),
    "sin": Primitive("sin", lambda v, x: (apply("cos", x),)),
    "cos": Primitive("cos", lambda v, x: (-apply("sin", x),)),
    "tan": Primitive(
        "tan",
        lambda v, x: (1 + v**2,),
        lambda x: apply("sin", x) / apply("cos", x),
        lambda x: (Compare("!=", apply("cos", x), ZERO),),
    ),
    "asin": Primitive(
        "asin",
        lambda v, x: ((1 - x**2) ** -HALF,),
        None,
        lambda x: (Compare(">=", ONE, apply("abs", x)),),
    ),
    "atan": Primitive("atan", lambda v, x: ((1 + x**2) ** -1,)),
    "erf": Primitive("erf", lambda v, x: (2 * apply("pi") ** -HALF * exp(-(x**2)),)),
    # x**y for a real y, which needs x > 0, or x = 0 and y > 0.
    "pow": Primitive(
        "Pow",
        lambda v, x, y: (y * apply("pow", x, y - 1), v * log(x)),
        _power,
        lambda x, y: (positive(select(Compare("==", x, ZERO), y, x)),),
    ),
    # x**n for a size or index n, which may be negative only where x is not 0.
    "ipow": Primitive(
        "Pow",
        _integer_power_slopes,
        None,
        lambda x, n: (Compare("!=", select(Compare(">=", n, ZERO), ONE, x), ZERO),),
    ),
    # A tie goes to the first argument, so the slope of max(0, x) at 0 is 0.
    "max": Primitive("Max", None, lambda x, y: select(Compare(">", y, x), y, x)),
    "min": Primitive("Min", None, lambda x, y: select(Compare(">", x, y), y, x)),
    "abs": Primitive(
        "Abs", None, lambda x: select(positive(x), x, select(Compare(">", ZERO, x), -x, ZERO))
    ),
}
