"""Formulas and text in LaTeX that needs only amsmath and amssymb, and that MathJax reads too."""

import re
import unicodedata

from symcat.display.math.formula import (
    PRIME,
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
    broken,
    printable,
)
from symcat.display.math.spelling import GREEK

_COMMANDS = """
ε varepsilon  ϵ epsilon  φ varphi  ϕ phi  ϑ vartheta  ϱ varrho  ς varsigma  ℓ ell  ℰ mathcal{E}
∗ ast  ⋅ cdot  · cdot  × times  ⊗ otimes  ⊙ odot  ⊕ oplus  ∘ circ  ± pm  ∧ wedge  ∨ vee  ∀ forall
≤ le  ≥ ge  ≠ ne  ≈ approx  ≅ cong  ∈ in  → to  ← leftarrow  ↦ mapsto  ⇒ Rightarrow
∂ partial  ∇ nabla  ∞ infty  √ surd  ∑ Sigma  … ldots  ⋯ cdots  ✓ checkmark
⌊ lfloor  ⌋ rfloor  ⟨ langle  ⟩ rangle  ℝ mathbb{R}  ℕ mathbb{N}  ℤ mathbb{Z}
⊤ top  ⊘ oslash  𝟎 mathbf{0}  𝟏 mathbf{1}  𝐈 mathbf{I}  𝐌 mathbf{M}  𝐞 mathbf{e}
"""
_LOOKALIKES = ("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo")  # Greek letters for which TeX uses Latin ones
_SYMBOLS = {
    **{letter: "\\" + name for name, letter in GREEK.items()},
    **{symbol: "\\" + name for symbol, name in re.findall(r"(\S) (\S+)", _COMMANDS)},
    **{greek: rf"\mathrm{{{latin}}}" for greek, latin in zip(*_LOOKALIKES, strict=True)},
    "−": "-",
    "′": r"{}^{\prime}",
    "″": r"{}^{\prime\prime}",
}
_IN_MATH = {
    **{character: "\\" + character for character in "#$%&_{} "},
    **{character: rf"\text{{{character}}}" for character in '-"'},
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "|": r"{\vert}",
    "`": r"{\grave{}}",
    "'": r"{}^{\prime}",
}
_TEXT_COMMANDS = r"""
\ textbackslash  ^ textasciicircum  ~ textasciitilde  < textless  > textgreater  | textbar
` textasciigrave  " textquotedbl  – textendash  — textemdash  § S
‘ textquoteleft  ’ textquoteright  “ textquotedblleft  ” textquotedblright
"""
_IN_TEXT = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{symbol: f"\\{name}{{}}" for symbol, name in re.findall(r"(\S) (\S+)", _TEXT_COMMANDS)},
    # Braces keep these from joining a ligature, or from becoming the option of a `\\` before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    "-": "-{}",
    "\N{EM SPACE}": r"\quad{}",
}
_SIZES = ("", r"\big", r"\Big", r"\bigg")
PAGE = 43  # ems


def text(words: str) -> str:
    """Any string as LaTeX text. A character that pdflatex cannot set appears as its code point."""
    return "".join(map(_in_text, unicodedata.normalize("NFC", printable(words))))


def _in_text(character: str) -> str:
    if character in _SYMBOLS:
        return rf"\ensuremath{{{_SYMBOLS[character]}}}"
    if character in _IN_TEXT or character.isascii():
        return _IN_TEXT.get(character, character)
    plain, *accents = list(unicodedata.normalize("NFD", character))
    if plain in _SYMBOLS and accents == ["\N{COMBINING ACUTE ACCENT}"]:
        return rf"\ensuremath{{\acute{{{_SYMBOLS[plain]}}}}}"
    form, _, _ = unicodedata.decomposition(character).partition(" ")
    if form in ("<super>", "<sub>"):
        inner = text(unicodedata.normalize("NFKC", character))
        return rf"\text{form[1:-1]}script{{{inner}}}"
    accented = character < "\u0180" and plain.isascii()
    if accented or character in "ßæÆøØłŁœŒ":
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _in_math(character: str) -> str:
    if character in _SYMBOLS:
        return f"{{{_SYMBOLS[character]}}}"
    if not character.isascii():
        return rf"\text{{{_in_text(character)}}}"
    return character if character.isalnum() else _IN_MATH.get(character, f"{{{character}}}")


def formula(row: Formula) -> str:
    return "".join(map(_node, row)).strip()


def _node(node: Element) -> str:
    match node:
        case Accented(base, accent):
            return rf"\{accent}{{{_node(base)}}}"
        case Scripted(base, below=below, above=above):
            head = _node(base).strip()
            head = f"{{{head}}}" if "^" in head else head
            scripts = ((mark, row) for mark, row in (("_", below), ("^", above)) if row)
            return head + "".join(f"{mark}{{{formula(row)}}}" for mark, row in scripts)
        case Ratio(top, bottom):
            return rf"\{'t' * node.small}frac{{{formula(top)}}}{{{formula(bottom)}}}"
        case Root(radicand):
            return rf"\sqrt{{{formula(radicand)}}}"
        case Summation(letter, last, operation):
            signs = {"sum": r"\sum", "product": r"\prod"}
            sign = signs.get(operation, rf"\operatorname*{{{operation}}}")
            return rf"{sign}_{{{formula(letter)}=0}}^{{{formula(last)}}} "
        case Stack(blocks, is_vertical):
            inside = (r" \\ " if is_vertical else " & ").join(f"{{{formula(x)}}}" for x in blocks)
            return rf"\begin{{bmatrix}} {inside} \end{{bmatrix}}"
        case Piecewise(rows):
            cases = (
                r" \\ \quad ".join(f"{{}}{formula(row)}" for row in broken(value, PAGE / 2))
                + (
                    rf" & \text{{if }} {formula(condition)}"
                    if condition
                    else r" & \text{otherwise}"
                )
                for value, condition in rows
            )
            return r"\begin{cases} " + r" \\ ".join(cases) + r" \end{cases}"
    return _atom(node)


def _atom(atom: Glyph) -> str:
    symbol = _SYMBOLS.get(atom.text, atom.text)
    symbol += " " * (symbol[:1] == "\\" and symbol[-1].isalpha())
    match atom.kind:
        case "sign" if atom == PRIME:
            return r"\prime "
        case "variable" | "word" if atom.text not in _SYMBOLS:
            letters = "".join(map(_in_math, printable(atom.text)))
            if atom.kind == "variable" and len(atom.text) == 1:
                return letters
            return rf"\math{'rm' if atom.kind == 'word' else 'it'}{{{letters}}}"
        case "binary" | "relation":
            return r" \mathbin{;} " if symbol == ";" else f" {symbol.strip()} "
        case "open" | "close":
            side = "l" if atom.kind == "open" else "r"
            symbol = {"|": rf"\{side}vert ", "‖": rf"\{side}Vert "}.get(symbol, symbol)
            return f"{_SIZES[atom.size]}{side}{symbol}" if atom.size else symbol
        case "comma":
            return f"{symbol} "
        case "times":
            return r"\,"
        case "sign" if symbol in ("-", ":", r"\cdot ", r"\odot "):
            return f"{{{symbol.strip()}}}"
    return symbol
