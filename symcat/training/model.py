"""Morphisms as numerical functions, compiled from their own equations."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.compiler.backend import NpArray, Params, shape_of, volume
from symcat.errors import SymcatError
from symcat.prover.verdict import Verdict
from symcat.training import checkpoints, wires
from symcat.training.allocation import allocating
from symcat.training.examples import Examples, Mask
from symcat.training.fit import Run, Training
from symcat.training.initial import initial
from symcat.training.metrics import measured
from symcat.training.runtime import Constants, Labels, Routine, Runtime
from symcat.training.verification import verified
from symcat.training.wires import Argument


def lambdify(
    morphism: Para | Learner,
    backend: str = "llvm",
    dtype: Any = "float32",
    *,
    threads: int | None = None,
) -> "Model":
    """Compile a morphism whose sizes and functions are bound, for "llvm", "numpy" or "jax".

    `threads` is the most that "llvm" may use: by default, the cores that this process may use.

    >>> import sympy as sp, symcat as sc
    >>> p, x = sp.symbols("p x")
    >>> L = sc.GradientDescent(step=0.25, loss=sc.losses.quadratic)
    >>> model = lambdify(L(sc.Para(p * x, params=[p], inputs=[x])))
    >>> print(model.I((3,), 2), *model.U((3,), 2, 4), model.r((3,), 2, 4))
    6.0 2.0 -4.0
    """
    return Model(morphism, backend, dtype, threads)


class Model:
    """What `lambdify` gives. It holds no parameters, and compiles each method on first use.

    An input, target or result with one wire is a bare array or number, and with several a tuple.
    Parameters come as a tuple, and may be passed as one or as a dict by name. `constants` gives
    values to symbols that were left free.

    >>> import symcat as sc
    >>> model = sc.lambdify(sc.nn.dense(3, 2))
    >>> [p.shape for p in model.init(seed=0)], model.predict(model.init(), [[1, 2, 3]]).shape
    ([(2, 3), (2,)], (1, 2))
    """

    def __init__(
        self, morphism: Para | Learner, backend: str, dtype: Any, threads: int | None = None
    ) -> None:
        if not isinstance(morphism, Para | Learner):
            raise SymcatError(f"lambdify takes a Para or a Learner, not {morphism!r:.60}.")
        if not any(dtype is kind or str(dtype) == kind.__name__ for kind in _REALS):
            raise SymcatError(f'dtype must be "float32" or "float64", not {dtype!r}.')
        self.morphism, self.backend, self.dtype = morphism, backend, np.dtype(dtype)
        self.threads = None if threads is None else wires.whole(threads, "threads", 1)
        self._runtime = Runtime(morphism, backend, self.dtype, self.threads)
        self._size = volume(*self._runtime.params) * self.dtype.itemsize  # in bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.morphism, self.backend, self.dtype.name, self.threads)

    def __repr__(self) -> str:
        return f"Model {self.morphism} on {self.backend}, in {self.dtype}"

    @property
    def source(self) -> str:
        """I, U and r as one Python function: for JAX on that back end, and otherwise for NumPy."""
        return self._runtime.source()

    def init(self, seed: int = 0) -> Params:
        """Random weights with variance 1/fan-in, and zeros for biases and an optimiser's state."""
        return initial(self._runtime.program("I"), wires.whole(seed, "seed", 0), self.dtype)

    def named(self, params: Any) -> dict[str, NpArray]:
        """The parameters, or the weights alone, by the names in the morphism's `params`."""
        names = {var: name for name, var in self._runtime.named.items()}
        given = wires.parameters(params, self._runtime.named, needs_state=False)
        return {names[wire.port]: wire.array(self.dtype) for wire in given}

    def I(self, params: Any, a: Any = None, *, constants: Constants = None) -> Any:
        """The output for one input. It needs no optimiser's state."""
        return wires.packed(self._call("I", params, a, None, constants))

    def U(self, params: Any, a: Any = None, b: Any = None, *, constants: Constants = None) -> Any:
        """The parameters after one step on the input `a` and the target `b`."""
        return self._call("U", params, a, b, constants)

    def r(self, params: Any, a: Any = None, b: Any = None, *, constants: Constants = None) -> Any:
        """The request: the input that the learner asks for, given the target `b`."""
        return wires.packed(self._call("r", params, a, b, constants))

    def predict(self, params: Any, X: Any, *, constants: Constants = None) -> Any:
        """The outputs for many inputs, along a first axis. They need no optimiser's state."""
        runtime = self._runtime
        arrays = tuple(wire.array(self.dtype) for wire in self._params(params, needs_state=False))
        data = wires.examples(wires.unpacked(X, runtime.inputs, "X"))
        return wires.packed(runtime.predict(arrays, data, constants))

    def fit(
        self,
        params: Any,
        X: Any,
        Y: Any,
        epochs: int = 1,
        batch_size: int = 1,
        shuffle: bool = True,
        seed: int = 0,
        progress: bool = True,
        *,
        first_epoch: int = 0,
        constants: Constants = None,
        validation: tuple[Any, Any] | None = None,
        after_epoch: Callable[[Run], Any] | None = None,
    ) -> Run:
        """Apply U along the examples, for `epochs` epochs that are numbered from `first_epoch`.

        An epoch's order and noise depend on the seed and its number alone. A constant's value may
        be a function of that number. `validation` is a pair (X, Y) to measure after each epoch, and
        `after_epoch` then receives the run so far, which it may end by raising StopIteration.
        Divergence and Ctrl-C end the run with a warning; see `Run.stopped`.
        """
        runtime = self._runtime
        has_error = len(runtime.program("step").outputs) > len(runtime.params)
        first, seed = wires.whole(first_epoch, "first_epoch", 0), wires.whole(seed, "seed", 0)
        numbers = range(first, first + wires.whole(epochs, "epochs", 0))
        batch = wires.whole(batch_size, "batch_size", 1)
        # Three copies live at once: the last that was finite, the back end's, and the newest.
        with allocating(3 * self._size, "fit"):
            start = tuple(param.copy() for param in self._finite(params))
        if not (after_epoch is None or callable(after_epoch)):
            raise SymcatError(f"after_epoch must be a function of a Run, not {after_epoch!r:.60}.")
        is_pair = isinstance(validation, tuple | list) and len(validation) == 2
        if not (validation is None or is_pair):
            raise SymcatError("validation must be a pair (X, Y) of inputs and targets.")

        def scheduled(epoch: int) -> Constants:
            if not isinstance(constants, Mapping):
                return constants
            return {key: v(epoch) if callable(v) else v for key, v in constants.items()}

        def values(epoch: int) -> list[NpArray]:
            given = runtime.constants("step", scheduled(epoch))
            return [wires.finite(wire.array(self.dtype), wire.what) for wire in given]

        def masks(epoch: int) -> list[Mask]:
            pairs = zip(
                runtime.program("step").noise, runtime.chances(scheduled(epoch)), strict=True
            )
            return [Mask(shape_of(x), own, (seed, epoch, k)) for k, (x, own) in enumerate(pairs)]

        def validate(params: Params, epoch: int) -> dict[str, float]:
            if not held_out:
                return {}
            arrays, labels, _ = held_out
            batches = runtime.batches("validation", params, arrays, scheduled(epoch), labels)
            return measured(batches, arrays[len(runtime.inputs) :])

        values(first), masks(first)
        held_out = self._examples(*validation, "validation ") if validation else None
        if held_out:
            held_out.check()
        arrays, labels, check = self._examples(X, Y, "")
        for doubt in runtime.doubts(arrays[len(runtime.inputs) :], labels):
            warnings.warn(doubt, RuntimeWarning, stacklevel=2)
        data = Examples(arrays, self.dtype, masks, 4 * self._size, check)
        loop = partial(runtime.loop, labels)
        training = Training(start, data, min(batch, len(data)), loop, values, has_error)
        order = seed if shuffle else None
        with allocating(0, "fit"):
            return training.run(numbers, order, validate, after_epoch, is_shown=progress)

    def verify(
        self, *, batch_size: int = 32, timeout: float | None = None, budget: int | None = None
    ) -> Verdict:
        """Prove that the lowered programs, which the back end runs, equal the morphism's own.

        It covers I, U, r, `predict`, and `fit` at batch sizes 1, `batch_size` and any that the
        model has run, but not the derivatives that JAX's transformations take. Each program must
        have a value wherever the original has one. The verdict has a part for each pass, names
        the pass and the array if one fails, and lists what remains `trusted`.
        `budget` limits the work on each pass, and `timeout` the seconds on all of them.

        >>> import symcat as sc
        >>> verdict = sc.lambdify(sc.nn.dense(3, 2) >> sc.nn.softmax(2)).verify()
        >>> verdict.status, verdict.trusted[1:]
        ('proved', ('LLVM', 'floating-point rounding'))
        """
        batch = wires.whole(batch_size, "batch_size", 1)
        return verified(self._runtime, self.backend, batch, timeout, budget)

    def save(self, params: Any, path: Any, *, notes: Mapping[str, Any] | None = None) -> None:
        """Write the parameters, optimiser state included, to a safetensors file, atomically."""
        checkpoints.save(path, self._finite(params), self._network(), notes or {})

    def load(self, path: Any) -> Params:
        """The parameters in a file, which must be undamaged and saved for the same network."""
        return checkpoints.load(path, self._network(), self.dtype)

    @staticmethod
    def notes(path: Any) -> dict[str, Any]:
        """The `notes` that a file was saved with. Tuples and NumPy's arrays come back as lists."""
        return checkpoints.notes(path)

    def _network(self) -> checkpoints.Network:
        trains, forward = isinstance(self.morphism, Learner), self._runtime.program("I")
        return checkpoints.Network(str(self.morphism), self._runtime.params, forward, trains)

    def _call(self, routine: Routine, params: Any, a: Any, b: Any, constants: Constants) -> Params:
        runtime = self._runtime
        runtime.program(routine)  # a Para has no U or r, whatever the arguments
        given = self._params(params, needs_state=routine != "I")
        given += wires.unpacked(a, runtime.inputs, "The input")
        given += runtime.targets_in(b, "The target", leading=0) if routine != "I" else []
        # JAX may only be tracing, or may keep its results on a device.
        with allocating(self._size if routine == "U" and self.backend != "jax" else 0, routine):
            return runtime.call(routine, given, constants)

    def _params(self, params: Any, *, needs_state: bool) -> list[Argument]:
        """One for each port. State that is left out is 0, as it is at the start."""
        given = wires.parameters(params, self._runtime.named, needs_state=needs_state)
        own = {wire.port: wire for wire in given}
        return [
            own.get(var) or Argument(np.zeros(shape_of(var), self.dtype), var, var.name)
            for var in self._runtime.params
        ]

    def _finite(self, params: Any) -> Params:
        given = self._params(params, needs_state=True)
        return tuple(wires.finite(wire.array(self.dtype), wire.what) for wire in given)

    def _examples(self, X: Any, Y: Any, prefix: str) -> "_Data":
        given = wires.unpacked(X, self._runtime.inputs, f"{prefix}X")
        given += self._runtime.targets_in(Y, f"{prefix}Y", leading=1)
        arrays = wires.examples(given)
        if not len(arrays[0]):
            raise SymcatError(f"{given[0].what} has no examples. Pass at least one.")

        @cache
        def check() -> None:
            for wire, array in zip(given, arrays, strict=True):
                wires.finite(array, wire.what, self.dtype)

        return _Data(arrays, self._runtime.labels_in(given), check)


class _Data(NamedTuple):
    arrays: list[NpArray]  # of the right shapes, and not yet converted
    labels: Labels
    check: Callable[[], None]  # refuses numbers that are not finite


_REALS = (np.float32, np.float64)
