"""Large arrays: refusing those that cannot fit, and filling the others without temporaries."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray
from symcat.errors import SymcatError

_SMALL = 2**24  # bytes that are not worth asking the system about
_BLOCK = 2**16  # entries
# A container's own limit, under versions 2 and 1 of Linux's control groups. psutil sees the host's.
_CONTAINER = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_FIX = "Use smaller sizes, or a machine with more memory."


@contextlib.contextmanager
def allocating(size: int, action: str) -> Iterator[None]:
    """Guard an action that takes at least `size` more bytes.

    A system that overcommits grants any request, and kills the process once the pages are used.
    So the size is checked first.
    """
    if size > _SMALL and size > (left := _headroom()):
        raise SymcatError(
            f"{action} needs at least {size / 2**30:.3g} GiB of memory, and this process can have "
            f"at most {left / 2**30:.3g} GiB more. {_FIX}"
        )
    try:
        yield
    except MemoryError as error:
        cause = f" ({error})" if str(error) else ""
        raise SymcatError(f"{action} ran out of memory{cause}. {_FIX}") from error


def _headroom() -> int:
    """The bytes that this process could add if every other gave way, so that none that fit fail."""
    import psutil

    total = psutil.virtual_memory().total
    for file in _CONTAINER:
        with contextlib.suppress(OSError, ValueError):  # no such file, or it says "max"
            total = min(total, int(Path(file).read_text()))
    own = psutil.Process().memory_info()
    held = own.rss - getattr(own, "shared", 0)  # the pages of mapped files can be given back
    return max(0, total + psutil.swap_memory().total - held)


def filled(shape: tuple[int, ...], dtype: Any, values: Callable[[range], Any]) -> NpArray:
    """An array from `values(positions)`, called on one short run of flat positions after another.

    >>> filled((2, 2), int, lambda positions: np.array(positions) ** 2).tolist()
    [[0, 1], [4, 9]]
    """
    array = np.empty(shape, dtype)
    flat = array.reshape(-1)
    for start in range(0, flat.size, _BLOCK):
        flat[start : start + _BLOCK] = values(range(start, min(start + _BLOCK, flat.size)))
    return array
