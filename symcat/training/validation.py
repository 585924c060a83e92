"""What `Model.verify` asks the prover: the one place where it meets the compiler."""

from collections.abc import Iterator

from symcat.prover.claims.lowerings import Lowering, verify_lowerings
from symcat.prover.trusted.listings import Batch
from symcat.prover.verdict import Verdict
from symcat.training.runtime import Runtime

_ROUNDING = "floating-point rounding"
_TRUSTED = {
    "llvm": ("loop scheduling, with its threads and delayed updates", "LLVM", _ROUNDING),
    "numpy": ("the generated Python and its loops", "NumPy", _ROUNDING),
    "jax": ("the generated Python and its loops", "JAX", _ROUNDING),
}
_NAMES = {"I": "predict", "step": "a step of fit", "validation": "fit's validation"}


def verified(
    runtime: Runtime, backend: str, batch: int, timeout: float | None, budget: int | None
) -> Verdict:
    def lowerings() -> Iterator[Lowering]:
        for routine, labels, size in runtime.variants(batch):
            first, *stages = runtime.stages(routine, labels, size)
            name = f"{_NAMES[routine]} in batches of {size}" if size else routine
            meaning = Batch(size, is_mean=routine == "step") if size else None
            yield Lowering(name + " with labels" * bool(labels), first.program, stages, meaning)

    return verify_lowerings(lowerings(), _TRUSTED[backend], timeout, budget)
