"""Users' text as Lean identifiers, comments and file names. It never becomes code."""

import hashlib
import re
import unicodedata
from collections.abc import Hashable, Iterable

# Lean reserves λ, Π and Σ, and takes the other Greek letters as it does Latin ones.
_LETTERS = "A-Za-zα-κμ-ωΑ-ΟΡΤ-Ω"
_TAKEN = (
    "K Int Nat Rat Eq Setting Input Left Right Auxiliary Hypotheses Table "
    "sum prod count lookup pick argmax det inverse "
    "mk rec recOn casesOn noConfusion noConfusionType ctorIdx"
)
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_LONGEST = 80


class Names:
    """Distinct identifiers within one namespace.

    >>> names = Names()
    >>> [names.of(key, wish) for key, wish in enumerate(["h", "h", "σ -/ x", "3"])]
    ['h', 'h_2', 'σ_x', 'v3']
    """

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {*_TAKEN.split(), *reserved}
        self._repeats: dict[str, int] = {}

    def of(self, key: Hashable, wish: str) -> str:
        if key not in self._given:
            words = re.findall(f"[0-9{_LETTERS}]+", unicodedata.normalize("NFKC", wish))
            name = stem = re.sub(r"^(?=\d|$)", "v", "_".join(words)[:_LONGEST])
            while name in self._taken:
                self._repeats[stem] = self._repeats.get(stem, 1) + 1
                name = f"{stem}_{self._repeats[stem]}"
            self._taken.add(name)
            self._given[key] = name
        return self._given[key]


def declared(name: str) -> str:
    """A field's name where it stands alone, quoted if it could be one of Lean's keywords."""
    return f"«{name}»" if re.fullmatch("[A-Za-z]{2}[A-Za-z_]*", name) else name


def remark(text: str) -> str:
    """Text that stays within a comment, whether of a line or a block.

    >>> remark("a -/ b\\nc")
    'a - / b c'
    """
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"(?<=-)(?=/)|(?<=/)(?=-)", " ", line)


def file_name(name: str) -> str:
    """A claim's name, with a digest if it had to change, so that two names never share a file.

    >>> file_name("CD.1"), file_name("../a b")
    ('CD.1.lean', 'a-b-2c2c791a.lean')
    """
    stem = "-".join(re.findall(r"\w[\w.-]*", name, re.ASCII))[:_LONGEST]
    if stem != name or not stem or _DEVICES.fullmatch(stem.partition(".")[0]):
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
        stem = f"{stem.replace('.', '-') or 'claim'}-{digest}"
    return f"{stem}.lean"
