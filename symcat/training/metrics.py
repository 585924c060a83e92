"""What is measured on held-out examples."""

from collections.abc import Iterable, Sequence

import numpy as np

from symcat.compiler.backend import NpArray, Params


def measured(
    batches: Iterable[tuple[slice, Params]], targets: Sequence[NpArray]
) -> dict[str, float]:
    """The mean error if there is one, and the accuracy if the targets are labels or one-hot.

    Each batch has some examples' outputs, and then perhaps their errors.
    """
    errors, hits, count = list[float](), list[float | None](), 0
    for rows, outputs in batches:
        count = rows.stop
        errors += [float(x.sum(dtype=float)) for x in outputs[len(targets) :]]
        hits.append(_hits(outputs[0], targets[0][rows]) if len(targets) == 1 else None)
    metrics = {"loss": sum(errors) / count} if errors else {}
    if None not in hits:
        metrics["accuracy"] = sum(filter(None, hits)) / count
    return metrics


def _hits(outputs: NpArray, targets: NpArray) -> float | None:
    """How many examples are right, counting each by the share of its labels that are."""
    if targets.ndim == outputs.ndim:
        if targets.ndim < 2 or targets.shape[-1] < 2:
            return None
        if not (np.isin(targets, (0, 1)).all() and (targets.sum(-1) == 1).all()):
            return None
        targets = targets.argmax(-1)
    return float((outputs.argmax(-1) == targets).reshape(len(targets), -1).mean(1).sum())
