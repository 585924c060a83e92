"""`x[key]`, `x[key] = value` and `np.add.at`, by NumPy's rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symcat.errors import SymcatError
from symcat.frontend.tensors.entrywise import ufunc, where
from symcat.frontend.tensors.node import (
    KINDS,
    At,
    Node,
    aligned,
    branch,
    broadcast,
    check_meaning,
    is_mask,
    is_one,
    made,
    selected,
    shown,
)
from symcat.frontend.tensors.operands import Held, axis_of, counted, finite, integer, operand
from symcat.frontend.tensors.views import View, expand_dims, from_start, sliced
from symcat.ir.deltas import Range, delta, eliminated, fresh_ranges, guarded, summed_over
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Shape, at_axes, axes, axis, fresh, position
from symcat.ir.terms import ONE, ZERO, Compare, Term, Test, nonnegative, select, vanishes


class Mask(NamedTuple):
    """A key that selects by truths. They span the axes of an array from `first` on."""

    flags: Node
    first: int

    def spread(self, x: Node) -> Node:
        """The truths, ready to be broadcast against x."""
        after = range(self.first + self.flags.rank, x.rank)
        return expand_dims(self.flags, tuple(k - self.first for k in after)).of(self.flags)


def located(x: Node, key: Any) -> View | Mask:
    """What a key selects."""
    parts = [_part(item) for item in (key if isinstance(key, tuple) else (key,))]
    if (mask := _mask(x, parts)) is not None:
        return mask
    used = sum(part is not None and part is not ... for part in parts)
    if used > x.rank or sum(part is ... for part in parts) > 1:
        raise SymcatError(f"A tensor of shape {shown(x.shape)} takes at most {x.rank} indices.")
    arrays = [part for part in parts if isinstance(part, Node)]
    common = broadcast("Indexing", *(array.shape for array in arrays))
    # The arrays' axes stand where they do if nothing parts them, and otherwise first.
    places = [k for k, part in enumerate(parts) if isinstance(part, Node | Index)] * bool(arrays)
    leads = places[0] if places and places[-1] - places[0] < len(places) else 0
    facts = x.facts.plus(*(fact for array in arrays for fact in array.facts.known))
    shape: list[Index] = []
    at: list[Index] = []
    needs: list[Index] = []
    own: Sequence[Index] = ()
    for k, item in enumerate(parts if any(x is ... for x in parts) else [*parts, ...]):
        if k == leads:
            own, shape = axes(len(shape) + len(common))[len(shape) :], [*shape, *common]
        for part in [slice(None)] * (x.rank - used) if item is ... else [item]:
            if part is None:
                shape.append(Index.of(1))
            elif isinstance(part, slice):
                start, step, length, more = sliced(part, x.shape[len(at)], facts)
                at.append(start + step * axis(len(shape)))
                shape, needs = [*shape, length], [*needs, *more]
            elif isinstance(part, Node):
                needs += _room(part, size := x.shape[len(at)], facts)
                index, read = gathered(part, own, size, facts.plus(*needs).over(tuple(shape)))
                at, arrays = [*at, index], [*arrays, read] if read is not part else arrays
            else:
                index = from_start(part, size := x.shape[len(at)], facts)
                if facts.entails(-index - 1) or facts.entails(index - size):
                    raise SymcatError(f"The index {part} is out of range on an axis of {size}.")
                at, needs = [*at, index], [*needs, index, size - index - 1]
    return View(tuple(shape), tuple(at), tuple(needs), tuple(arrays))


def _part(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, Node | Held | list | tuple | range | np.ndarray):
        if (array := finite(item, "Indexing")).kind == "float":
            raise SymcatError(
                "An index must hold integers. Declare labels with symcat.tensor(..., below=k)."
            )
        return array
    return integer(item, "An index")


def _mask(x: Node, parts: list[Any]) -> Mask | None:
    """The key as a mask, if it is one among whole slices."""
    others = [(k, p) for k, p in enumerate(parts) if not (p is ... or _is_whole(p))]
    if len(others) == 1 and isinstance(flags := others[0][1], Node) and is_mask(flags):
        k = others[0][0]
        from_end = any(part is ... for part in parts[:k])
        first = x.rank - flags.rank - len(parts[k + 1 :]) if from_end else k
        fits = first >= 0 and x.shape[first : first + flags.rank] == flags.shape
        is_labels = flags.kind == "int" and (not flags.rank or x.shape[first] == Index.of(2))
        if fits and is_labels and flags.rank:
            raise SymcatError(
                "On an axis of 2, integers below 2 could be labels or a mask. Write t == 1 for a "
                "mask, or np.take(x, t, axis) for labels."
            )
        if fits and not is_labels:
            return Mask(flags, first)
        if flags.kind == "bool":
            raise SymcatError(
                f"A mask of shape {shown(flags.shape)} does not fit the shape {shown(x.shape)}."
            )
    if any(isinstance(part, Node) and part.kind == "bool" for part in parts):
        raise SymcatError(
            "A mask can stand only among whole slices, as in x[:, mask]. Use np.where."
        )
    return None


def _is_whole(part: Any) -> bool:
    return isinstance(part, slice) and part.start is part.stop is part.step is None


def _room(array: Node, size: Index, facts: Facts) -> list[Index]:
    """Fixed numbers, as in `x[[2, 0]]`, need an axis that is long enough, as `x[2]` does."""
    body, below = array.at(*axes(array.rank)), array.var.below
    is_fixed = not body.reads and below is not None and below.is_constant
    return [size - below] if below and is_fixed and not facts.entails(below - size - 1) else []


def gathered(array: Node, at: Sequence[Index], size: Index, facts: Facts) -> tuple[Index, Node]:
    """An entry of an array of indices, known to lie on the axis, and the node that it reads."""
    own = aligned(array.shape, at)
    candidates = [array.index(*own), array.var.pick(*own) if array.var.below else None]
    for index in (index for index in candidates if index is not None):
        if facts.within(index, size) or facts.within(index + size, size):
            return from_start(index, size, facts), array
    if (signed := candidates[0]) is not None and facts.within(signed + size, 2 * size):
        return gathered(ufunc("remainder", array, counted(size)), at, size, facts)
    known = f" are below {array.var.below}, and" if array.var.below else ""
    raise SymcatError(
        f"These indices{known} are not known to lie on an axis of {size}. Declare them with "
        f"below={size}, or bound them with np.clip(t, 0, {size - 1})."
    )


def take(a: Any, indices: Any, axis: Any = None) -> Node:
    x, array = operand(a), _part(operand(indices))
    if axis is None and x.rank != 1:
        raise SymcatError("np.take needs an axis here. To take from all entries, ravel first.")
    k = axis_of(axis or 0, x.rank)
    shape = (*x.shape[:k], *array.shape, *x.shape[k + 1 :])
    at, facts = axes(len(shape)), x.facts.plus(*array.facts.known).over(shape)
    index, read = gathered(array, at[k : k + array.rank], x.shape[k], facts)
    return View(shape, (*at[:k], index, *at[k + array.rank :]), (), (read,)).of(x)


def along_axis(x: Node, indices: Any, axis: Any) -> View:
    """What `take_along_axis` reads, and `put_along_axis` writes."""
    array, k = _part(operand(indices)), axis_of(axis, x.rank)
    if array.rank != x.rank:
        raise SymcatError("Indices along an axis need as many axes as the array. Use t[:, None].")
    others = (*x.shape[:k], Index.of(1), *x.shape[k + 1 :])
    shape = broadcast("np.take_along_axis", others, array.shape)
    at = aligned(others, axes(x.rank))
    facts = x.facts.plus(*array.facts.known).over(shape)
    at[k], read = gathered(array, axes(x.rank), x.shape[k], facts)
    return View(shape, tuple(at), (), (read,))


def stored(value: Any, x: Node, shape: Shape) -> Node:
    """A value to be written into x, broadcast to the shape of the place."""
    new = operand(value, is_level=True)
    if is_mask(x) and new.kind == "int" and new.is_literal and new.body in (ZERO, ONE):
        new = ufunc("not_equal", new, 0)
    if KINDS.index(new.kind) > KINDS.index(x.kind):
        raise SymcatError(
            f"A tensor of {x.kind} cannot hold values of {new.kind}. Start from one that can, "
            "as in np.zeros_like(x, dtype=float)."
        )
    if not is_mask(new):
        check_meaning("storing other numbers in it", x)
    extra = new.shape[: max(new.rank - len(shape), 0)]
    if extra and all(map(is_one, extra)):
        kept = new.shape[len(extra) :]
        new = View(kept, (*[Index()] * len(extra), *axes(len(kept)))).of(new)
    if broadcast("Assignment", new.shape, shape) != shape:
        raise SymcatError(f"A value of shape {shown(new.shape)} does not fit in {shown(shape)}.")
    return new


def assigned_where(x: Node, mask: Mask, value: Any) -> Node:
    """`x[mask] = value`, for a value that is the same for each selected place."""
    after = x.shape[mask.first + mask.flags.rank :]
    if operand(value).rank > len(after):
        raise SymcatError(
            "How many entries a mask selects depends on the data, so no array can fill them. "
            "Assign a number or y[mask], or use np.where."
        )
    return where(mask.spread(x), stored(value, x, after), x)


class _Inverse(NamedTuple):
    """Which entries of a view lie at the axes of its array.

    Those are `at` where the `guards` hold, for all values of the letters in `ranges`.
    """

    at: tuple[Index, ...]
    ranges: tuple[Range, ...]
    guards: tuple[Term, ...]


def _inverted(view: View) -> _Inverse:
    sizes = {fresh(): size for size in view.shape}
    at = [Index() if is_one(size) else Index.of(letter) for letter, size in sizes.items()]
    sizes = {letter: size for letter, size in sizes.items() if not is_one(size)}
    gaps = [index.substitute(at_axes(at)) - axis(k) for k, index in enumerate(view.at)]
    guards: list[Term] = []
    for gap in gaps:
        unknown = [letter for letter in sizes if letter in gap.letters]
        slope, rest = (len(unknown) == 1 and gap.linear(unknown[0])) or (Index(), Index())
        if slope.is_constant and (step := slope.constant):
            solved: dict[Letter, Index] = {unknown[0]: (-rest if step > 0 else rest) // abs(step)}
            value, size = solved[unknown[0]], sizes.pop(unknown[0])
            guards += [nonnegative(value), nonnegative(size - value - 1)]
            at = [index.substitute(solved) for index in at]
            gaps[:] = [other.substitute(solved) for other in gaps]
    guards += map(vanishes, gaps)
    return _Inverse(tuple(at), tuple(sizes.items()), tuple(guards))


def assigned(x: Node, view: View, value: Any) -> Node:
    """`x[key] = value`. Where indices repeat, the last value stays."""
    new, (at, ranges, guards) = stored(value, x, view.shape), _inverted(view)
    own = aligned(new.shape, at)
    facts = x.facts.plus(*view.needs).over(x.shape)
    letters = {letter for letter, _ in ranges}
    varies = any(not index.letters.isdisjoint(letters) for index in own)
    later = _later(view) if varies and not _is_strided(ranges, guards, facts) else None

    def choose(old: At, written: At) -> Term:
        kept, put = old(*axes(x.rank)), written(*own)
        if not ranges:
            for guard in reversed(guards):
                put = select(guard, put, kept)
            return eliminated(put, facts)
        if varies:
            put = branch(later.at(*at), ZERO, put) if later else put
            put = summed_over(ranges, guarded(guards, put))
        hits = summed_over(ranges, guarded(guards, ONE))
        is_hit, put = Compare(">", eliminated(hits, facts), ZERO), eliminated(put, facts)
        is_scatter = varies and x.body is ZERO and kept.reads == (x.var,)
        return put if is_scatter else select(is_hit, put, kept)

    sources = (*view.sources, *filter(None, [later]))
    return selected("u", x.shape, choose, [x, new], sources, needs=view.needs)


def _is_strided(ranges: Sequence[Range], guards: Sequence[Term], facts: Facts) -> bool:
    """Whether each letter is the only one in an equation whose stride is not 0."""
    letters = {letter for letter, _ in ranges}
    gaps = [x.index for x in guards if isinstance(x, Test) and x.relation == "=="]
    slopes = ((x, gap.linear(x)) for gap in gaps for x in letters if gap.letters & letters == {x})
    return letters == {x for x, parts in slopes if parts and facts.excludes_zero(parts[0])}


def _later(view: View) -> Node:
    """For each entry of a view, how many later ones lie at the same place."""
    (ranges, other), own = fresh_ranges(view.shape), axes(len(view.shape))
    after = nonnegative(position(other, view.shape) - position(own, view.shape) - 1)
    same = delta(
        view.at, [index.substitute(at_axes(other)) for index in view.at], select(after, ONE)
    )
    body = eliminated(summed_over(ranges, same), Facts().over(view.shape))
    return made("later", view.shape, body, view.sources, "int", needs=view.needs)


def added_at(x: Node, view: View, value: Any) -> Node:
    """`np.add.at`. Where indices repeat, every value counts."""
    if x.kind == "bool":
        raise SymcatError("np.add.at cannot count in a tensor of truths. Use x[key] = True.")
    check_meaning("np.add.at", x)
    new = finite(stored(value, x, view.shape), "np.add.at")
    at, ranges, guards = _inverted(view)
    body = summed_over(ranges, guarded(guards, new.over(view.shape, at)))
    body = eliminated(body, x.facts.plus(*view.needs).over(x.shape))
    total = made("s", x.shape, body, (x, new, *view.sources), x.kind, needs=view.needs)
    return ufunc("add", x, total)
