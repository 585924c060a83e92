"""What is run, on real tensors or under the tracer: one function, two, or one and its gradient."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import is_fake
from torch.utils._pytree import keystr, tree_flatten_with_path

from symcat.errors import SymcatError
from symcat.ir.budget import TimedOut
from symcat.ir.index import Index
from symcat.torch.arguments import Arguments, Slot
from symcat.torch.regions import Sizes
from symcat.torch.tracing import Trace, plain_kernels, traced

Seed = Callable[[Any], Any]  # an incoming gradient for an output
_FEW = 4  # of more arguments or outputs, only each alone and all but each are tried


@dataclass(frozen=True)
class Code:
    """A callable, a module or a subclass of `torch.autograd.Function`."""

    given: Any
    role: str  # its name if it has none
    is_named: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.given, torch.autograd.Function) or not callable(self.given):
            raise SymcatError(
                "Pass a subclass of torch.autograd.Function, a module or a function, and then its "
                f"arguments. {self.given!r:.60} is none of those."
            )

    @property
    def _owner(self) -> Any:
        """The Function that it is, or whose `apply` it is."""
        owner = getattr(self.given, "__self__", self.given)
        is_function = isinstance(owner, type) and issubclass(owner, torch.autograd.Function)
        is_applied = owner is self.given or getattr(self.given, "__name__", "") == "apply"
        return owner if is_function and is_applied else None

    @property
    def name(self) -> str:
        name = getattr(self._owner or self.given, "__name__", "")
        is_own = not (getattr(self.given, "__module__", None) or "").startswith("torch")
        is_usable = self.is_named and name.isidentifier() and (is_own or self._owner)
        return name if is_usable else self.role

    @property
    def spelling(self) -> str:
        """How a script calls it."""
        return self.name + ".apply" * bool(self._owner)

    @property
    def argument_names(self) -> list[str]:
        owner = self._owner or self.given
        is_class = self._owner or isinstance(owner, torch.nn.Module)
        try:
            own = inspect.signature(owner.forward if is_class else owner).parameters.values()
        except ValueError:  # one of PyTorch's own functions
            return []
        names = [x.name for x in itertools.takewhile(lambda x: x.kind < x.VAR_POSITIONAL, own)]
        base = torch.autograd.Function.setup_context
        return names[1:] if self._owner and owner.setup_context is base else names

    def __call__(self, arguments: Sequence[Any], parameters: Mapping[str, Any]) -> Any:
        if not isinstance(self.given, torch.nn.Module):
            return (self._owner.apply if self._owner else self.given)(*arguments)
        return torch.func.functional_call(self.given, dict(parameters), tuple(arguments))


class Outcome(NamedTuple):
    """What a run gave. `outputs` or `claims` is None if making it raised.

    `claims` are the second function's outputs, or a gradient for each argument that varies.
    """

    outputs: dict[str, Any] | None  # by their paths in the result, such as "[0]"
    seeds: dict[str, Any]
    claims: list[Any] | None
    error: BaseException | None = None
    overwritten: tuple[str, ...] = ()  # what others may still need


@dataclass(frozen=True)
class Subject:
    """One function alone; or beside another; or with the gradient that autograd gives it."""

    first: Code
    second: Code | None
    arguments: Arguments
    is_gradient: bool = False
    used: tuple[str, ...] = ()  # the outputs that get a gradient, if not all

    def on(self, arguments: Arguments) -> Subject:
        return replace(self, arguments=arguments)

    def trace(self, sizes: Sizes) -> Trace:
        def make(symbols: Any) -> list[Any]:
            return self.arguments.values(
                symbols, lambda x: torch.empty(x.shape(symbols), dtype=x.dtype)
            )

        def run(*values: Any) -> Outcome:
            return self._run(values, lambda y: torch.empty(y.shape, dtype=y.dtype))

        return traced(make, run, {x: sizes[x] for x in self.arguments.seen})

    def run(self, sizes: Sizes, tensor: Callable[[Slot], Any], seed: Seed) -> Outcome:
        with plain_kernels(), torch.enable_grad(), torch.random.fork_rng(devices=[]):
            return self._run(self.arguments.values(sizes, tensor), seed)

    def variants(
        self, words: Collection[Any], outputs: Sequence[str]
    ) -> Iterator[tuple[str, Subject]]:
        """With fewer gradients asked for or coming in, if code with these words can tell."""
        names = [x.var.name for x in self.arguments.slots if x.varies]
        if not {"needs_input_grad", "requires_grad"}.isdisjoint(words):
            for some in _subsets(names):
                yield (
                    f"autograd asks for {' and '.join(some)} alone",
                    self.on(self.arguments.asking(some)),
                )
        if "set_materialize_grads" in words:
            for some in _subsets(outputs):
                yield f"only the result {' and '.join(some)} is used", replace(self, used=some)

    def _run(self, values: Sequence[Any], seed: Seed) -> Outcome:
        kinds = [x for x in self.arguments.leaves if isinstance(x, Slot | Index)]
        varied = [v for x, v in zip(kinds, values, strict=True) if getattr(x, "varies", False)]
        for x in varied if self.is_gradient else ():
            x.requires_grad_()
        own = _copies(values)
        outputs, error = _attempt(lambda: self._outputs(self.first, own))
        if outputs is None:
            return Outcome(None, {}, self._second(values, None)[0], error)
        kept = {path: y.detach().clone() for path, y in outputs.items()}
        if not self.is_gradient:
            return Outcome(kept, {}, *self._second(values, kept))
        paths = [x for x in self.used or outputs if outputs[x].requires_grad]
        seeds = {path: seed(outputs[path]) for path in paths}
        ends, copies = [outputs[path] for path in paths], _copies([*seeds.values()])
        gradients, error = _attempt(
            lambda: [*torch.autograd.grad(ends, varied, copies, allow_unused=True)] if ends else []
        )
        if "use_reentrant" in str(error):
            raise SymcatError("A reentrant checkpoint cannot be traced. Pass use_reentrant=False.")
        changed = [
            f"its argument {x.var.name}"
            for x, copy in zip(kinds, own, strict=True)
            if isinstance(x, Slot)
            and copy._version
            and not any(copy is y for y in outputs.values())
        ]
        changed += ["an incoming gradient"] * any(d._version for d in copies)
        return Outcome(kept, seeds, gradients, error, tuple(changed))

    def _second(self, values: Sequence[Any], like: Mapping[str, Any] | None) -> tuple[Any, Any]:
        def run(code: Code) -> list[Any]:
            found = self._outputs(code, _copies(values))
            if like and like.keys() != found.keys():
                ours, theirs = (", ".join(f"y{path}" for path in x) for x in (like, found))
                raise SymcatError(
                    f"{self.first.name} gives {ours}, but {code.name} gives {theirs}. Make them "
                    "give their results in the same places."
                )
            if any(y.shape != found[path].shape for path, y in (like or {}).items()):
                raise ValueError("the results of the two functions differ in shape")
            return [found[path] for path in like or found]

        second = self.second
        return _attempt(lambda: run(second)) if second else (None, None)

    def _outputs(self, code: Code, values: Sequence[Any]) -> dict[str, Any]:
        leaves, _ = tree_flatten_with_path(_unnamed(code(*self.arguments.filled(values))))
        found = {keystr(path): y for path, y in leaves if y is not None}
        if not found or not all(isinstance(y, torch.Tensor) for y in found.values()):
            odd = next((y for y in found.values() if not isinstance(y, torch.Tensor)), None)
            raise SymcatError(f"{code.name} must give tensors, and not {type(odd).__name__}.")
        if any(map(is_fake, found.values())) and not detect_fake_mode():
            raise SymcatError(
                f"{code.name} kept a tensor from being traced, as a cache does, and that has no "
                "values. Empty the cache, and check the code without it."
            )
        return found


def _copies(values: Sequence[Any]) -> list[Any]:
    """The code may assign to what it is given."""
    return [x.clone() if isinstance(x, torch.Tensor) else x for x in values]


def _unnamed(result: Any) -> Any:
    """A named tuple is any other."""
    return [*map(_unnamed, result)] if isinstance(result, tuple | list) else result


def _subsets(items: Sequence[str]) -> Iterator[tuple[str, ...]]:
    counts = range(1, len(items)) if len(items) <= _FEW else (1, len(items) - 1)
    return (x for count in counts for x in itertools.combinations(items, count))


def _attempt(run: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    try:
        return run(), None
    except (SymcatError, TimedOut):
        raise
    except Exception as error:
        return None, error
