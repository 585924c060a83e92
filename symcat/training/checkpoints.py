"""Parameters on disk, as safetensors. Reading one runs no code from it.

In version 1 of the format, parameter n is the tensor `n.NAME`. The header's metadata hold `format`,
`version`, and as JSON `network` (its description), `roles` ("weight", or the name of an optimiser's
state, for each parameter), `probe` (the network's outputs at a fixed point) and `notes`.
A network with constant arrays also has `digest`, to which all of those outputs contribute.
"""

import contextlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from symcat import files
from symcat.compiler.backend import NpArray, Params, shape_of
from symcat.compiler.data import Data
from symcat.compiler.lowering import lowered
from symcat.compiler.numpy import function
from symcat.errors import SymcatError
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.training.wires import converted, finite

FORMAT, VERSION = "symcat", "1"
_FIELDS = {"network": str, "roles": list, "probe": list, "notes": dict}


@dataclass(frozen=True)
class Network:
    """What a checkpoint must fit. Unless it `trains`, it has no use for an optimiser's state."""

    description: str
    params: Sequence[Var]
    forward: Program
    trains: bool

    @property
    def roles(self) -> list[str]:
        return [
            var.name.removesuffix(f"_{var.about}") if var.port == "state" else "weight"
            for var in self.params
        ]

    def probe(self) -> list[float]:
        """Outputs at a fixed point. They tell apart networks whose parameters have equal shapes."""
        return [float(value) for output in self._outputs for value in output.ravel()[-8:]]

    def digest(self) -> list[float]:
        """A weighted sum of all outputs, which each entry of a constant moves, and its scale."""
        if not (self.forward.constants and self._outputs):
            return []
        values = np.concatenate([output.ravel() for output in self._outputs])
        weighted = values * (2 + np.sin(np.arange(len(values))))
        return [float(weighted.sum()), float(np.abs(weighted).sum())]

    @cached_property
    def _outputs(self) -> Params:
        if not all(isinstance(var, Data) for var in self.forward.constants):
            return ()  # their values are the caller's, and may differ between runs
        program = lowered(self.forward)
        inputs, seen = [], Counter[object]()
        for var in program.inputs:
            if isinstance(var, Data):
                inputs.append(var.values)
                continue
            shape, seed = shape_of(var), seen[var.port]
            seen[var.port] += 1
            k = np.arange(1 + seed, 1 + seed + math.prod(shape), dtype=float).reshape(shape)
            values = np.sin(k * np.sqrt(k))  # the angles round alike on every machine
            if var.below is not None:
                values = np.floor(k * np.sqrt(k)) % int(var.below)
            values = values * (var.about is None)  # an optimiser may look ahead by its state
            inputs.append(values / (math.prod(shape[1:]) ** 0.5 if var.port == "parameter" else 1))
        return function(program, np.float64)(*inputs)


def save(path: Any, params: Params, network: Network, notes: Mapping[str, Any]) -> None:
    names = (f"{n}.{var.name}" for n, var in enumerate(network.params))
    fields = (network.description, network.roles, network.probe(), notes)
    try:
        metadata = dict(zip(_FIELDS, map(json.dumps, (*fields[:-1], dict(notes))), strict=True))
    except (TypeError, ValueError) as error:
        raise SymcatError(f"notes must be a dict that JSON can hold: {error}.") from error
    if digest := network.digest():
        metadata["digest"] = json.dumps(digest)
    tensors = dict(zip(names, params, strict=True))
    header = {"format": FORMAT, "version": VERSION, **metadata}
    files.write(path, safetensors.numpy.save(tensors, header))


def load(path: Any, network: Network, dtype: np.dtype[Any]) -> Params:
    with _opened(path) as (file, header):
        names = {name.partition(".")[0]: name for name in file.keys()}  # noqa: SIM118
        roles = header["roles"]
        if set(names) != set(map(str, range(len(roles)))):
            raise SymcatError(f"{path} is damaged: its tensors are not those that it lists.")
        keys = [names[str(n)] for n in range(len(roles))]
        if any(file.get_slice(key).get_dtype() not in ("F32", "F64") for key in keys):
            raise SymcatError(f"{path} is damaged: its tensors must be float32 or float64.")
        shapes = [tuple(file.get_slice(key).get_shape()) for key in keys]
        if difference := _difference(header, shapes, network):
            raise SymcatError(
                f"{path} is for another network: {difference}. It was saved from "
                f"{header['network']!r:.200}, and this model is {network.description!r:.200}."
            )
        arrays: list[NpArray] = [file.get_tensor(key) for key in keys[: len(network.params)]]
    return tuple(finite(converted(np.array(array), dtype), str(path)) for array in arrays)


def notes(path: Any) -> dict[str, Any]:
    """What was passed to `save` beside the parameters."""
    with _opened(path) as (_, header):
        return header["notes"]


def _difference(
    header: Mapping[str, Any], shapes: Sequence[tuple[int, ...]], network: Network
) -> str | None:
    theirs, ours = header["roles"], network.roles
    if theirs.count("weight") != ours.count("weight"):
        return f"it has {theirs.count('weight')} arrays of weights, not {ours.count('weight')}"
    if network.trains and theirs != ours:
        found, wanted = (
            ", ".join(dict.fromkeys(str(r) for r in roles if r != "weight")) or "empty"
            for roles in (theirs, ours)
        )
        return f"its optimiser's state is {found:.60}, not {wanted}"
    for n, (shape, var) in enumerate(zip(shapes, network.params, strict=False)):
        if shape != shape_of(var):
            return f"parameter {n} ({var.name}) has the shape {shape}, not {shape_of(var)}"
    saved, own = header["probe"], network.probe()
    agrees = len(saved) == len(own) and np.allclose(saved, own, 1e-6, 1e-9, equal_nan=True)
    if saved and own and not agrees:
        return "the shapes agree but the equations differ, as with another activation"
    saved, own = header["digest"], network.digest()
    if saved and own and abs(saved[0] - own[0]) > 1e-10 * own[1]:
        return "the shapes agree but a constant array differs"
    return None


@contextlib.contextmanager
def _opened(path: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The file and its header. Tensors are read only on request, once their shapes are known."""
    try:
        if not files.named(path).is_file():
            raise SymcatError(f"There is no checkpoint at {path}: it is not a file.")
        with safetensors.safe_open(os.fspath(files.named(path)), framework="numpy") as file:
            yield file, _header(path, file.metadata() or {})
    except (OSError, safetensors.SafetensorError) as error:
        raise SymcatError(
            f"Cannot read {path} as safetensors: {error!s:.200}. It may be truncated, or of "
            "another format; pickles are never opened."
        ) from error


def _header(path: Any, metadata: Mapping[str, str]) -> dict[str, Any]:
    if metadata.get("format") != FORMAT:
        raise SymcatError(f"{path} was not written by Model.save. Read it with safetensors itself.")
    if metadata.get("version") != VERSION:
        raise SymcatError(
            f"{path} has version {metadata.get('version')!r:.20} of the checkpoint format, and "
            f"this release reads version {VERSION}. Upgrade symcat."
        )
    header, metadata = {}, {"digest": "[]", **metadata}
    for name, kind in (_FIELDS | {"digest": list}).items():
        with contextlib.suppress(KeyError, ValueError, RecursionError):
            header[name] = json.loads(metadata[name])
        is_valid = isinstance(header.get(name), kind)
        if not is_valid or (
            name in ("probe", "digest") and any(type(x) is not float for x in header[name])
        ):
            raise SymcatError(f"{path} is damaged: its header has no valid {name}.")
    return header
