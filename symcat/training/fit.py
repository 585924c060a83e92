"""Epochs of training, in pieces short enough to show progress and to stop promptly."""

import io
import math
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from symcat import files
from symcat.compiler.backend import NpArray, Params, TrainingLoop
from symcat.errors import SymcatError
from symcat.training.examples import Examples
from symcat.training.progress import Progress
from symcat.training.wires import first_fault

_SECONDS = 0.08  # for one call of compiled code
_COPIES = 40  # or as long as this many copies of the parameters take, since each call makes a few
_DIVERGED = (
    ": the next step is not finite. The last finite parameters are kept. Try a smaller step."
)


@dataclass(frozen=True, eq=False)
class Run:
    """What `fit` reached.

    `losses` has the mean error of each finished epoch, or is None if the learner minimises none.
    `validation` has a list of the same length for each metric. `epochs` are the numbers, from 0, of
    the finished epochs. `stopped` is None, or says when the run diverged or was interrupted.

    >>> import sympy as sp, symcat as sc
    >>> p, x = sp.symbols("p x")
    >>> L = sc.GradientDescent(step=0.5, loss=sc.losses.quadratic)
    >>> model = sc.lambdify(L(sc.Para(p * x, params=[p], inputs=[x])), backend="numpy")
    >>> model.fit((0,), [1], [2], epochs=3, progress=False)
    Run(losses=[2.0, 0.5, 0.125], validation={}, epochs=range(0, 3), stopped=None)
    """

    params: Params = field(repr=False)
    losses: list[float] | None
    validation: dict[str, list[float]]
    epochs: range
    stopped: str | None = None

    def plot(self, path: Any = None) -> Any:
        """A Matplotlib figure of the losses, also written to `path` if one is given."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        if not self.losses:
            raise SymcatError("This run has no losses to plot: no epoch of descent has finished.")
        figure = Figure(figsize=(6, 3.6), layout="constrained")
        axes = figure.subplots()
        curves = {"training": self.losses, "validation": self.validation.get("loss")}
        for label, values in curves.items():
            if values:
                axes.plot([epoch + 1 for epoch in self.epochs], values, "o-", label=label)
        axes.set(xlabel="epoch", ylabel="loss", yscale="log" if min(self.losses) > 0 else "linear")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(frameon=False)
        if path is not None:
            try:
                figure.savefig(content := io.BytesIO(), format=Path(path).suffix[1:] or "png")
            except ValueError as error:
                raise SymcatError(f"Cannot write the plot {path}: {error}.") from error
            files.write(path, content.getvalue())
        return figure


@dataclass
class Training:
    """One call of `fit`. `params` are always those after some whole number of finite steps."""

    params: Params
    data: Examples
    batch: int
    loop: Callable[[int], TrainingLoop]  # for a size of batch
    constants: Callable[[int], Sequence[NpArray]]  # for an epoch
    has_error: bool
    _steps: int = 1  # for each call
    _most: int = sys.maxsize  # and no more than these, once a call has failed
    _seen: int = 0

    def run(
        self,
        epochs: range,
        seed: int | None,
        validate: Callable[[Params, int], Mapping[str, float]],
        after_epoch: Callable[[Run], Any] | None,
        *,
        is_shown: bool,
    ) -> Run:
        """Without a seed, the examples are taken in order."""
        count = len(self.data)
        run = Run(self.params, [] if self.has_error else None, {}, epochs[:0])
        try:
            with Progress(epochs, count, is_shown=is_shown) as progress:
                for epoch in epochs:
                    order = np.arange(count, dtype=np.int64)
                    if seed is not None:
                        np.random.default_rng([seed, epoch]).shuffle(order)
                    loss = self._epoch(epoch, order, progress)
                    if loss is None:
                        return self._stopped(run, "diverged", _DIVERGED)
                    metrics = validate(self.params, epoch)
                    run, self._seen = _extended(run, self.params, loss, metrics), 0
                    figures = {f"validation {name}": value for name, value in metrics.items()}
                    progress.finish(epoch, ({"loss": loss} if self.has_error else {}) | figures)
                    if after_epoch:
                        after_epoch(run)
        except KeyboardInterrupt:
            return self._stopped(run, "was interrupted", ".")
        return run

    def _stopped(self, run: Run, how: str, ending: str) -> Run:
        moment = f"epoch {run.epochs.stop + 1}, after {self._seen} of {len(self.data)} examples"
        stopped = f"Training {how} in {moment}{ending}"
        warnings.warn(stopped, RuntimeWarning, stacklevel=4)
        return replace(run, params=self.params, stopped=stopped)

    def _epoch(self, epoch: int, order: NpArray, progress: Progress) -> float | None:
        """The mean error over the examples, or None if a step is not finite."""
        rest, total = self.constants(epoch), 0.0
        full = len(order) - len(order) % self.batch
        for end, batch in ((full, self.batch), (len(order), len(order) - full)):
            error = 0.0
            pieces = self.data.pieces(epoch, order, range(self._seen, end, batch)) if batch else ()
            for data, rows in pieces:
                while len(rows):
                    if (taken := self._call(batch, data, rows, rest, error)) is None:
                        return None
                    rows, error = rows[taken[0] :], taken[1]
                    mean = (total + error * batch) / self._seen
                    progress.advance(epoch, self._seen, mean if self.has_error else None)
            total += error * batch
        return total / len(order)

    def _call(
        self, batch: int, data: Sequence[NpArray], rows: NpArray, rest: Any, error: float
    ) -> tuple[int, float] | None:
        """Train on some first rows. Gives how many, and `error` with each step's added."""
        loop, steps = self.loop(batch), min(self._steps, self._most, len(rows) // batch)
        while steps:
            before = time.perf_counter()
            params, start = tuple(param.copy() for param in self.params), time.perf_counter()
            after = loop(params, data, rows[: steps * batch], rest, error)
            rate = steps / max(time.perf_counter() - start, 1e-6)
            if math.isfinite(after) and all(first_fault(p) is None for p in params):
                self.params, self._seen = params, self._seen + steps * batch
                if steps == self._steps:
                    self._steps = max(1, int(rate * max(_SECONDS, _COPIES * (start - before))))
                return steps * batch, after
            steps = self._most = steps // 2  # go back, and close in on the step that fails
        return None


def _extended(run: Run, params: Params, loss: float, metrics: Mapping[str, float]) -> Run:
    return Run(
        params,
        None if run.losses is None else [*run.losses, loss],
        {name: [*run.validation.get(name, ()), value] for name, value in metrics.items()},
        range(run.epochs.start, run.epochs.stop + 1),
    )
