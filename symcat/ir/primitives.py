"""The functions that equations may apply. One row says all that symcat knows of one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from symcat.ir.signs import ANY, NONNEGATIVE, POSITIVE, Signs, raised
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


@dataclass(frozen=True, kw_only=True)
class Primitive:
    """A function of reals. A fact that its row leaves out is never assumed.

    `meaning(*arguments)` defines it by simpler functions. Where `slopes`, `sympy`, `arb` or `llvm`
    is None, that definition serves instead.
    """

    # The partial derivatives, from the function's value and its arguments.
    slopes: Callable[..., tuple[Term, ...]] | None
    # The conditions on the arguments under which the value is real; None if it always is.
    domain: Callable[..., tuple[Term, ...]] | None
    meaning: Callable[..., Term] | None = None
    parity: Literal["even", "odd"] | None = None
    values: Mapping[int, int] = field(default_factory=dict)  # at special arguments
    signs: Callable[..., Signs] = lambda *arguments: ANY  # from the arguments' signs
    nowhere_constant: bool = False  # it has one argument, and takes no value uncountably often
    increasing: bool = False  # strictly, in its one argument
    cheap: bool = False  # it costs about as much as a multiplication

    sympy: str | None  # a name in `sympy`
    arb: str | None  # a method of Arb's balls, or a routine in `exact.numbers`
    numpy: str  # Python source for a function of arrays, or the name of one in `compiler.numpy`
    jax: str = ""  # the same, if it differs there
    llvm: str | Callable[..., Term] | None  # a routine in `emit.elementary` or in C; or a formula
    printed: str  # a name; "^" raises one argument to the other, and "||" encloses

    def __post_init__(self) -> None:
        if self.meaning is None and None in (self.slopes, self.sympy, self.arb, self.llvm):
            raise ValueError(f"{self.printed} needs a meaning, or its slopes and every spelling.")

    def expanded(self, *arguments: Term) -> Term:
        """The definition at these arguments."""
        assert self.meaning is not None
        return self.meaning(*arguments)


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


def _angle(y: Term, x: Term) -> Term:
    pi, slope = apply("pi"), apply("atan", y / x)
    upright = select(positive(y), pi / 2, given(positive(-y), -pi / 2))
    behind = select(Compare(">=", y, ZERO), slope + pi, slope - pi)
    return select(positive(x), slope, select(positive(-x), behind, upright))


def _log_add_exp(x: Term, y: Term) -> Term:
    gap = select(Compare("==", x, y), ZERO, x - y)  # two infinities have no difference
    return apply("max", x, y) + apply("softplus", -apply("abs", gap))


# fmt: off
PRIMITIVES: dict[str, Primitive] = {
    "pi": Primitive(
        slopes=lambda v: (), domain=None, signs=lambda: POSITIVE, cheap=True,
        sympy="pi", arb="pi", numpy="np.pi", llvm="pi", printed="π"),
    "exp": Primitive(
        slopes=lambda v, x: (v,), domain=None, values={0: 1}, signs=lambda x: POSITIVE,
        nowhere_constant=True, increasing=True,
        sympy="exp", arb="exp", numpy="np.exp", llvm="exp", printed="exp"),
    "log": Primitive(
        slopes=lambda v, x: (given(positive(x), x**-1),), domain=lambda x: (positive(x),),
        values={1: 0}, nowhere_constant=True, increasing=True,
        sympy="log", arb="log", numpy="np.log", llvm="log", printed="log"),
    "expm1": Primitive(
        slopes=lambda v, x: (exp(x),), domain=None, meaning=lambda x: exp(x) - 1,
        signs=lambda x: x, nowhere_constant=True, increasing=True,
        sympy=None, arb=None, numpy="np.expm1", llvm="expm1", printed="expm1"),
    "log1p": Primitive(
        slopes=lambda v, x: (given(positive(1 + x), (1 + x) ** -1),),
        domain=lambda x: (positive(1 + x),), meaning=lambda x: log(1 + x), signs=lambda x: x,
        nowhere_constant=True, increasing=True,
        sympy=None, arb=None, numpy="np.log1p", llvm="log1p", printed="log1p"),
    "logaddexp": Primitive(
        slopes=lambda v, x, y: (apply("logistic", x - y), apply("logistic", y - x)), domain=None,
        meaning=lambda x, y: log(exp(x) + exp(y)),
        sympy=None, arb=None, numpy="np.logaddexp", printed="logaddexp",
        llvm=_log_add_exp),
    "logistic": Primitive(
        slopes=lambda v, x: (v * (1 - v),), domain=None, signs=lambda x: POSITIVE,
        meaning=lambda x: (1 + exp(-x)) ** -1, nowhere_constant=True, increasing=True,
        sympy=None, arb=None, numpy="lambda x: 1 / (1 + np.exp(-x))", jax="jax.nn.sigmoid",
        llvm="logistic", printed="logistic"),
    "softplus": Primitive(
        slopes=lambda v, x: (apply("logistic", x),), domain=None, signs=lambda x: POSITIVE,
        meaning=lambda x: log(1 + exp(x)), nowhere_constant=True, increasing=True,
        sympy=None, arb=None, numpy="lambda x: np.logaddexp(x, 0)", jax="jax.nn.softplus",
        llvm="softplus", printed="softplus"),
    "tanh": Primitive(
        slopes=lambda v, x: (1 - v**2,), domain=None, parity="odd", values={0: 0},
        meaning=lambda x: 1 - 2 * (1 + exp(2 * x)) ** -1, nowhere_constant=True, increasing=True,
        sympy="tanh", arb="tanh", numpy="np.tanh", llvm="tanh", printed="tanh"),
    "sinh": Primitive(
        slopes=lambda v, x: (apply("cosh", x),), domain=None, parity="odd", values={0: 0},
        meaning=lambda x: (exp(x) - exp(-x)) / 2, nowhere_constant=True, increasing=True,
        sympy="sinh", arb="sinh", numpy="np.sinh", llvm="sinh", printed="sinh"),
    "cosh": Primitive(
        slopes=lambda v, x: (apply("sinh", x),), domain=None, parity="even", values={0: 1},
        meaning=lambda x: (exp(x) + exp(-x)) / 2, signs=lambda x: POSITIVE, nowhere_constant=True,
        sympy="cosh", arb="cosh", numpy="np.cosh", llvm="cosh", printed="cosh"),
    "asinh": Primitive(
        slopes=lambda v, x: ((1 + x**2) ** -HALF,), domain=None, parity="odd", values={0: 0},
        meaning=lambda x: log(x + (1 + x**2) ** HALF), nowhere_constant=True, increasing=True,
        sympy="asinh", arb="asinh", numpy="np.asinh", llvm="asinh", printed="arsinh"),
    "atanh": Primitive(
        slopes=lambda v, x: (given(positive(1 - x**2), (1 - x**2) ** -1),),
        domain=lambda x: (Compare(">", ONE, apply("abs", x)),), parity="odd", values={0: 0},
        meaning=lambda x: (log(1 + x) - log(1 - x)) / 2, nowhere_constant=True, increasing=True,
        sympy="atanh", arb="atanh", numpy="np.atanh", llvm="atanh", printed="artanh"),
    "sin": Primitive(
        slopes=lambda v, x: (apply("cos", x),), domain=None, parity="odd", values={0: 0},
        nowhere_constant=True,
        sympy="sin", arb="sin", numpy="np.sin", llvm="sin", printed="sin"),
    "cos": Primitive(
        slopes=lambda v, x: (-apply("sin", x),), domain=None, parity="even", values={0: 1},
        nowhere_constant=True,
        sympy="cos", arb="cos", numpy="np.cos", llvm="cos", printed="cos"),
    "tan": Primitive(
        slopes=lambda v, x: (1 + v**2,), domain=lambda x: (Compare("!=", apply("cos", x), ZERO),),
        meaning=lambda x: apply("sin", x) / apply("cos", x), parity="odd", values={0: 0},
        nowhere_constant=True,
        sympy="tan", arb="tan", numpy="np.tan", llvm="tan", printed="tan"),
    "asin": Primitive(
        slopes=lambda v, x: ((1 - x**2) ** -HALF,),
        domain=lambda x: (Compare(">=", ONE, apply("abs", x)),), parity="odd", values={0: 0},
        nowhere_constant=True, increasing=True,
        sympy="asin", arb="asin", numpy="np.asin", llvm="asin", printed="arcsin"),
    "atan": Primitive(
        slopes=lambda v, x: ((1 + x**2) ** -1,), domain=None, parity="odd", values={0: 0},
        nowhere_constant=True, increasing=True,
        sympy="atan", arb="atan", numpy="np.atan", llvm="atan", printed="arctan"),
    "atan2": Primitive(
        slopes=lambda v, y, x: (x / (x**2 + y**2), -y / (x**2 + y**2)),
        domain=lambda y, x: (Compare("!=", x**2 + y**2, ZERO),), meaning=_angle,
        sympy="atan2", arb=None, numpy="np.atan2", llvm="atan2", printed="atan2"),
    "erf": Primitive(
        slopes=lambda v, x: (2 * apply("pi") ** -HALF * exp(-(x**2)),), domain=None,
        parity="odd", values={0: 0}, nowhere_constant=True, increasing=True,
        sympy="erf", arb="erf", numpy="erf", jax="jax.lax.erf",
        llvm="erf", printed="erf"),
    # x**y for a real y, which needs x > 0, or x = 0 and y >= 0. 0**0 is 1.
    "pow": Primitive(
        slopes=lambda v, x, y: (y * apply("pow", x, y - 1), v * log(x)),
        domain=lambda x, y: (
            Compare(">=", x, ZERO), Compare(">=", select(Compare("==", x, ZERO), y, ONE), ZERO)),
        meaning=lambda x, y: select(
            Compare("==", x, ZERO), select(Compare("==", y, ZERO), ONE, given(positive(y), ZERO)),
            exp(y * log(x))),
        signs=lambda x, y: POSITIVE if x == POSITIVE else NONNEGATIVE,
        sympy="Pow", arb="real power", numpy="np.power", llvm="pow", printed="^"),
    # x**n for a size or index n, which may be negative only where x is not 0.
    "ipow": Primitive(
        slopes=_integer_power_slopes,
        domain=lambda x, n: (Compare("!=", select(Compare(">=", n, ZERO), ONE, x), ZERO),),
        sympy="Pow", arb="integer power", numpy="np.power", llvm="pow", printed="^"),
    # A tie goes to the first argument, so the slope of max(0, x) at 0 is 0.
    "max": Primitive(
        slopes=None, domain=None, meaning=lambda x, y: select(Compare(">", y, x), y, x),
        signs=lambda x, y: frozenset(max(a, b) for a in x for b in y), cheap=True,
        sympy="Max", arb="max", numpy="np.maximum", llvm="max", printed="max"),
    "min": Primitive(
        slopes=None, domain=None, meaning=lambda x, y: select(Compare(">", x, y), y, x),
        signs=lambda x, y: frozenset(min(a, b) for a in x for b in y), cheap=True,
        sympy="Min", arb="min", numpy="np.minimum", llvm="min", printed="min"),
    "abs": Primitive(
        slopes=None, domain=None, parity="even", signs=lambda x: raised(x, 2), cheap=True,
        meaning=lambda x: select(positive(x), x, select(Compare(">", ZERO, x), -x, ZERO)),
        nowhere_constant=True,
        sympy="Abs", arb="abs", numpy="np.abs", llvm="abs", printed="||"),
}
# fmt: on
