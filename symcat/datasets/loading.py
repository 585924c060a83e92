"""MNIST from wherever, and in whatever form, the user has it."""

import os
import re
from importlib import resources
from pathlib import Path

from symcat.datasets.digits import Digits, Images, Labels
from symcat.datasets.download import cache_folder, complete
from symcat.datasets.idx import read_idx
from symcat.datasets.layout import EXPECTED, PARTS, Copy, classify, locate
from symcat.datasets.npz import read_npz
from symcat.datasets.streams import reading
from symcat.datasets.table import read_csv
from symcat.errors import SymcatError

_EMNIST = re.compile(r"(?<![a-z])emnist")
_WITH_LETTERS = re.compile(r"emnist.(letters|balanced|byclass|bymerge)")


def mnist(
    path: str | os.PathLike[str] | None = None, *, download: bool = False
) -> tuple[Digits, Digits]:
    """Handwritten digits, as `(x_train, y_train), (x_test, y_test)`.

    Images are `uint8` of shape `(N, 28, 28)`, and labels are `int64` from 0 to 9.

    `path` is a folder, or any one file, of MNIST, Fashion-MNIST or EMNIST's digits: IDX files,
    gzipped or not, a torchvision folder, Keras's `.npz`, or `mnist_train.csv` and
    `mnist_test.csv`. Without a path the result is the bundled sample of MNIST.

    `download=True` fetches the whole of MNIST into the folder `path`, or into the user's cache
    folder, unless the data is there already. Nothing else uses the network.

    >>> (x_train, y_train), (x_test, y_test) = mnist()
    >>> x_train.shape, x_test.shape
    ((5000, 28, 28), (1000, 28, 28))
    >>> y_train[:5].tolist()
    [5, 0, 4, 1, 9]
    """
    if path is None and not download:
        return mnist(str(resources.files("symcat.datasets") / "sample"))
    place = cache_folder() if path is None else _as_path(path)
    with reading(place):
        copy = locate(place)
        if copy is None and not download:  # a download must give MNIST itself
            copy = locate(place / "FashionMNIST") or locate(place / "EMNIST")
        if copy is None or copy.missing:
            if not download:
                raise _not_found(place, copy)
            copy = _download(place, copy)
    return _read(copy)


def _read(copy: Copy) -> tuple[Digits, Digits]:
    files = [copy.files[part] for part in PARTS[copy.format]]
    if copy.format == "npz":
        return read_npz(*files)
    if _WITH_LETTERS.fullmatch(copy.stem):
        raise SymcatError(
            f"{files[0]} is a part of EMNIST that has letters, and labels must be from 0 to 9. "
            "Use the files of emnist-digits or emnist-mnist."
        )
    if copy.format == "idx":
        train, test = read_idx(*files[:2]), read_idx(*files[2:])
    else:
        train, test = map(read_csv, files)
    # EMNIST stores each image column by column, and only its files' names say so.
    return (_transposed(*train), _transposed(*test)) if _EMNIST.search(copy.stem) else (train, test)


def _transposed(images: Images, labels: Labels) -> Digits:
    return images.transpose(0, 2, 1).copy(), labels


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise SymcatError(
            f"The path must name a file or a folder, not {path!r:.40}. "
            "Leave it out for the bundled sample."
        )
    return Path(os.path.expanduser(os.fsdecode(path)))


def _download(place: Path, copy: Copy | None) -> Copy:
    if copy is not None and (copy.format, copy.stem) == ("idx", ""):
        folder, present = copy.folder, copy.files
    elif not place.is_dir() and (place.exists() or classify(place.name)):
        raise SymcatError(f"A download is four files, so it cannot go to {place}. Pass a folder.")
    else:
        folder, present = place, {}
    return Copy(folder, "idx", "", complete(folder, present))


def _not_found(place: Path, copy: Copy | None) -> SymcatError:
    if copy is not None:
        names = ", ".join(sorted(file.name for file in copy.files.values()))
        return SymcatError(
            f"{copy.folder} has {names}, but not the {' or the '.join(copy.missing)}. "
            f"Put {EXPECTED} in one folder."
        )
    cause = f"Found no data in {place}" if place.exists() else f"{place} does not exist"
    return SymcatError(
        f"{cause}. Give a folder with {EXPECTED}; or fetch MNIST with "
        "symcat.datasets.mnist(path, download=True)."
    )
