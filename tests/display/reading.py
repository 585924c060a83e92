"""Reading displays back as a person would, knowing nothing of how they were made."""

import contextlib
import io
import re
import unicodedata

import sympy as sp
from sympy.parsing import sympy_parser

_TRANSFORMS = (*sympy_parser.standard_transformations, sympy_parser.implicit_multiplication)
_SYMBOL = r"[^\W\d_²³¹⁰-⁹₀-₉][\u0303\u0304]*[₀-₉]*(?:⁽[⁰¹²³⁴-⁹]+⁾)?"
_WORDS = "exp|log|tanh"
_NAME = re.compile(rf"{_WORDS}|∂{_SYMBOL}/∂{_SYMBOL}|[Ur]\u0303?\[{_SYMBOL}\]|{_SYMBOL}")


def shown(thing, full=True, notation="matrix"):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        thing.show(full=full, notation=notation)
    return output.getvalue()


def equations(text):
    """The sides of each indented equation, without its note."""
    joined = re.sub(r"\n {6,}(?![^\n]* [=≈] )", " ", text)
    rows = (line.strip().split("    (")[0] for line in joined.splitlines() if line[:2] == "  ")
    return [re.split(" [=≈] ", row.strip()) for row in rows if re.search(" [=≈] ", row)]


def value(formula, known):
    """A scalar formula's value by the usual rules of precedence, given those of its symbols."""
    local = {"σ": sp.Lambda(z := sp.Dummy(), 1 / (1 + sp.exp(-z)))}

    def variable(match):
        if match[0] == "σ" or re.fullmatch(_WORDS, match[0]):
            return match[0]
        name = f"v{len(local)}"
        local[name] = sp.Symbol(name)
        values[local[name]] = known[match[0]]
        return f" {name} "

    values = {}
    source = _NAME.sub(variable, formula)
    source = re.sub("[⁻⁰¹²³⁴-⁹]+", lambda m: f"**({unicodedata.normalize('NFKC', m[0])})", source)
    for old, new in {"^": "**", "−": "-", "⋅": "*", "√": " sqrt"}.items():
        source = source.replace(old, new)
    return sympy_parser.parse_expr(source, local, _TRANSFORMS).xreplace(values)


def worked(text, known):
    """Follow a derivation line by line. Gives the value of everything that it names."""
    known = dict(known)
    for *names, formula in equations(text):
        known |= dict.fromkeys(names, value(formula, known))
    return known
