"""A morphism's programs on one back end, each compiled when it is first needed."""

import importlib
import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.parametrised import ports
from symcat.compiler.backend import Backend, NpArray, Params, TrainingLoop, shape_of, volume
from symcat.compiler.lowering import check_concrete, lowered
from symcat.errors import SymcatError
from symcat.frontend.sympy.symbols import as_symbol, symbol_of
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.training import wires
from symcat.training.wires import Argument

BACKENDS = ("llvm", "numpy", "jax")  # modules of symcat.compiler

T = TypeVar("T")
Constants = Mapping[Any, Any] | None
# "step" is U and "validation" is I, each followed by the error if the learner has one.
Routine = Literal["I", "U", "r", "step", "validation"]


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


class Runtime:
    def __init__(self, morphism: Para | Learner, backend: str, dtype: np.dtype[Any]) -> None:
        if not isinstance(backend, str) or backend not in BACKENDS:
            raise SymcatError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")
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
        self.inputs = ports(morphism.program, "input")
        self.targets = ports(morphism.program, "target")
        self._made: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def _cached(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def source(self) -> str:
        return self._backend.source(lowered(self._morphism.program), self._dtype)

    def program(self, routine: Routine) -> Program:
        return self._cached(routine, lambda: self._routine(routine))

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

    def _function(self, routine: Routine, batch: int | None) -> Callable[..., Params]:
        def make() -> Callable[..., Params]:
            return self._backend.function(lowered(self.program(routine), batch=batch), self._dtype)

        return self._cached((routine, batch), make)

    def loop(self, batch: int) -> TrainingLoop:
        def make() -> TrainingLoop:
            program = lowered(self.program("step"), batch=batch, mean=True)
            streams = len(self.inputs) + len(self.targets)
            return self._backend.loop(program, self._dtype, len(self.params), streams)

        return self._cached(("step", batch), make)

    def call(self, routine: Routine, given: Sequence[Argument], constants: Constants) -> Params:
        """A routine's outputs for one example."""
        is_native = self._backend.is_native
        arrays = [
            wire.native() if is_native(wire.value) else wire.array(self._dtype)
            for wire in (*given, *self.constants(routine, constants))
        ]
        return _typed(self._function(routine, None)(*arrays), self.program(routine))

    def map(
        self, routine: Routine, params: Params, data: Sequence[NpArray], values: Constants
    ) -> Params:
        """A routine's outputs for each example. Examples are converted one batch at a time."""
        program, count = self.program(routine), len(data[0])
        rest = [wire.array(self._dtype) for wire in self.constants(routine, values)]
        room = 2**21 // (1 + volume(*program.definitions))
        batch = 2 ** int(math.log2(np.clip(room, 1, 256)))
        results = [np.empty((count, *shape_of(var)), self._dtype) for var in program.outputs]
        for first in range(0, count, batch):
            rows = np.minimum(np.arange(first, first + batch), count - 1)
            streams = (wires.converted(array[rows], self._dtype) for array in data)
            outputs = self._function(routine, batch)(*params, *streams, *rest)
            for result, output in zip(results, outputs, strict=True):
                result[first : first + batch] = np.asarray(output)[: count - first]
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
        if missing := [symbol for symbol in needed if symbol not in given]:
            raise SymcatError(
                f"The constant {missing[0]} has no value. Pass constants={{{missing[0]}: ...}}, or "
                "bind it with subs before lambdify. If it should be learned, list it in params."
            )
        return [
            Argument(given[symbol], var, f"The constant {var}") for symbol, var in needed.items()
        ]

    def _symbols(self, program: Program) -> dict[Any, Var]:
        return self._cached(program, lambda: {symbol_of(var): var for var in program.constants})
