"""What `Model.verify` asks the prover: the one place where it meets the compiler."""

from collections.abc import Iterator
from dataclasses import replace

from symcat.compiler.data import Data
from symcat.compiler.lowering import Stage
from symcat.ir.program import Equation, Program, renamed
from symcat.ir.variables import Var
from symcat.prover.lowerings import Lowering, verify_lowerings
from symcat.prover.trusted.listings import Batch
from symcat.prover.verdict import Verdict
from symcat.training.runtime import Runtime

_ROUNDING = "floating-point rounding"
_TRUSTED = {
    "llvm": ("loop scheduling, with its threads and delayed updates", "LLVM", _ROUNDING),
    "numpy": ("the generated Python and its loops", "NumPy", _ROUNDING),
    "jax": ("the generated Python and its loops", "JAX with its transformations", _ROUNDING),
}
_NAMES = {"I": "predict", "step": "a step of fit", "validation": "fit's validation"}


def verified(
    runtime: Runtime, backend: str, batch: int, timeout: float | None, budget: int | None
) -> Verdict:
    arrays: dict[Var, Equation] = {}

    def defining_data(stage: Stage) -> Stage:
        """With each constant array as the formula that it was computed from."""
        program = stage.program
        if not (data := [var for var in program.inputs if isinstance(var, Data)]):
            return stage
        for var in data:
            arrays.setdefault(var, Equation(Var(var.name, var.shape), var.formula))
        new: dict[Var, Var] = {var: arrays[var].var for var in data}
        steps = (*map(arrays.__getitem__, data), *(renamed(step, new) for step in program.steps))
        whole = Program(tuple(var for var in program.inputs if var not in new), steps, ())
        return stage._replace(program=whole.giving([new.get(x, x) for x in program.outputs]))

    def lowerings() -> Iterator[Lowering]:
        for routine, labels, size in runtime.variants(batch):
            first, *stages = map(defining_data, runtime.stages(routine, labels, size))
            name = f"{_NAMES[routine]} in batches of {size}" if size else routine
            meaning = Batch(size, is_mean=routine == "step") if size else None
            yield Lowering(name + " with labels" * bool(labels), first.program, stages, meaning)

    verdict = verify_lowerings(lowerings(), timeout, budget)
    evaluation = ["the evaluation of constant arrays by NumPy"] * bool(arrays)
    return replace(verdict, trusted=(*evaluation, *_TRUSTED[backend]))
