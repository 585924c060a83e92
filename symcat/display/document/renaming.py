"""Other names for the symbols of a finished document, the same in all of its parts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from symcat.display.diagram.picture import Caption, extent
from symcat.display.math import text
from symcat.display.math.formula import COMMA, Accented, Formula, Glyph, Scripted, joined
from symcat.display.math.spelling import letters, spelt
from symcat.errors import SymcatError

T = TypeVar("T")
Symbol = tuple[str, str]  # a stem and its subscript


def renamed(content: T, names: Any) -> T:
    """Blocks, lines or formulas, with the symbols that `names` has as keys replaced at once.

    A stem alone, such as W, is replaced wherever it stands: in W_f and W⁽¹⁾, and in subscripts.
    """
    if names is None:
        return content
    renaming = _Renaming(_checked(names))
    result: T = renaming.walk(content)
    renaming.check()
    return result


def _checked(names: Any) -> Mapping[str, str]:
    if not isinstance(names, Mapping) or not all(
        isinstance(name, str) for pair in names.items() for name in pair
    ):
        raise SymcatError(f'names must map strings to strings, as {{"W": "A"}}, not {names!r:.60}.')
    for old, new in names.items():
        if not any(character.isalpha() for character in new):
            raise SymcatError(f"The new name of {old!r} needs a letter, and {new!r:.60} has none.")
    return names


def _name(symbol: Symbol) -> str:
    return "_".join(filter(None, symbol))


class _Renaming:
    def __init__(self, names: Mapping[str, str]) -> None:
        self._new = {spelt(old): spelt(new) for old, new in names.items()}
        self._keys = {spelt(old): old for old in names}
        if len(self._new) < len(names):
            twice = next(old for old in names if self._keys[spelt(old)] != old)
            raise SymcatError(f"names has {twice!r} twice, also as {self._keys[spelt(twice)]!r}.")
        self._used: set[Symbol] = set()
        # For each symbol as it is now printed, what it was, and the key that changed it if any.
        self._sources: dict[Symbol, dict[Symbol, Symbol | None]] = defaultdict(dict)

    def walk(self, thing: Any) -> Any:
        if isinstance(thing, Glyph | Accented | Scripted):
            return self._symbol(thing)
        if isinstance(thing, Caption):  # it was laid out already, so a longer one is set smaller
            old, new = thing.formula, self.walk(thing.formula)
            ratio = (extent(old, thing.size) + 8) / max(extent(new, thing.size), 1)
            return replace(thing, formula=new, size=thing.size * min(1, ratio))
        if type(thing) in (list, tuple):
            return type(thing)(map(self.walk, thing))
        if is_dataclass(thing) and not isinstance(thing, type):
            return replace(
                thing, **{x.name: self.walk(getattr(thing, x.name)) for x in fields(thing)}
            )
        return thing

    def _symbol(self, node: Glyph | Accented | Scripted) -> Glyph | Accented | Scripted:
        whole = node if isinstance(node, Scripted) else Scripted(node)
        glyph = whole.base
        while isinstance(glyph, Accented):
            glyph = glyph.base
        base, label = whole.base, whole.label
        if glyph.kind in ("variable", "word"):
            base, label = self._named(whole, glyph)
        else:
            label = self.walk(label)
        layer, indices, power = self.walk((whole.layer, whole.indices, whole.power))
        result = Scripted(base, label, layer, indices, power)
        return result if result.below or result.above else base

    def _named(self, whole: Scripted, glyph: Glyph) -> tuple[Glyph | Accented, Formula]:
        """A symbol's new base and label. A label may go on with an index, as in z_{f,t}."""
        label = whole.label
        is_name = label and isinstance(label[0], Glyph) and label[1:2] in ((), (COMMA,))
        old = (glyph.text, text.formula(label[:1]) if is_name else "")
        options = (old, (glyph.text, ""), spelt(glyph.text))
        key = next((x for x in options if x in self._new), None)
        rest = self.walk(label[2:] if key == old and is_name else label)
        base, stem = whole.base, glyph.text
        if key:
            self._used.add(key)
            stem, below = self._new[key]
            base = _rebased(base, letters(stem, upright=glyph.kind == "word"))
            rest = joined(filter(None, ((letters(below, upright=True),) * bool(below), rest)))
        is_name = rest and (rest[1:2] in ((), (COMMA,)))
        self._sources[stem, text.formula(rest[:1]) if is_name else ""].setdefault(old, key)
        return base, rest

    def check(self) -> None:
        if absent := [repr(old) for key, old in self._keys.items() if key not in self._used]:
            present = sorted({_name(old) for olds in self._sources.values() for old in olds})
            raise SymcatError(
                f"Cannot rename {', '.join(absent)}: there is no such symbol here. The symbols are "
                f"{', '.join(present):.400}."
            )
        for key, new in self._new.items():
            for symbol, olds in self._sources.items():
                # Beside a bare h, h_t would read as a part of it.
                if new in (symbol, (symbol[0], "")):
                    rivals = [old for old, own in olds.items() if own != key]
                    rivals = [x for x in rivals if new == symbol or not self._is_kin(x, key, olds)]
                    if rivals:
                        raise SymcatError(
                            f"Renaming {self._keys[key]!r} to {_name(new)} would make it look like "
                            f"{_name(rivals[0])}. Choose another name, or rename that too."
                        )
                if key in olds.values() and len(set(olds.values())) > 1:
                    raise SymcatError(
                        f"{' and '.join(map(_name, olds))} would both be printed as "
                        f"{_name(symbol)}. Choose another name."
                    )

    def _is_kin(self, old: Symbol, key: Symbol, olds: Mapping[Symbol, Symbol | None]) -> bool:
        """Whether it was asked for by name, or shared its stem with the key already."""
        return old[0] == key[0] or olds[old] == old != (old[0], "")


def _rebased(base: Glyph | Accented, glyph: Glyph) -> Glyph | Accented:
    return replace(base, base=_rebased(base.base, glyph)) if isinstance(base, Accented) else glyph
