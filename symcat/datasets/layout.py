"""Which files at a path make up one copy of the data."""

import re
from dataclasses import dataclass
from pathlib import Path

from symcat.errors import SymcatError

# The parts of each format, in order of preference and in the order that their readers take them.
PARTS = {
    "idx": ("train images", "train labels", "test images", "test labels"),
    "npz": ("arrays",),
    "csv": ("train table", "test table"),
}
_NAMES = {
    "idx": r"(?P<stem>.*)(?P<split>train|t10k|test)[-_.](?P<part>images|labels)"
    r"[-_.]idx\d[-_.]ubyte(\.gz)?",
    "npz": r"(?P<stem>.*)\.npz",
    "csv": r"(?P<stem>.*)(?P<split>train|test)(?P<tail>.*)\.[ct]sv(\.gz)?",
}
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


def classify(name: str) -> tuple[str, str, str] | None:
    """The format, the stem and the part that a file's name announces."""
    for format, pattern in _NAMES.items():
        if match := re.fullmatch(pattern, name.lower()):
            found = match.groupdict()
            stem = (found["stem"] + found.get("tail", "")).strip("-_. ")
            if format == "npz":
                return format, stem, "arrays"
            split = "train" if found["split"] == "train" else "test"
            return format, stem, f"{split} {found.get('part', 'table')}"
    return None


def locate(path: Path) -> Copy | None:
    """The copy that a path means: a whole one if there is any, or else what there is of one."""
    if path.is_file():
        return _around(path)
    copies = [copy for name in _SUBFOLDERS for copy in _copies(path / name)]
    whole = [copy for copy in copies if not copy.missing]
    # Other programs write .npz files too, so one counts only if "mnist" is in its name.
    whole = [copy for copy in whole if copy.format != "npz" or "mnist" in copy.stem]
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


def _around(file: Path) -> Copy:
    """The copy that includes the very file that the user named."""
    kind = classify(file.name)
    if kind is None:
        raise SymcatError(
            f"Cannot tell from its name which part of the data {file} is. Use {EXPECTED}."
        )
    format, stem, part = kind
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
    for entry in sorted(folder.iterdir(), key=difference):
        if not entry.name.startswith(".") and (kind := classify(entry.name)):
            format, stem, part = kind
            # Some archivers unpack each file into a folder of the same name.
            file = min(entry.glob("[!.]*ubyte"), default=entry) if entry.is_dir() else entry
            if file.is_file():
                groups.setdefault((format, stem), {}).setdefault(part, file)
    ranked = sorted(groups, key=lambda key: (list(PARTS).index(key[0]), key[1]))
    return [Copy(folder, format, stem, groups[format, stem]) for format, stem in ranked]
