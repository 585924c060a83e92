"""LaTeX as a reader sees it: atoms with scripts, and no spacing, braces or sizes of brackets."""

import re
from typing import NamedTuple

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\operatorname\*?|\\[A-Za-z]+|\\.|\d+\.?\d*|\S")
_UNSEEN = re.compile(r"\\([,;:! ]|[bB]igg?[lrm]?|left|right|displaystyle|(no)?limits|allowbreak)|~")
_WORDS = ("mathrm", "mathit", "operatorname", "operatorname*", "text", "mathop", "mathbin")
_PAIRS = {"(": ")", "[": "]", "lvert": "rvert", "lVert": "rVert", "lfloor": "rfloor"}
_SPACES = ("&", "quad", "qquad")
_SAME = {"tfrac": "frac", "dfrac": "frac", "leq": "le", "geq": "ge", "neq": "ne", "\\": "\n"}


class Atom(NamedTuple):
    """`parts` are what a bracket, a fraction or a root holds, or an environment's rows of cells."""

    head: str
    parts: tuple = ()
    below: tuple = ()
    above: tuple = ()


def split(row, *signs):
    """The pieces between these signs, and the signs."""
    pieces, found = [()], []
    for atom in row:
        if atom.head in signs:
            pieces.append(())
            found.append(atom.head)
        else:
            pieces[-1] += (atom,)
    return pieces, found


def atoms(latex):
    seen = (x for x in _TOKEN.findall(latex) if not _UNSEEN.fullmatch(x))
    names = (x if x == r"\_" else x.removeprefix("\\") for x in seen)
    return _nested(_row(iter([_SAME.get(x, x) for x in names])))


def _row(tokens):
    row = []
    for token in tokens:
        if token == "}" or token.startswith("end{"):
            break
        if token == "'":
            row[-1] = row[-1]._replace(above=(*row[-1].above, Atom("prime")))
        elif token in ("_", "^"):
            side = "below" if token == "_" else "above"
            row[-1] = row[-1]._replace(**{side: getattr(row[-1], side) + _argument(tokens)})
        else:
            row += _item(token, tokens)
    return tuple(row)


def _argument(tokens):
    return _nested(_item(next(tokens), tokens))


def _item(token, tokens):
    if token == "{":
        return _row(tokens)
    if token in (*_WORDS, "mathbf", "mathcal", "bar", "tilde"):
        word = "".join(atom.head for atom in _argument(tokens))
        return (Atom(word if token in _WORDS else f"{token} {word}"),)
    if token in ("frac", "sqrt"):
        return (Atom(token, tuple(_argument(tokens) for _ in range(1 + (token == "frac")))),)
    if token == "begin{array}":  # one formula on several lines, after the form of its column
        _argument(tokens)
        return tuple(atom for atom in _row(tokens) if atom.head != "\n")
    if token.startswith("begin{"):
        return (Atom(token[6:-1], _table(_row(tokens), token[6:-1])),)
    return (Atom(token),)


def _table(row, name):
    """An indented line goes on from the one before, unless it is the left side of the next."""
    lines, written = [], split(row, "\n")[0]
    signs = [next((x.head for x in line if x.head not in _SPACES), "") for line in written]
    for line, sign, following in zip(written, signs, [*signs[1:], ""], strict=True):
        cells = split(line, "&")[0]
        goes_on = not cells[0] or (name == "cases" and cells[0][0].head in _SPACES)
        if lines and goes_on and (sign == "=" or following != "="):
            cells += [()] * len(lines[-1])
            lines[-1] = [a + b for a, b in zip([*lines[-1], (), ()], cells, strict=False)]
        else:
            lines.append(cells)
    return tuple(tuple(map(_nested, cells)) for cells in lines)


def _nested(row):
    """With what is between two brackets as one atom, which takes the second's scripts."""
    stack = [("", [])]
    for atom in row:
        if atom.head in _PAIRS and not atom.parts:
            stack.append((atom.head, []))
        elif atom.head in _PAIRS.values():
            opening, inside = stack.pop()
            assert _PAIRS.get(opening) == atom.head, f"{atom.head} closes {opening!r}"
            stack[-1][1].append(atom._replace(head=opening, parts=(tuple(inside),)))
        elif atom.head not in _SPACES[1:]:
            stack[-1][1].append(atom)
    ((_, result),) = stack
    return tuple(result)
