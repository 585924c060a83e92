"""How a name is set: `epsilon` as ε, `W_f` and `p1` with subscripts, anything else as it is.

>>> spelt("epsilon"), spelt("p1"), spelt("W_f"), spelt("50%_off")
(('ε', ''), ('p', '1'), ('W', 'f'), ('50%_off', ''))
"""

import re

from symcat.display.math.formula import Formula, Glyph, Scripted

_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK = dict(zip(_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", strict=True))
_SUBSCRIPTED = re.compile(r"([^\W\d_]+)(?:_((?:[^\W\d_]_)?[^\W_]+)|([0-9]+))?")


def spelt(name: str) -> tuple[str, str]:
    """A name's stem and its subscript."""
    if not (match := _SUBSCRIPTED.fullmatch(name)):
        return name or "?", ""
    stem, label = match[1], match[2] or match[3] or ""
    return GREEK.get(stem, stem), GREEK.get(label, label)


def letters(text: str, *, upright: bool = False) -> Glyph:
    """One letter is italic. So is a word, unless it names a function or is a subscript."""
    if text.isascii() and text.isdigit():
        return Glyph("number", text)
    return Glyph("word" if upright and len(text) > 1 else "variable", text)


def subscript(text: str) -> Formula:
    """It may have one of its own, as in v_W_f, the velocity of W_f."""
    return label(text) if "_" in text else (letters(text, upright=True),)


def label(name: str) -> Formula:
    """The name of a box or a size, where it need not be told apart from others."""
    stem, below = spelt(name)
    base = letters(stem, upright=True)
    if below and len(stem) > 1 and not below.isdigit():
        return (Glyph("word", name),)
    return (Scripted(base, subscript(below)) if below else base,)
