"""NumPy's functions of single entries, with broadcasting."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.derivative import scalar_program
from symcat.frontend.sympy.integers import as_index
from symcat.frontend.sympy.operations import raised
from symcat.frontend.sympy.vocabulary import REWRITTEN
from symcat.frontend.tensors.node import (
    At,
    Kind,
    Node,
    adopted,
    aligned,
    branch,
    broadcast,
    check_meaning,
    compared,
    defined,
    flagged,
    is_mask,
    made,
    masked,
    may_fail,
    selected,
    widest,
    written,
)
from symcat.frontend.tensors.operands import finite, kind_of, operand
from symcat.ir.builder import Builder
from symcat.ir.index import axes
from symcat.ir.mapping import entrywise
from symcat.ir.primitives import HALF, log
from symcat.ir.terms import (
    ONE,
    ZERO,
    Apply,
    Compare,
    Count,
    Mul,
    Number,
    Power,
    Term,
    apply,
    count,
    given,
    nonnegative,
    number,
    select,
)

Formula = Callable[..., Term]


def _each(name: str, formula: Formula, nodes: list[Node], kind: Kind) -> Node:
    shape = broadcast(name, *(node.shape for node in nodes))
    return made("u", shape, formula(*(node.over(shape) for node in nodes)), nodes, kind)


def _sign(x: Term) -> Term:
    return compared(Compare(">", x, ZERO), ONE, compared(Compare(">", ZERO, x), -ONE))


def _extremum(name: str, x: Term, y: Term) -> Term:
    """A tie goes to a constant, so that the slope of maximum(x, 0) at 0 is 0."""
    return apply(name, y, x) if x.reads and not y.reads else apply(name, x, y)


def _both(x: Term, y: Term) -> Term:
    return branch(x, branch(y, ONE, ZERO), ZERO)


def _either(x: Term, y: Term) -> Term:
    return branch(x, ONE, branch(y, ONE, ZERO))


def _negation(x: Term) -> Term:
    return branch(x, ZERO, ONE)


def _exclusive(x: Term, y: Term) -> Term:
    return branch(x, _negation(y), branch(y, ONE, ZERO))


_PRIMITIVE = "exp expm1 log log1p logaddexp sin cos tan sinh cosh tanh erf"
# Each of these gives reals. SciPy's functions come by the same protocol.
_REAL: dict[str, Formula] = {
    **{name: partial(apply, name) for name in _PRIMITIVE.split()},
    **{f"arc{x}": partial(apply, f"a{x}") for x in ("sin", "tan", "tan2", "sinh", "tanh")},
    "arccos": REWRITTEN[sp.acos],
    "arccosh": REWRITTEN[sp.acosh],
    "erfc": REWRITTEN[sp.erfc],
    "expit": partial(apply, "logistic"),
    "divide": lambda x, y: x / y,
    "float_power": raised,
    "sqrt": lambda x: x**HALF,
    "hypot": lambda x, y: (x**2 + y**2) ** HALF,
    "exp2": lambda x: raised(number(2), x),
    "log2": lambda x: log(x) / log(number(2)),
    "log10": lambda x: log(x) / log(number(10)),
    "fabs": partial(apply, "abs"),
    "heaviside": lambda x, y: compared(
        Compare(">", x, ZERO), ONE, compared(Compare(">", ZERO, x), ZERO, y)
    ),
}
# These give integers from integers.
_ARITHMETIC: dict[str, Formula] = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "negative": lambda x: -x,
    "positive": lambda x: x,
    "square": lambda x: x**2,
    "power": raised,
    "absolute": partial(apply, "abs"),
    "sign": _sign,
    "maximum": partial(_extremum, "max"),
    "minimum": partial(_extremum, "min"),
}
_COMPARISONS: dict[str, Formula] = {
    "greater": lambda x, y: compared(Compare(">", x, y)),
    "greater_equal": lambda x, y: compared(Compare(">=", x, y)),
    "less": lambda x, y: compared(Compare(">", y, x)),
    "less_equal": lambda x, y: compared(Compare(">=", y, x)),
    "equal": lambda x, y: compared(Compare("==", x, y)),
    "not_equal": lambda x, y: compared(Compare("!=", x, y)),
    "logical_and": _both,
    "logical_or": _either,
    "logical_xor": _exclusive,
    "logical_not": _negation,
}
# What these mean for truths alone.
_LOGIC: dict[str, Formula] = {
    **dict.fromkeys(("add", "maximum", "bitwise_or"), _either),
    **dict.fromkeys(("multiply", "minimum", "bitwise_and"), _both),
    "bitwise_xor": _exclusive,
    "invert": _negation,
    "absolute": lambda x: x,
}
_LEVELS = {"add", "subtract", "maximum", "minimum", *_COMPARISONS}
_DIVISIONS = ("floor_divide", "remainder")


def name_of(function: Any) -> str:
    """The name of one of NumPy's or SciPy's ufuncs. Anyone else's may have that name too."""
    name = function.__name__
    if all(getattr(x, name, None) is not function for x in (np, sys.modules.get("scipy.special"))):
        raise unsupported(f"The ufunc {name}, which is not NumPy's or SciPy's,")
    return name


def ufunc(name: str, *values: Any) -> Node:
    """The ufunc of this name."""
    name = "positive" if name == "conjugate" else name
    nodes = [written(operand(value, is_level=name in _LEVELS)) for value in values]
    if any(isinstance(value, sp.MatrixBase | sp.MatrixExpr) for value in values) and (
        name == "power" or (name == "multiply" and all(node.rank for node in nodes))
    ):
        raise SymcatError(
            "* and ** are entrywise for a tensor, but not for a SymPy matrix. Use @ for a product "
            "of matrices. To work entrywise, make the matrix a tensor or a sympy.Array."
        )
    if any(node.absent for node in nodes):
        return _with_infinity(name, *nodes)
    kind, title = widest(nodes), f"np.{name}"
    if name == "add":
        check_meaning(title, *nodes)
    is_bitwise = name in _LOGIC and name not in _ARITHMETIC
    if name in _LOGIC and (kind == "bool" or (is_bitwise and all(map(is_mask, nodes)))):
        return _each(title, _LOGIC[name], nodes, "bool")
    if name in _COMPARISONS:
        return _each(title, _COMPARISONS[name], nodes, "bool")
    if name == "reciprocal" and kind == "float":
        return _each(title, lambda x: x**-1, nodes, kind)
    if name in _REAL:
        return _each(title, _REAL[name], nodes, "float")
    if name in _ARITHMETIC and (kind != "bool" or name in ("square", "power")):
        if name == "power" and kind != "float" and nodes[1].var.below is None:
            raise SymcatError("An integer's power must not be negative. Use x.astype(float) ** y.")
        result = _each(title, _ARITHMETIC[name], nodes, widest(nodes, "int"))
        return flagged(result, nodes) if name in _LOGIC else result
    if name in _DIVISIONS and kind == "int":
        return _divided(name, *nodes)
    if name in (*_ARITHMETIC, *_LOGIC, *_DIVISIONS, "reciprocal"):
        wanted = "a comparison, such as x != 0" if is_bitwise else "astype"
        raise SymcatError(f"{title} does not take a tensor of {kind}. Convert it with {wanted}.")
    raise unsupported(title)


def unsupported(name: str) -> SymcatError:
    return SymcatError(
        f"{name} is not supported on tensors. Write it with arithmetic, np.where, indexing and "
        "reductions; the manual's page on tensors lists all that is."
    )


def _divided(name: str, x: Node, y: Node) -> Node:
    """By a number; or a remainder by a size, of integers that pass it at most once."""
    shape = broadcast(f"np.{name}", x.shape, y.shape)
    top = x.index(*aligned(x.shape, axes(len(shape))))
    bottom, facts = as_index(y.over(shape)), x.facts.plus(*y.facts.known).over(shape)
    if top is not None and bottom is not None and not y.shape and facts.entails(bottom - 1):
        if name == "floor_divide" and bottom.is_constant:
            return made("u", shape, count(top // int(bottom)), (x, y), "int")
        if bottom.is_constant:
            return made("u", shape, count(top % int(bottom)), (x, y), "int", below=bottom)
        if name == "remainder" and not bottom.picks and facts.within(top + bottom, 3 * bottom):
            inner = select(nonnegative(top - bottom), count(top - bottom), count(top))
            body = select(nonnegative(top), inner, count(top + bottom))
            return made("u", shape, body, (x, y), "int", below=bottom)
    raise SymcatError(
        f"np.{name} of integers needs a positive number as its divisor. To shift an axis of "
        "symbolic size, use np.roll; to split one, use reshape."
    )


def _with_infinity(name: str, *nodes: Node) -> Node:
    """The operations under which −∞ is a mask. Where NumPy has NaN or +∞, they are undefined."""
    x, y = (replace(node, absent=None) for node in (nodes[0], nodes[-1]))
    p, q = (node.absent or operand(False) for node in (nodes[0], nodes[-1]))
    if name in ("exp", "exp2"):
        return where(p, 0.0, ufunc(name, x))
    if name in ("maximum", "logaddexp"):
        both = ufunc("logical_and", p, q)
        return masked(where(p, y, where(q, x, ufunc(name, x, y))), _like(both, x, y), *nodes)
    if name in ("add", "minimum"):
        # Both masks are read, since either may be undefined.
        gone = _each(name, lambda a, b: branch(a, branch(b, ONE, ONE), b), [p, q], "bool")
        return _masked(ufunc(name, x, y), gone, nodes)
    if name == "subtract" and nodes[0].absent:
        values = ufunc(name, x, defined(nodes[1]))
        return _masked(values, p, [nodes[0], y], ufunc("logical_not", q))
    if name in ("multiply", "divide") and not (nodes[1].absent and name == "divide"):
        scale, gone = (x, q) if nodes[1].absent else (y, p)
        if not (nodes[0].absent and nodes[1].absent) and not any(node.is_rare for node in nodes):
            return _masked(ufunc(name, x, y), gone, nodes, _positive(scale, gone))
    if name in _COMPARISONS and not name.startswith("logical"):
        ranks = (where(gone, 0, 1) for gone in (p, q))
        return where(ufunc("logical_or", p, q), ufunc(name, *ranks), ufunc(name, x, y))
    return ufunc(name, *(finite(node, f"np.{name}") for node in nodes))


def _like(mask: Node, *nodes: Node) -> Node:
    shape = broadcast("A mask", *(node.shape for node in (mask, *nodes)))
    return made("mask", shape, mask.over(shape), (mask, *nodes), "bool")


def _masked(values: Node, gone: Node, operands: Sequence[Node], need: Node | None = None) -> Node:
    """−∞ where it is `gone`. That hides the values, so the mask itself is undefined where NumPy has
    NaN or +∞: where the `need` fails, or an operand is undefined."""
    shape, finites = values.shape, [x for x in operands if not x.absent]
    body = branch(need.over(shape), ONE, given(Compare("!=", ZERO, ZERO), ONE)) if need else ONE
    for x in filter(_may_be_undefined, finites):
        body = given(Compare("==", x.over(shape), x.over(shape)), body)
    sources = (gone, values, *finites, *filter(None, [need]))
    mask = made("mask", shape, branch(gone.over(shape), body, ZERO), sources, "bool")
    return masked(values, mask, *operands)


def _may_be_undefined(x: Node) -> bool:
    """Whether it may be at some entries alone. A sum has an equation, which is defined at all."""
    pending, seen = [x], {x}
    for node in pending:
        if node.body and not node.body.height:
            if may_fail(node.body):
                return True
            pending += (new := [source for source in node.sources if source not in seen])
            seen.update(new)
    return False


def _positive(scale: Node, gone: Node) -> Node | None:
    """Where a scale keeps −∞ a mask, unless it plainly does everywhere."""
    if _is_positive(factor := scale.at(*axes(scale.rank)), scale):
        return None
    if gone.body is ONE or not factor.reads:
        raise SymcatError(
            "−∞ can be scaled only by a positive number: 0 times it is NaN. For a mask, write "
            "np.where(mask, x, -np.inf)."
        )
    return ufunc("greater", scale, 0)


def _is_positive(term: Term, node: Node) -> bool:
    match term:
        case Number(value):
            return value > 0
        case Count(index):
            return node.facts.entails(index - 1)
        case Mul() | Power():
            return all(_is_positive(child, node) for child in term.children)
    return isinstance(term, Apply) and term.function in ("pi", "exp")


def where(condition: Any, x: Any, y: Any) -> Node:
    flag = finite(condition, "The condition of np.where")
    nodes = [operand(value, is_level=True) for value in (x, y)]
    shape = broadcast("np.where", flag.shape, *(node.shape for node in nodes))

    def choose(*arrays: At) -> Term:
        at = axes(len(shape))
        yes, no = (array(*aligned(x.shape, at)) for array, x in zip(arrays, nodes, strict=True))
        return branch(flag.over(shape), yes, no)

    return selected("u", shape, choose, nodes, [flag])


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Node:
    result = operand(a)
    for name, ends, open_end in (("maximum", (a_min, min), -1), ("minimum", (a_max, max), 1)):
        for end in ends:
            if not (end is None or (isinstance(end, float) and end == open_end * math.inf)):
                result = ufunc(name, result, end)
    return copied(result)


def copied(a: Any, order: Any = None) -> Node:
    x = operand(a)
    return selected("u", x.shape, lambda array: array(*axes(x.rank)), [x])


def astype(x: Any, dtype: Any) -> Node:
    node, kind = operand(x), kind_of(dtype)
    if kind == node.kind:
        return replace(copied(node), is_flag=False)
    if kind == "bool":
        return ufunc("not_equal", node, 0)
    if node.kind == "float":
        raise SymcatError(
            "Reals cannot be rounded to integers. Declare labels with symcat.tensor(..., "
            "below=k), or take np.argmax or a comparison."
        )
    return _each("astype", lambda term: term, [node], kind)


def mapped(x: Any, function: Any) -> Node:
    """A function of one SymPy expression, or one of NumPy's, at each entry."""
    if not callable(function):
        raise SymcatError(f"map takes a function, such as sympy.tanh, not {function!r:.60}.")
    if isinstance(function, np.ufunc) and function.nin == 1:
        return ufunc(name_of(function), x)
    node, builder = astype(finite(x, "map"), float), Builder()
    formula = scalar_program(function, 1, ())
    (output,) = entrywise(builder, formula, node.shape, [node.var])
    result = node if output is node.var else adopted(builder.build((), [output]), [node])[0]
    return replace(result, bypassed=frozenset(formula.constants))
