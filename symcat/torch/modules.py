"""`from_module`: a PyTorch module as a Para, under its parameters' own names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from symcat.categories.para import Para
from symcat.compiler.backend import Params
from symcat.errors import SymcatError
from symcat.ir.index import Index
from symcat.ir.signs import sign
from symcat.ir.squeezing import squeezed
from symcat.torch import replay
from symcat.torch.arguments import Slot
from symcat.torch.cases import Case, Cases
from symcat.torch.declaring import ranged, subject_of, tried
from symcat.torch.places import described
from symcat.torch.regions import Region
from symcat.torch.sides import Sides, real
from symcat.torch.subjects import Code, Subject

_ADVICE = " If it uses dropout or batch normalisation, call eval() on it first."


@dataclass(frozen=True)
class _Batched(Code):
    """A module that takes batches, on one example. `axes` has the batch's in each result."""

    axes: tuple[int, ...] = ()

    def __call__(self, arguments: Sequence[Any], parameters: Mapping[str, Any]) -> Any:
        results = self._on(lambda x: x[None], arguments, parameters)
        return [y.select(k, 0) for y, k in zip(results, self.axes, strict=True)]

    def _on(self, batch: Callable[[Any], Any], arguments: Any, parameters: Any) -> list[Any]:
        made: dict[int, Any] = {}  # an argument that is given twice stays one
        own = tree_map_only(torch.Tensor, lambda x: made.setdefault(id(x), batch(x)), arguments)
        return [y for y in tree_leaves(super().__call__(own, parameters)) if y is not None]


class _Accompanied(_Batched):
    """Each result for an example alone, and for it between two others."""

    def __call__(self, arguments: Sequence[Any], parameters: Mapping[str, Any]) -> Any:
        def between(x: Any) -> Any:
            other = -2 * x if x.is_floating_point() else torch.zeros_like(x)
            return torch.stack([other, x, other])

        runs = (self._on(batch, arguments, parameters) for batch in (lambda x: x[None], between))
        return [*zip(*runs, strict=True)]


def from_module(module: Any, *arguments: Any, batched: bool | None = None) -> tuple[Para, Params]:
    """The module's map for one example, and its present weights in `named_parameters()` order.

    The arguments have no batch axis. The module gets a batch of one if it treats a first axis as a
    batch, and otherwise the example itself; `batched` says which.

    >>> import symcat as sc
    >>> f, params = from_module(torch.nn.Linear(3, 2), sc.tensor("x", 3))
    >>> f, f.params, [p.shape for p in params]
    (Para Linear: R(3) -> R(2), (weight, bias), [(2, 3), (2,)])
    """
    if not isinstance(module, torch.nn.Module):
        raise SymcatError(f"from_module takes a torch.nn.Module, not {module!r:.60}.")
    weights, name = dict(module.named_parameters()), type(module).__name__

    def subject(code: Code) -> Subject:
        return subject_of(code, None, arguments, parameters=weights)

    found = "" if batched is False else _batch_axes(subject(_Accompanied(module, name)))
    axes, why = (None, found) if isinstance(found, str) else (found, "")
    if batched and axes is None:
        raise SymcatError(f"{name} does not treat a first axis as a batch. {why}{_ADVICE}")
    code = Code(module, name) if axes is None else _Batched(module, name, axes=axes)
    own = ranged(subject(code), may_be_any=False)
    sides = Sides.of(own, case := _first_case(own, why))
    if not replay.compared(sides, [*replay.samples(sides, 2)]):
        error = tried(own, case.sizes).error
        why = described(error) if error else "It has no finite values."
        raise SymcatError(f"{name} cannot be compared with its trace. {why}")
    tensors = [x.tensor for x in sides.subject.arguments.slots]
    count = len(tensors) - len(weights)
    f = Para([*map(real, sides.outputs.values())], params=tensors[count:], inputs=tensors[:count])
    premises = (*f.program.premises, *_inequalities(case))
    program = squeezed(replace(f.program, premises=premises))
    arrays = (
        x.detach().to("cpu", torch.promote_types(x.dtype, torch.float32)) for x in weights.values()
    )
    return Para.box(name, program), tuple(x.numpy().copy() for x in arrays)


def _inequalities(case: Case) -> Iterator[Index]:
    """Indices that are at least 0 only within the case."""
    for bound in case.region.bounds:
        if bound.relation == "!=":
            yield bound.index * sign(bound.index.evaluate(case.sizes)) - 1
        else:
            yield from [bound.index, -bound.index][: 1 + (bound.relation == "==")]


def _perturbed(x: Slot) -> Slot:
    """A gate that starts at 0 would hide what lies behind it."""
    if not (x.is_parameter and x.dtype.is_floating_point):
        return x
    noise = torch.rand(x.example.shape, generator=torch.Generator().manual_seed(0))
    return replace(x, example=x.example + (noise.to(x.dtype) - 0.3) / 8)


def _batch_axes(pairs: Subject) -> tuple[int, ...] | str:
    """Where each result has the batch, or else why there is taken to be none."""
    pairs = pairs.on(pairs.arguments.mapped(_perturbed))
    runs = [tried(pairs, dict.fromkeys(pairs.arguments.letters, size)) for size in (12, 3)]
    if (outputs := runs[0].outputs or runs[1].outputs) is None:
        return f"With one it raises {described(runs[1].error or ValueError())}"
    results, axes = [*outputs.values()], list[int]()
    for alone, both in zip(results[::2], results[1::2], strict=True):
        grown = [k for k, n in enumerate(alone.shape) if both.shape[k : k + 1] != (n,)]
        if len(grown) != 1 or (alone.shape[grown[0]], both.shape[grown[0]]) != (1, 3):
            return "With one, some result has none."
        ours, theirs = (replay.array_of(y.select(grown[0], k)) for k, y in enumerate((alone, both)))
        # Tighter than a trace is held, since attention at its initial weights mixes only a little.
        scale = 1000 * torch.finfo(alone.dtype).eps if alone.is_floating_point() else 0
        if abs(ours - theirs).max() > min(scale, 0.05) * abs(ours).max():
            return "With one, an example's results depend on the others."
        axes += grown
    return tuple(axes)


def _first_case(subject: Subject, unbatched: str) -> Case:
    name, errors = subject.first.name, []
    for case in Cases(subject, Region()):
        if (error := case.trace.results.error) is not None:
            errors.append(error)
        elif case.change:
            fixed = ", ".join(f"{x} = {n}" for x, n in case.change.items())
            raise SymcatError(f"{name} was traced only at {fixed}. Declare the input so.")
        else:
            return case
    aside = unbatched and f" It was given no batch axis. {unbatched}"
    raise SymcatError(f"{name} cannot be run or traced. {described(errors[0])}{aside}{_ADVICE}")
