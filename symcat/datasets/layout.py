"""Which files at a path make up one copy of the data."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from symcat.datasets.table import is_narrow
from symcat.errors import SymcatError

# The parts of each format, in order of preference and in the order that their readers take them.
PARTS = {
    "idx": ("train images", "train labels", "test images", "test labels"),
    "npz": ("arrays",),
    "csv": ("train table", "test table"),
}
_TABLE = r"(?P<split>train|test)(?P<tail>.*)\.[ct]sv(\.gz)?"
_NAMES = (
    (
        "idx",
        r"(?P<head>.*)(?P<split>train|t10k|test)[-_.](?P<part>images|labels)"
        r"[-_.]idx\d[-_.]ubyte(\.gz)?",
    ),
    ("npz", r"(?P<head>.*)\.npz"),
    ("csv", rf"(?P<head>.*)(?<![a-z]){_TABLE}"),  # a word of its own wins, as over "latest"
    ("csv", rf"(?P<head>.*){_TABLE}"),
)
_SUBFOLDERS = (".", "raw", "MNIST/raw")  # torchvision keeps its files in ROOT/MNIST/raw

EXPECTED = (
    "the four IDX files (train-images-idx3-ubyte, train-labels-idx1-ubyte, t10k-images-idx3-ubyte "
    "and t10k-labels-idx1-ubyte, gzipped or not), mnist.npz, or mnist_train.csv and mnist_test.csv"
)


@dataclass(frozen=True)
class Copy:
    """Files in one folder and one format whose names differ only in the part that they hold."""

    folder: Path
    format: str
    stem: str
    files: dict[str, Path]

    @property
    def missing(self) -> list[str]:
        return [part for part in PARTS[self.format] if part not in self.files]


class Name(NamedTuple):
    """What a file's name announces. `stem` is all but the part, and `head` what comes before it."""

    format: str
    stem: str
    head: str
    part: str


def classify(name: str) -> Name | None:
    for format, pattern in _NAMES:
        if match := re.fullmatch(pattern, name.lower()):
            found = match.groupdict()
            head, stem = found["head"], found["head"] + found.get("tail", "")
            split = "train" if found.get("split") == "train" else "test"
            part = "arrays" if format == "npz" else f"{split} {found.get('part', 'table')}"
            return Name(format, stem.strip("-_. "), head.strip("-_. "), part)
    return None


def locate(path: Path) -> Copy | None:
    """The copy that a path means: a whole one if there is any, or else what there is of one."""
    if path.is_file():
        return _around(path)
    copies = [copy for name in _SUBFOLDERS for copy in _copies(path / name) if _is_relevant(copy)]
    whole: list[Copy] = []
    for copy in copies:
        if not copy.missing and all(copy.files != other.files for other in whole):
            whole.append(copy)
    if not whole:
        return next((copy for copy in copies if copy.missing), None)
    nearest = [copy for copy in whole if copy.folder == whole[0].folder]
    if plain := [copy for copy in nearest if copy.stem in ("", "mnist")]:
        return plain[0]
    if len({copy.stem for copy in nearest}) > 1:
        names = ", ".join(min(copy.files.values()).name for copy in nearest)
        raise SymcatError(
            f"{whole[0].folder} holds several data sets: {names}. Pass the path of one file."
        )
    return nearest[0]


def _is_relevant(copy: Copy) -> bool:
    """Other data come as .npz and CSV too. Those count by their name or, for CSV, their width."""
    if copy.format == "idx" or "mnist" in copy.stem:
        return True
    return copy.format == "csv" and not all(map(is_narrow, copy.files.values()))


def _around(file: Path) -> Copy:
    """The copy that includes the very file that the user named."""
    kind = classify(file.name)
    if kind is None:
        raise SymcatError(
            f"Cannot tell from its name which part of the data {file} is. Use {EXPECTED}."
        )
    format, stem, _, part = kind
    folder = file.parent.parent if classify(file.parent.name) == kind else file.parent
    others = [] if format == "npz" else _copies(folder, like=file.name)
    files = next((copy.files for copy in others if (copy.format, copy.stem) == (format, stem)), {})
    return Copy(folder, format, stem, files | {part: file})


def _copies(folder: Path, like: str = "") -> list[Copy]:
    """The copies in a folder. Of two files for one part, the one named more like `like` wins."""
    if not folder.is_dir():
        return []

    def difference(file: Path) -> tuple[bool, bool, str]:
        gzipped, dotted = ((mark in file.name) != (mark in like) for mark in (".gz", ".idx"))
        return gzipped, dotted, file.name

    groups: dict[tuple[str, str], dict[str, Path]] = {}
    heads: dict[str, str] = {}  # of the tables, by stem
    for entry in sorted(folder.iterdir(), key=difference):
        if not entry.name.startswith(".") and (kind := classify(entry.name)):
            # Some archivers unpack each file into a folder of the same name.
            file = min(entry.glob("[!.]*ubyte"), default=entry) if entry.is_dir() else entry
            if file.is_file():
                groups.setdefault((kind.format, kind.stem), {}).setdefault(kind.part, file)
                if kind.format == "csv":
                    heads[kind.stem] = kind.head
    ranked = sorted(groups, key=lambda key: (list(PARTS).index(key[0]), key[1]))
    copies = [Copy(folder, format, stem, groups[format, stem]) for format, stem in ranked]
    return [_paired(copy, copies, heads) if copy.format == "csv" else copy for copy in copies]


def _paired(copy: Copy, copies: list[Copy], heads: dict[str, str]) -> Copy:
    """A lone table, with its partner if their names differ only in a suffix such as `_small`.

    The names must start with the same data set's, and one file alone must be the partner: the one
    with no suffix, or else the only one that is alone too.
    """
    head = heads[copy.stem]
    if not copy.missing or "mnist" not in head:
        return copy
    (part,) = copy.missing
    kin = [x for x in copies if x.format == "csv" and heads[x.stem] == head and part in x.files]
    partners = [x for x in kin if x.stem == head] or [x for x in kin if x.missing]
    return replace(copy, files=partners[0].files | copy.files) if len(partners) == 1 else copy
