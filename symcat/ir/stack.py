"""Recursion on the heap, so that no depth of network or expression overflows Python's stack.

A recursive function is written as a generator that yields its recursive calls:

>>> def triangle(n):
...     return 0 if n == 0 else n + (yield triangle(n - 1))
>>> run(triangle(100_000))
5000050000
"""

from collections.abc import Generator, Iterable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Deferred: TypeAlias = Generator[Any, Any, T]


def run(call: Deferred[T]) -> T:
    """The result of a deferred call. Exceptions travel up through the callers as usual."""
    frames = [call]
    result: Any = None
    error: Exception | None = None
    while frames:
        try:
            frames.append(frames[-1].throw(error) if error else frames[-1].send(result))
            result = error = None
        except StopIteration as stop:
            frames.pop()
            result, error = stop.value, None
        except Exception as raised:
            frames.pop()
            if not frames:
                raise
            error = raised.with_traceback(None) if len(frames) > 32 else raised
    return result


def each(calls: Iterable[Deferred[T]]) -> Deferred[list[T]]:
    """The results of several deferred calls, in order."""
    results = []
    for call in calls:
        results.append((yield call))
    return results
