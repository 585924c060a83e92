"""Which columns of a table hold the label and the pixels, going by their names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from symcat.datasets.digits import PIXELS
from symcat.errors import SymcatError

_LABEL_NAMES = ("label", "labels", "class", "target", "digit", "y")
_INDEX_NAME = re.compile(r"index|(image|row|.*[ _.])?id")
_NO_NAME = re.compile(r"(unnamed: [0-9.]+)?")
_MISSING = frozenset(["", "?", "-1", "na", "nan", "null"])
_DIGITS = re.compile(r"[0-9]{1,9}")
_COLUMN_FIRST = re.compile(r"(.*[^a-z])?(x|c|col|column)\W?_?#.*(y|r|row)\W?_?#.*")


@dataclass(frozen=True)
class Columns:
    """Positions in a row of `width` cells. The `pixels` run through an image row by row."""

    width: int
    label: int
    pixels: Sequence[int]
    is_label_named: bool = False


def columns(header: Sequence[str], rows: Sequence[Sequence[str]], path: Path) -> Columns:
    """The columns under a header in lower case, or under none. `rows` are the first few."""
    if not header:
        if all(len(row) == PIXELS for row in rows):
            raise _no_labels(path, f"its rows have {PIXELS} cells, one for each pixel")
        return Columns(PIXELS + 1, 0, range(1, PIXELS + 1))
    named = [k for k, name in enumerate(header) if name in _LABEL_NAMES]
    others = [k for k in range(len(header)) if k not in named and not _is_index(k, header, rows)]
    pixels = _numbered(header, others, path) or _in_order(header, others, path)
    if not named and len(pixels) == PIXELS + 1:  # such as V1 to V785
        return Columns(len(header), pixels[0], pixels[1:])
    if len(pixels) != PIXELS:
        raise SymcatError(
            f"{path} has {len(pixels):,} columns of pixels, not {PIXELS}. Give each pixel one "
            f"column, named as in pixel0 to pixel{PIXELS - 1}."
        )
    labels = [k for k in named if header[k] == "label"] or named or sorted({*others} - {*pixels})
    if not labels:
        raise _no_labels(path, "its header names no column of them")
    if len(labels) > 1 or not (named or labels[0] < min(pixels)):
        names = " or ".join(repr(header[k][:20]) for k in labels[:5])
        raise SymcatError(
            f"{path} does not say whether its labels are in the column {names}. "
            "If it has labels, name their column 'label', and no other."
        )
    if _MISSING.issuperset(_sample(labels[0], rows)):
        raise _no_labels(path, f"its column {header[labels[0]][:20]!r} starts with no digits")
    return Columns(len(header), labels[0], pixels, bool(named))


def _is_index(column: int, header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether a column identifies the rows. One with no name may instead be the labels."""
    if not _NO_NAME.fullmatch(header[column]):
        return bool(_INDEX_NAME.fullmatch(header[column]))
    counts = any(_sample(column, rows) == [str(n + k) for k in range(len(rows))] for n in (0, 1))
    return counts or (column == 0 and len(header) > PIXELS + 1)


def _sample(column: int, rows: Sequence[Sequence[str]]) -> list[str]:
    return [row[column].strip().lower() if column < len(row) else "" for row in rows]


def _numbered(header: Sequence[str], candidates: list[int], path: Path) -> list[int]:
    """The columns whose names differ only in their numbers, if most do, in the order of those."""
    forms = {k: _DIGITS.sub("#", header[k]) for k in candidates if _DIGITS.search(header[k])}
    common = [form for form, count in Counter(forms.values()).items() if count > PIXELS // 2]
    if len(common) != 1:
        return []
    way = -1 if _COLUMN_FIRST.fullmatch(common[0]) else 1
    places = {k: _numbers(header[k])[::way] for k in forms if forms[k] == common[0]}
    # pandas tells equal names apart as in pixel, pixel.1, pixel.2.
    places |= {k: [0] for k in candidates if f"{header[k]}.#" == common[0] and k not in forms}
    ordered = sorted(places, key=places.__getitem__)
    for first, second in pairwise(ordered):
        if places[first] == places[second]:
            raise SymcatError(
                f"{path} has the pixel {header[first][:20]!r} in both columns {first + 1} and "
                f"{second + 1}. Give each pixel one column."
            )
    return ordered


def _in_order(header: Sequence[str], candidates: list[int], path: Path) -> list[int]:
    """Columns whose names do not place them. Any numbers in those must not contradict the order."""
    places = [_numbers(header[k]) for k in candidates[-PIXELS:]]
    if not any(all(a[::way] <= b[::way] for a, b in pairwise(places)) for way in (1, -1)):
        raise SymcatError(
            f"{path} has a header that does not tell where each pixel belongs. "
            f"Name those columns pixel0 to pixel{PIXELS - 1}, row by row."
        )
    return candidates


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in _DIGITS.findall(name)]


def _no_labels(path: Path, sign: str) -> SymcatError:
    return SymcatError(
        f"{path} has no labels: {sign}. Training and testing both need them. If it is a "
        "competition's test set, put some rows of the training file in its place."
    )
