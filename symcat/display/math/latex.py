"""Formulas and text in LaTeX that needs only amsmath and amssymb, and that MathJax reads too."""

import re
import unicodedata

from symcat.display.math.formula import (
    NEWLINE,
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
    kind,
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
_OPERATIONS = ("-", r"\cdot", r"\odot")
_FUNCTIONS = re.findall(
    r"\w+", "exp log sin cos tan sinh cosh tanh arcsin arccos arctan det max min"
)
_ENDS_IN_A_LETTER = {
    True: re.compile(r"\\[A-Za-z]+$"),  # of a command, which TeX needs to see the end of
    False: re.compile(r"(\\[A-Za-z]+|[_^]\w)$"),
}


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


def formula(row: Formula, *, tight: bool = False) -> str:
    """The source of a formula. That of a script is `tight`: it has no spaces that TeX ignores."""
    source = ""
    for before, node, after in zip((None, *row), row, (*row[1:], None), strict=False):
        own = _node(node, before, after)
        own = own.strip(" ") if tight and not own.endswith("\\ ") else own
        if kind(node) == "text" and before and kind(before) == "text":
            source, own = source[:-1], own.removeprefix(r"\text{")
        elif own[:1].isalnum() and _ENDS_IN_A_LETTER[tight].search(source[-24:]):
            own = f" {own}"
        source += own.lstrip(" ") if source[-1:] in ("", " ") else own
    return source if source.endswith("\\ ") else source.rstrip(" ")


def cell(row: Formula) -> str:
    """A formula that starts a row, where TeX would take a bracket or a star for an option."""
    source = formula(row)
    return "{}" * source.startswith(("[", "*")) + source


def _node(node: Element, before: Element | None = None, after: Element | None = None) -> str:
    match node:
        case Accented(base, accent):
            return rf"\{accent}{{{_node(base)}}}"
        case Scripted(base, below=below, above=above):
            head = _node(base, before, after).strip(" ")
            head = f"{{{head}}}" if "^" in head else head
            primes = "'" * len(above) if set(above) == {PRIME} else ""
            return head + _script("_", below) + (primes or _script("^", above))
        case Ratio(top, bottom):
            return rf"\{'t' * node.small}frac{{{formula(top)}}}{{{formula(bottom)}}}"
        case Root(radicand):
            return rf"\sqrt{{{formula(radicand)}}}"
        case Summation(letter, last, operation):
            signs = {"sum": r"\sum", "product": r"\prod", "max": r"\max"}
            sign = signs.get(operation, rf"\operatorname*{{{operation}}}")
            return rf"{sign}_{{{formula(letter)}=0}}{_script('^', last)} "
        case Stack(blocks, is_vertical):
            inside = (r" \\ " if is_vertical else " & ").join(map(_block, blocks))
            return rf"\begin{{bmatrix}} {inside} \end{{bmatrix}}"
        case Piecewise(rows):
            cases = r" \\ ".join(_case(*row) for row in rows)
            return rf"\begin{{cases}} {cases} \end{{cases}}"
    return _glyph(node, before, after)


def _script(mark: str, row: Formula) -> str:
    source = formula(row, tight=True)
    is_one_token = len(row) == 1 and re.fullmatch(r"[A-Za-z0-9]|\\[a-z]+", source)
    return "" if not row else mark + source if is_one_token else f"{mark}{{{source}}}"


def _block(row: Formula) -> str:
    if NEWLINE not in row:
        return cell(row)
    return rf"\begin{{array}}{{@{{}}l@{{}}}} {cell(row)} \end{{array}}"


def _case(value: Formula, condition: Formula) -> str:
    words = rf"\text{{if }} {formula(condition)}" if condition else r"\text{otherwise}"
    if value[-1:] == (NEWLINE,):
        return rf"{cell(value[:-1])} \\ \qquad {words}"
    return f"{cell(value)} & {words}"


def _glyph(glyph: Glyph, before: Element | None, after: Element | None) -> str:
    symbol = _SYMBOLS.get(glyph.text, glyph.text)
    match glyph.kind:
        case "sign" if glyph == PRIME:
            return r"\prime"
        case "variable" | "word" if glyph.text not in _SYMBOLS:
            return _name(glyph, is_applied=after is not None and kind(after) == "open")
        case "text":
            return rf"\text{{{text(glyph.text)}}}"
        case "binary" | "relation":
            return r" \mathbin{;} " if symbol == ";" else f" {symbol} "
        case "open" | "close":
            side = "l" if glyph.kind == "open" else "r"
            bars = {"|": rf"\{side}vert", "‖": rf"\{side}Vert", "{": r"\{", "}": r"\}"}
            return f"{_SIZES[glyph.size]}{side}" * bool(glyph.size) + bars.get(symbol, symbol)
        case "comma":
            return f"{symbol} "
        case "times":
            return r"\," if before and after and _would_merge(before, after) else " "
        case "newline":
            return r" \\ \quad {}"
        case "sign" if glyph.text == "\N{EM SPACE}":
            return r" \quad "
        case "sign" if symbol in _OPERATIONS and _is_operand(before):
            return f"{{{symbol}}}"  # TeX would put space around it
    return symbol


def _name(glyph: Glyph, *, is_applied: bool) -> str:
    letters = "".join(map(_in_math, printable(glyph.text)))
    if glyph.kind == "variable":
        return letters if len(glyph.text) == 1 else rf"\mathit{{{letters}}}"
    if is_applied and glyph.text in _FUNCTIONS:
        return f"\\{glyph.text}"
    is_operator = is_applied and glyph.text.isascii() and glyph.text.isidentifier()
    return rf"\{'operatorname' if is_operator else 'mathrm'}{{{letters}}}"


def _is_operand(node: Element | None) -> bool:
    return node is not None and kind(node) not in ("open", "relation", "binary", "comma")


def _would_merge(left: Element, right: Element) -> bool:
    """Whether two factors with no space between them would read as one name, or as f(x)."""
    first, second = (x.base if isinstance(x, Scripted) else x for x in (left, right))
    if any(isinstance(x, Glyph) and x.kind == "variable" and x.text[1:] for x in (first, second)):
        return True
    if isinstance(second, Glyph) and second.kind == "open":
        return second.text == "[" or (second.text == "(" and kind(left) == "variable")
    is_index = left in [Glyph("variable", letter) for letter in "ijk"]
    is_entry = left == Glyph("close", "]")
    return kind(first) == "word" or is_entry or (is_index and kind(right) == "variable")
