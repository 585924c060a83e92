"""A morphism's programs on one back end, each compiled when it is first needed."""

import importlib
import math
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np

from symcat.categories.descent.loss import Goal, Objective
from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.parametrised import ports
from symcat.categories.wiring import changed
from symcat.compiler import numpy
from symcat.compiler.backend import Backend, NpArray, Params, TrainingLoop, shape_of, volume
from symcat.compiler.data import Arrays, Data, with_data
from symcat.compiler.lowering import Stage, check_concrete, lowered, stages
from symcat.errors import SymcatError
from symcat.frontend.sympy.symbols import as_symbol, symbol_of
from symcat.ir import noise
from symcat.ir.index import axes
from symcat.ir.noise import without_noise
from symcat.ir.program import Equation, Program
from symcat.ir.terms import ONE, select, vanishes
from symcat.ir.variables import Var
from symcat.training import wires
from symcat.training.allocation import allocating
from symcat.training.wires import Argument

BACKENDS = ("llvm", "numpy", "jax")  # modules of symcat.compiler
_SAMPLE = 2**12  # about how many entries of the targets are looked at for a warning

T = TypeVar("T")
Constants = Mapping[Any, Any] | None
# "step" is U and "validation" is I, each followed by the error if the learner has one.
# "chances" gives, for each mask of a step, the chance of a 1.
Routine = Literal["I", "U", "r", "step", "validation", "chances"]
Labels = tuple[int, ...]  # the positions of the targets that are given as integers
Variant = tuple[Routine, Labels, int | None]  # with the size of a batch, if it takes one


def _check_exact(program: Program, dtype: np.dtype[Any]) -> None:
    """Compiled code holds integers in floats."""
    for var in (*program.inputs, *program.constants, *program.definitions):
        if var.below is not None and int(var.below) > 2 ** (np.finfo(dtype).nmant + 1):
            raise SymcatError(
                f"The integers of {var} run to {var.below}, and {dtype} cannot hold them all. "
                'Pass dtype="float64".'
            )


def _typed(arrays: Sequence[NpArray], program: Program) -> Params:
    pairs = zip(arrays, program.outputs, strict=True)
    return tuple(array if var.below is None else array.astype(int) for array, var in pairs)


def _with_labels(program: Program, targets: Sequence[Var]) -> Program:
    """With integers in place of these targets, which become their one-hot arrays."""
    labels = {y: Var(y.name, y.shape[:-1], "target", below=y.shape[-1]) for y in targets}
    steps = []
    for y, label in labels.items():
        *at, last = axes(len(y.shape))
        steps.append(Equation(y, select(vanishes(last - label.pick(*at)), ONE)))
    inputs = tuple(labels.get(var, var) for var in program.inputs)
    program = replace(program, inputs=inputs, steps=(*steps, *program.steps))
    return changed(program, {y: Var(y.name, y.shape) for y in targets}) if targets else program


class Runtime:
    def __init__(
        self, morphism: Para | Learner, backend: str, dtype: np.dtype[Any], threads: int | None
    ) -> None:
        if not isinstance(backend, str) or backend not in BACKENDS:
            raise SymcatError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")
        if threads is not None and backend != "llvm":
            raise SymcatError(
                f"The {backend} back end leaves its threads to its own library. "
                'Leave threads out, or pass backend="llvm".'
            )
        self._options = {} if threads is None else {"threads": threads}
        check_concrete(morphism.program)
        _check_exact(morphism.program, dtype)
        try:
            self._backend: Backend = importlib.import_module(f"symcat.compiler.{backend}")
        except ImportError as error:
            raise SymcatError(
                f"The {backend} back end needs {error.name}. Install it, or choose another."
            ) from error
        self._morphism, self._dtype = morphism, dtype
        self.params = ports(morphism.program, "parameter", "state")
        self.named = {morphism._names[var]: var for var in self.params}
        self.inputs = ports(morphism.program, "input")
        self.targets = ports(morphism.program, "target")
        self._arrays: Arrays = {}
        self._made: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def _cached(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def source(self) -> str:
        return self._backend.source(lowered(without_noise(self._morphism.program)), self._dtype)

    def program(self, routine: Routine) -> Program:
        return self._cached(routine, lambda: with_data(self._own(routine), self._arrays))

    def _own(self, routine: Routine) -> Program:
        """The morphism's own equations. Only a step of training has noise."""
        made = self._routine if routine == "step" else lambda x: without_noise(self._routine(x))
        return self._cached(("own", routine), lambda: made(routine))

    def _routine(self, routine: Routine) -> Program:
        f, width = self._morphism, len(self._morphism.cod)
        if routine == "I":
            program = f.program.giving(f.program.outputs[:width])
            return Program((*self.params, *self.inputs), program.steps, program.outputs)
        if not isinstance(f, Learner):
            raise SymcatError(
                f"{f} is a Para, which has only I and predict. To train it, lambdify its learner: "
                "GradientDescent(step, loss)(f)."
            )
        if routine == "chances":
            draws = self._own("step").noise.values()
            steps = tuple(Equation(Var("chance"), draw.chance) for draw in draws)
            return Program((), steps, tuple(equation.var for equation in steps))
        if routine in ("U", "r"):
            return f.program.giving(f.results[1 if routine == "U" else 2])
        whole = self._whole()
        first, count = (width, len(self.params)) if routine == "step" else (0, width)
        error = whole.outputs[len(f.program.outputs) :]
        return whole.giving([*whole.outputs[first : first + count], *error])

    def _whole(self) -> Program:
        """The morphism's program, with the error as a last output if there is one."""
        f = self._morphism
        with_error = self._cached("whole", f.with_error) if isinstance(f, Learner) else None
        return with_error or f.program

    def labelled(self) -> Labels:
        """The targets whose loss takes labels."""
        return tuple(k for k, goal in enumerate(self._goals()) if goal and goal.takes_labels)

    def doubts(self, targets: Sequence[NpArray], labels: Labels) -> Iterator[str]:
        """Where a sample of the targets is not of the kind that their loss is meant for."""
        for k, (goal, array) in enumerate(zip(self._goals(), targets, strict=False)):
            if isinstance(goal, Objective) and k not in labels:
                sample = array[:: 1 + array.size // _SAMPLE].astype(float)
                if np.isfinite(sample).all() and (doubt := goal.loss.doubt(sample)):
                    yield doubt

    def _goals(self) -> Sequence[Goal | None]:
        f = self._morphism
        return self._cached("goals", lambda: f.objectives or ()) if isinstance(f, Learner) else ()

    def targets_in(self, value: Any, what: str, leading: int) -> list[Argument]:
        """The targets in a value with these leading axes. Labels count if the loss takes them."""
        given, labelled = wires.unpacked(value, self.targets, what), self.labelled()
        return [x.as_labels(leading) if k in labelled else x for k, x in enumerate(given)]

    def stages(self, routine: Routine, labels: Labels, batch: int | None) -> list[Stage]:
        """The inputs are the parameters, the streams, any masks, and then the constants.

        The last stage is what runs. All are kept, so that `verify` speaks of that very program.
        """

        def make() -> list[Stage]:
            own = noise.given(_with_labels(self._own(routine), [self.targets[k] for k in labels]))
            _check_exact(own, self._dtype)
            program, constants = with_data(own, self._arrays), self.program(routine).constants
            first, *rest = stages(program, constants, batch=batch, mean=routine == "step")
            original = Stage("", replace(first.program, steps=own.steps))
            return [original, *[first._replace(name="data")] * (program is not own), *rest]

        return self._cached(("stages", (routine, labels, batch)), make)

    def variants(self, batch: int) -> list[Variant]:
        """Those of I, U, r, `predict` and `fit`, and any others that have been lowered."""
        found: list[Variant] = [("I", (), None), ("I", (), self._rows("I"))]
        for labels in ((), self.labelled()) if isinstance(self._morphism, Learner) else ():
            found += [("U", labels, None), ("r", labels, None)]
            found += [("step", labels, 1), ("step", labels, batch)]
            found.append(("validation", labels, self._rows("validation")))
        if isinstance(self._morphism, Learner) and self._own("step").noise:
            found.append(("chances", (), None))
        with self._lock:
            made = [key[1] for key in self._made if type(key) is tuple and key[0] == "stages"]
        return list(dict.fromkeys(found + made))

    def _rows(self, routine: Routine) -> int:
        """The number of examples that `batches` takes at a time."""
        room = 2**21 // (1 + volume(*self.program(routine).definitions))
        return 2 ** int(math.log2(np.clip(room, 1, 256)))

    def _lowered(self, routine: Routine, labels: Labels, batch: int | None) -> Program:
        return self.stages(routine, labels, batch)[-1].program

    def _function(
        self, routine: Routine, labels: Labels, batch: int | None
    ) -> Callable[..., Params]:
        def make() -> Callable[..., Params]:
            program = self._lowered(routine, labels, batch)
            function = self._backend.function(program, self._dtype, **self._options)
            if differentiable := getattr(self._backend, "differentiable", None):
                original = self.stages(routine, labels, batch)[0].program
                return function if batch else differentiable(function, original, self._dtype)
            return function

        return self._cached((routine, labels, batch), make)

    def loop(self, labels: Labels, batch: int) -> TrainingLoop:
        def make() -> TrainingLoop:
            program = self._lowered("step", labels, batch)
            streams = len(self.inputs) + len(self.targets) + len(self.program("step").noise)
            carried = len(self.params)
            return self._backend.loop(program, self._dtype, carried, streams, **self._options)

        return self._cached(("step", labels, batch), make)

    def labels_in(self, given: Sequence[Argument]) -> Labels:
        targets = (wire.port for wire in given if wire.port.port == "target")
        return tuple(k for k, port in enumerate(targets) if port is not self.targets[k])

    def chances(self, values: Constants) -> list[float]:
        """For each mask of a step, the chance of a 1."""
        if not self.program("step").noise:
            return []
        program = self._lowered("chances", (), None)
        function = self._cached(("chances", (), None), lambda: numpy.function(program, float))
        given = [wire.array(np.dtype(float)) for wire in self.constants("chances", values)]
        chances = [*map(float, function(*given))]
        if wrong := [1 - chance for chance in chances if not 0 < chance <= 1]:
            raise SymcatError(f"A rate of dropout must be from 0 to below 1, not {wrong[0]:g}.")
        return chances

    def call(self, routine: Routine, given: Sequence[Argument], constants: Constants) -> Params:
        """A routine's outputs for one example."""
        is_native = self._backend.is_native
        arrays = [
            wire.native() if is_native(wire.value) else wire.array(self._dtype)
            for wire in (*given, *self.constants(routine, constants))
        ]
        function = self._function(routine, self.labels_in(given), None)
        return _typed(function(*arrays), self.program(routine))

    def batches(
        self,
        routine: Routine,
        params: Params,
        data: Sequence[NpArray],
        values: Constants,
        labels: Labels = (),
    ) -> Iterator[tuple[slice, Params]]:
        """A routine's outputs for some examples after others. Only those are converted."""
        batch, count = self._rows(routine), len(data[0])
        rest = [wire.array(self._dtype) for wire in self.constants(routine, values)]
        for first in range(0, count, batch):
            rows = np.minimum(np.arange(first, first + batch), count - 1)
            streams = (wires.converted(array[rows], self._dtype) for array in data)
            outputs = self._function(routine, labels, batch)(*params, *streams, *rest)
            own = tuple(np.asarray(output)[: count - first] for output in outputs)
            yield slice(first, min(first + batch, count)), own

    def predict(self, params: Params, data: Sequence[NpArray], values: Constants) -> Params:
        program, count = self.program("I"), len(data[0])
        with allocating(count * volume(*program.outputs) * self._dtype.itemsize, "predict"):
            results = [np.empty((count, *shape_of(var)), self._dtype) for var in program.outputs]
            for rows, outputs in self.batches("I", params, data, values):
                for result, output in zip(results, outputs, strict=True):
                    result[rows] = output
            return _typed(results, program)

    def constants(self, routine: Routine, values: Constants) -> list[Argument]:
        """The values that a routine needs, in the order of its last inputs."""
        if not isinstance(values, Mapping | None):
            raise SymcatError(f"constants must be a dict from symbols to values: {values!r:.60}.")
        given = {as_symbol(key): value for key, value in (values or {}).items()}
        needed = self._symbols(self.program(routine))
        if unknown := [key for key in given if key not in self._symbols(self._whole())]:
            raise SymcatError(
                f"{unknown[0]!r} is not a constant of this model. Those are the symbols "
                f"{list(self._symbols(self._whole()))}, with the assumptions it was built with."
            )
        given |= {symbol: self._values(x) for symbol, x in needed.items() if isinstance(x, Data)}
        if missing := [symbol for symbol in needed if symbol not in given]:
            raise SymcatError(
                f"The constant {missing[0]} has no value. Pass constants={{{missing[0]}: ...}}, or "
                "bind it with subs before lambdify. If it should be learned, list it in params."
            )
        return [
            Argument(given[symbol], var, f"The constant {var}") for symbol, var in needed.items()
        ]

    def _values(self, data: Data) -> NpArray:
        return self._cached(data, lambda: wires.converted(data.values, self._dtype))

    def _symbols(self, program: Program) -> dict[Any, Var]:
        def symbol(var: Var) -> Any:
            return var if isinstance(var, Data) else symbol_of(var)

        return self._cached(program, lambda: {symbol(var): var for var in program.constants})
