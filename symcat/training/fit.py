"""Epochs of training, in pieces short enough to show progress and to stop promptly."""

import io
import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from symcat import files
from symcat.compiler.backend import Descent, NpArray, Params, TrainingLoop
from symcat.errors import SymcatError
from symcat.training.examples import Examples
from symcat.training.progress import Progress
from symcat.training.wires import first_fault

_SECONDS = 0.08  # for one call of compiled code
# Between checks that the parameters are finite: seconds, and multiples of the time that one takes.
_LEAST, _COPIES = 1.0, 100
_DIVERGED = (
    ": the next step is not finite. The last finite parameters are kept. Try a smaller step, and "
    "see that each function gets values in its domain, as cross_entropy does after a sigmoid."
)


@dataclass(frozen=True, eq=False)
class Run:
    """What `fit` reached.

    `losses` has the mean error of each finished epoch, or is None if the learner minimises none.
    `validation` has a list of the same length for each metric. `epochs` are the numbers, from 0, of
    the finished epochs. `stopped` is None, or says when and why the run ended early.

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
        """A Matplotlib figure of the losses, which a notebook shows, also written to any `path`."""
        from matplotlib.ticker import MaxNLocator

        from symcat.training.figure import ShownFigure

        if not self.losses:
            raise SymcatError("This run has no losses to plot: no epoch of descent has finished.")
        figure = ShownFigure(figsize=(6, 3.6), layout="constrained")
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
    _seen: int = 0  # examples of this epoch, on the way to `params`
    _error: float = 0.0  # their steps' errors added up, since the size of a batch last changed
    _rate: float = 0.0  # examples in a second
    _copying: float = 0.0  # seconds, to fetch and check the parameters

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
                    try:
                        if after_epoch:
                            after_epoch(run)
                    except StopIteration:
                        return replace(
                            run, stopped=f"after_epoch stopped training in epoch {epoch + 1}."
                        )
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
            self._error, most, doubtful = 0.0, end, 0

            def show(seen: int, error: float, total: float = total, batch: int = batch) -> None:
                mean = (total + error * batch) / seen
                progress.advance(epoch, seen, mean if self.has_error else None)

            while self._seen < end:
                stop = min(end, self._seen + most) if self._seen < doubtful else end
                if steps := self._attempt(epoch, order, range(self._seen, stop, batch), rest, show):
                    # Go back, and close in on the step that fails. Alone, it may not.
                    grain = self.loop(batch).grain
                    half = max(1, steps // 2 // grain) * grain if steps > grain else steps // 2
                    if not (most := half * batch):
                        return None
                    doubtful = self._seen + steps * batch
                    doubtful += -doubtful % (grain * batch)
            total += self._error * batch
        return total / len(order)

    def _attempt(
        self, epoch: int, order: NpArray, positions: range, rest: Any, show: Callable[..., None]
    ) -> int:
        """Train on the batches at these positions. If a step fails, gives how many were lost."""
        batch, loop = positions.step, self.loop(positions.step)
        unit, seen, descent = batch * loop.grain, positions.start, None
        if not loop.watches_data:
            self.data.check()
        try:
            for data, rows in self.data.pieces(epoch, order, positions, unit):
                if descent is None:
                    descent = loop.start(self.params, data, rest, self._error)
                    kept = time.perf_counter()
                while len(rows):
                    count = max(1, int(self._rate * _SECONDS / unit)) * unit
                    now, rows, start = rows[:count], rows[count:], time.perf_counter()
                    error, seen = descent.advance(data, now), seen + len(now)
                    self._rate = len(now) / max(time.perf_counter() - start, 1e-6)
                    is_due = start - kept > max(_COPIES * self._copying, _LEAST)
                    if is_due or not math.isfinite(error):
                        self.data.check()  # so that a long run need not reach the fault first
                    if is_due or seen == positions.stop or not math.isfinite(error):
                        if not self._keep(descent, positions):
                            return (seen - self._seen) // batch
                        kept = time.perf_counter()
                    show(seen, error)
        except KeyboardInterrupt:
            if descent is not None:
                self._keep(descent, positions)
            raise
        return 0

    def _keep(self, descent: Descent, positions: range) -> bool:
        """Take over what a descent has reached, if that is finite."""
        start = time.perf_counter()
        params, error, steps = descent.reached()
        if is_finite := math.isfinite(error) and all(first_fault(p) is None for p in params):
            seen = positions.start + steps * positions.step
            self.params, self._error, self._seen = params, error, seen
        self._copying = time.perf_counter() - start
        return is_finite


def _extended(run: Run, params: Params, loss: float, metrics: Mapping[str, float]) -> Run:
    return Run(
        params,
        None if run.losses is None else [*run.losses, loss],
        {name: [*run.validation.get(name, ()), value] for name, value in metrics.items()},
        range(run.epochs.start, run.epochs.stop + 1),
    )
