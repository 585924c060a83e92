"""Telling standard error how training is going."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self


class Progress:
    """A line for each epoch and, on a terminal or in a notebook, a bar with the time left."""

    def __init__(self, epochs: range, examples: int, *, is_shown: bool) -> None:
        self._epochs, self._examples, self._is_shown = epochs, examples, is_shown
        self._bar: Any = None
        self._start = time.perf_counter()

    def __enter__(self) -> Self:
        if self._is_shown and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            from rich import console, progress

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.TimeRemainingColumn(),
                console=console.Console(stderr=True),
                transient=True,
            )
            if self._bar.console.is_jupyter and "ipywidgets" not in sys.modules:
                self._bar = None
            else:
                self._task = self._bar.add_task("", total=len(self._epochs) * self._examples)
                self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, epoch: int, seen: int, loss: float | None) -> None:
        if self._bar:
            done = self._epochs.index(epoch) * self._examples + seen
            figures = {} if loss is None else {"loss": loss}
            self._bar.update(self._task, completed=done, description=self._line(epoch, figures))

    def finish(self, epoch: int, figures: Mapping[str, float]) -> None:
        if self._is_shown:
            done, seconds = self._epochs.index(epoch) + 1, time.perf_counter() - self._start
            left = seconds / done * (len(self._epochs) - done)
            ending = f", {left:.0f} s left" if done < len(self._epochs) else ""
            line = f"{self._line(epoch, figures)}  {seconds:.1f} s{ending}"
            print(line, file=sys.stderr, flush=True)

    def _line(self, epoch: int, figures: Mapping[str, float]) -> str:
        parts = (f"{name} {value:.4g}" for name, value in figures.items())
        return "  ".join([f"epoch {epoch + 1}/{self._epochs.stop}", *parts])
