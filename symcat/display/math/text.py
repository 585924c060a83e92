"""Formulas as one line of Unicode text."""

from symcat.display.math.formula import (
    NABLA,
    Accented,
    Element,
    Formula,
    Glyph,
    Piecewise,
    Ratio,
    Root,
    Scripted,
    Stack,
    Summation,
    kind,
    outermost,
)

_RAISED = dict(zip("0123456789()−′∗⊤", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾⁻′*ᵀ", strict=True))
_LOWERED = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True))


def formula(row: Formula) -> str:
    parts = [_node(node) for node in row]
    for k, node in enumerate(row[:-1]):
        if isinstance(node, Scripted) and node.base == NABLA and parts[k][-1] != ")":
            parts[k] += " "
        # Written on one line, a/b c would divide by c too.
        if isinstance(node, Ratio) and kind(row[k + 1]) in ("times", "open"):
            parts[k] = f"({parts[k]})"
    return "".join(parts)


def _node(node: Element) -> str:
    match node:
        case Accented(base, accent):
            return _node(base) + {"bar": "\u0304", "tilde": "\u0303"}[accent]
        case Scripted(base, label, layer, indices, power):
            at = f"[{', '.join(map(formula, indices))}]" if indices else ""
            name = _node(base) + _script(label, "_", _LOWERED) + _script(layer, "^", _RAISED)
            return name + at + _script(power, "^", _RAISED)
        case Ratio(top, bottom):
            return f"{_grouped(top, 'binary')}/{_grouped(bottom, 'binary', 'times')}"
        case Root(radicand):
            return f"√({formula(radicand)})"
        case Summation(letter, last, operation):
            sign = {"sum": "Σ", "product": "Π"}.get(operation, operation)
            return f"{sign}({formula(letter)}=0..{formula(last).replace(' ', '')}) "
        case Stack(blocks, is_vertical):
            return f"[{('; ' if is_vertical else ', ').join(map(formula, blocks))}]"
        case Piecewise(rows):
            cases = (f"{formula(v)} {f'if {formula(c)}' if c else 'otherwise'}" for v, c in rows)
            return "{" + "; ".join(cases) + "}"
    if node.kind in ("binary", "relation"):
        return f" {node.text} "
    return {"comma": f"{node.text} ", "times": " "}.get(node.kind, node.text)


def _script(row: Formula, mark: str, forms: dict[str, str]) -> str:
    text = formula(row).replace(" × ", "×")
    if all(character in forms for character in text):
        return "".join(forms[character] for character in text)
    is_one = len(row) == 1 and isinstance(row[0], Glyph) and "/" not in text  # x^3/2 is half of x³
    is_fenced = len([*outermost(row)]) == 1 and kind(row[0]) == "open"
    return mark + (text if is_one or is_fenced else f"({text})")


def _grouped(row: Formula, *loose: str) -> str:
    """The formula, in brackets if it has a fraction, a sum or a glyph of a `loose` kind on top."""
    is_loose = any(kind(x) in loose or isinstance(x, Ratio | Summation) for x in outermost(row))
    return f"({formula(row)})" if is_loose else formula(row)
