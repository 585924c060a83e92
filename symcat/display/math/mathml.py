"""Formulas as MathML Core, which browsers typeset without a script."""

from dataclasses import replace
from html import escape

from symcat.display.math.formula import (
    EQUALS,
    NABLA,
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
    numeral,
    printable,
)

_THIN = '<mspace width=".17em"></mspace>'
_ACCENTS = {"bar": "‾", "tilde": "~"}


def math(row: Formula) -> str:
    return f'<math displaystyle="true">{_nodes(row)}</math>'


def _nodes(row: Formula, tight: bool = False) -> str:
    """In a script, operators are `tight`: they have no space around them."""
    return "".join(_node(node, tight) for node in row)


def _row(row: Formula, tight: bool) -> str:
    return _node(row[0], tight) if len(row) == 1 else f"<mrow>{_nodes(row, tight)}</mrow>"


def _node(node: Element, tight: bool) -> str:
    match node:
        case Accented(base, accent):
            mark = f'<mi class="{accent}">{_ACCENTS[accent]}</mi>'
            return f"<mover>{_node(base, tight)}{mark}</mover>"
        case Scripted(power=primes) if primes and set(primes) == {PRIME}:
            # A font's prime is raised already.
            return f"<mrow>{_node(replace(node, power=()), tight)}{_nodes(primes)}</mrow>"
        case Scripted(base, below=(), above=()):
            return _node(base, tight)
        case Scripted(base, below=below, above=above):
            tag = "msubsup" if below and above else "msub" if below else "msup"
            scripts = "".join(_row(script, True) for script in (below, above) if script)
            return f"<{tag}>{_node(base, tight)}{scripts}</{tag}>"
        case Ratio(top, bottom):
            style = ' displaystyle="false"' if node.small else ""
            return f"<mfrac{style}>{_row(top, tight)}{_row(bottom, tight)}</mfrac>"
        case Root(radicand):
            return f"<msqrt>{_nodes(radicand, tight)}</msqrt>"
        case Summation(letter, last, operation):
            sign = {"sum": "∑", "product": "∏"}.get(operation, operation)
            first = _row((*letter, EQUALS, *numeral(0)), True)
            return f"<munderover><mo>{sign}</mo>{first}{_row(last, True)}</munderover>"
        case Stack(blocks, is_vertical):
            cells = [f"<mtd>{_nodes(block)}</mtd>" for block in blocks]
            table = "".join(f"<mtr>{x}</mtr>" for x in (cells if is_vertical else ["".join(cells)]))
            return f'<mrow><mo>[</mo><mtable class="stack">{table}</mtable><mo>]</mo></mrow>'
        case Piecewise(rows):
            table = "".join(
                f"<mtr><mtd>{_nodes(value)}</mtd><mtd><mtext>"
                + (f"if\u00a0</mtext>{_nodes(condition)}" if condition else "otherwise</mtext>")
                + "</mtd></mtr>"
                for value, condition in rows
            )
            return f'<mrow><mo>{{</mo><mtable displaystyle="true">{table}</mtable></mrow>'
    return _atom(node, tight)


def _atom(atom: Glyph, tight: bool) -> str:
    text = escape(printable(atom.text)).replace(" ", "\u00a0")
    match atom.kind:
        case "variable" if len(atom.text) == 1:
            return f"<mi>{text}</mi>"
        case "variable":
            return f'<mi class="name">{text}</mi>'
        case "word":
            return f'<mi mathvariant="normal">{text}</mi>'
        case "sign" if atom == NABLA:  # a browser would slant it
            return f'<mi mathvariant="normal">{text}</mi>'
        case "number":
            return f"<mn>{text}</mn>"
        case "times":
            return _THIN
        case "open" | "close" if atom.size > 1 and not tight:
            # The style sheet stretches it, since its partner may be on another line.
            return f'<mi class="tall{atom.size}">{text}</mi>'
        case "binary" | "relation" if not tight and atom.text in ";:":
            return f'<mo lspace=".3em" rspace=".3em">{text}</mo>'
        case "binary" if not tight:
            return f'<mo form="infix">{text}</mo>'
        case "relation" | "comma" if not tight:
            return f"<mo>{text}</mo>"
    return f"<mi>{text}</mi>"
