"""Limits on work. Counting work rather than time makes a verdict the same on every machine."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class Exhausted(Exception):
    """An attempt ran out of work or grew too large; another may still be made."""


class TimedOut(Exception):
    """The caller's timeout has passed."""


@contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    """Make `checkpoint` raise after some time. It needs no signal, so it works in any thread."""
    ends = (_deadline.get(), None if seconds is None else time.monotonic() + seconds)
    token = _deadline.set(min((end for end in ends if end is not None), default=None))
    try:
        yield
    finally:
        _deadline.reset(token)


def checkpoint() -> None:
    if (end := _deadline.get()) is not None and time.monotonic() > end:
        raise TimedOut


class Budget:
    """Units of work, each about one operation on one monomial or one number."""

    def __init__(self, units: int) -> None:
        self.left = units
        self._alarm: tuple[int, Callable[[], None]] | None = None

    def after(self, units: int, action: Callable[[], None]) -> None:
        """Do something once, when so much more has been spent."""
        self._alarm = units, action

    def spend(self, units: int = 1) -> None:
        checkpoint()
        if units > self.left:
            raise Exhausted("the budget of work ran out")
        self.left -= units
        if self._alarm:
            wait, action = self._alarm
            self._alarm = (wait - units, action) if wait > units else None
            if not self._alarm:
                action()

    @contextmanager
    def at_most(self, units: int) -> Iterator[None]:
        """Keep the rest back from one attempt."""
        reserve = max(self.left - units, 0)
        self.left -= reserve
        try:
            yield
        finally:
            self.left += reserve
