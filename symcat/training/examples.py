"""Examples as a training loop reads them: converted, with their masks, and a piece at a time."""

import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray
from symcat.training.wires import converted

_PIECE, _WHOLE = 2**22, 2**28  # bytes: of a piece, and of the largest array converted at once
_FAIR = 2**32  # the number of values that decide an entry of a mask


@dataclass(frozen=True)
class Mask:
    """Entries that are 1 with this chance. `entropy` is the seed, the epoch and its number."""

    shape: tuple[int, ...]
    chance: float
    entropy: tuple[int, ...]

    def at(self, first: int, count: int) -> NpArray:
        """Its values at these positions of an epoch, whichever others are asked for with them."""
        size = math.prod(self.shape)
        words, seed, *key = (size + 1) // 2, *self.entropy
        bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)).advance(first * words)
        halves = bits.random_raw((count, words)).astype("<u8", copy=False).view("<u4")
        kept = halves[:, :size] <= max(0, round(self.chance * _FAIR) - 1)
        return kept.reshape(count, *self.shape)


class Examples:
    """`least` is the fewest bytes that a piece is worth making.

    `check` refuses data that are not finite. Its first call reads them all.
    """

    def __init__(
        self,
        arrays: Sequence[NpArray],
        dtype: np.dtype[Any],
        masks: Callable[[int], Sequence[Mask]],
        least: int,
        check: Callable[[], None],
    ) -> None:
        self.check = check
        self._dtype, self._masks, self._room = dtype, masks, max(_PIECE, least)
        self._arrays = [converted(x, dtype) if _is_cheap(x, dtype) else x for x in arrays]

    def __len__(self) -> int:
        return len(self._arrays[0])

    def pieces(
        self, epoch: int, order: NpArray, positions: range, unit: int
    ) -> Iterator[tuple[list[NpArray], NpArray]]:
        """Data, and the rows of them to take, for whole batches that start at these positions.

        Each piece but the last has a multiple of `unit` rows.
        """
        masks, batch = self._masks(epoch), positions.step
        if not masks and all(map(self._is_ready, self._arrays)):
            yield self._arrays, order[positions.start : positions.stop]
            return
        size = sum(x[0].size * max(x.itemsize, self._dtype.itemsize) for x in self._arrays)
        size += sum(math.prod(mask.shape) for mask in masks) * self._dtype.itemsize
        length = unit * max(1, self._room // (unit * size))
        for first in positions[:: length // batch]:
            rows = order[first : min(first + length, positions.stop)]
            own = [*(x[rows] for x in self._arrays), *(x.at(first, len(rows)) for x in masks)]
            yield [converted(x, self._dtype) for x in own], np.arange(len(rows), dtype=np.int64)

    def _is_ready(self, array: NpArray) -> bool:
        return array.dtype == self._dtype and array.flags.c_contiguous and array.flags.aligned


def _is_cheap(array: NpArray, dtype: np.dtype[Any]) -> bool:
    """Whether to convert it at once: not if it is large, on disk, or windows that overlap."""
    owner: Any = array
    while owner is not None and not isinstance(owner, mmap.mmap):
        owner = getattr(owner, "base", None)
    first, last = np.lib.array_utils.byte_bounds(array)
    return owner is None and array.nbytes <= last - first and array.size * dtype.itemsize <= _WHOLE
