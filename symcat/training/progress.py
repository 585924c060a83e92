"""Telling standard error how training is going."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self


class Progress:
    """A line for each epoch and, on a terminal or in a notebook, a bar with the time left.

    The bar is taken down between epochs, when the caller's code may print. So no stream needs to
    be redirected around it.
    """

    def __init__(self, epochs: range, examples: int, *, is_shown: bool) -> None:
        self._epochs, self._examples, self._is_shown = epochs, examples, is_shown
        self._console = _console() if is_shown else None
        self._bar: Any = None
        self._start = time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hide()

    def advance(self, epoch: int, seen: int, loss: float | None) -> None:
        if self._console is None or seen == self._examples:
            return
        done = self._epochs.index(epoch) * self._examples + seen
        line = self._line(epoch, {} if loss is None else {"loss": loss})
        if self._bar is None:
            self._bar = _bar(self._console)
            total = len(self._epochs) * self._examples
            self._task = self._bar.add_task(line, total=total, completed=done)
            self._bar.start()
        self._bar.update(self._task, completed=done, description=line)

    def finish(self, epoch: int, figures: Mapping[str, float]) -> None:
        self._hide()
        if self._is_shown:
            done, seconds = self._epochs.index(epoch) + 1, time.perf_counter() - self._start
            left = seconds / done * (len(self._epochs) - done)
            ending = f", {left:.0f} s left" if done < len(self._epochs) else ""
            line = f"{self._line(epoch, figures)}  {seconds:.1f} s{ending}"
            print(line, file=sys.stderr, flush=True)

    def _hide(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _line(self, epoch: int, figures: Mapping[str, float]) -> str:
        parts = (f"{name} {value:.4g}" for name, value in figures.items())
        return "  ".join([f"epoch {epoch + 1}/{self._epochs.stop}", *parts])


def _console() -> Any:
    """Rich's console on standard error, or None where no bar can be drawn."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return None
    from rich.console import Console

    console = Console(stderr=True)
    can_draw = "ipywidgets" in sys.modules if console.is_jupyter else console.is_interactive
    return console if can_draw else None


def _bar(console: Any) -> Any:
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
