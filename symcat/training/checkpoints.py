"""Parameters on disk, as safetensors. Reading one runs no code from it.

Parameter n is the tensor `n.NAME`. The header's metadata hold `format`, `version`, and as JSON
`network` (its description), `roles` ("weight", or the name of an optimiser's state, for each
parameter), `probe` (the network's outputs at a fixed point) and `notes`. A network with constant
arrays also has `digest`, to which all of those outputs contribute.

Version 2 adds `checksum`, of the tensors and all the other metadata. Version 1 is still read.
"""

import contextlib
import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from symcat import files
from symcat.compiler.backend import NpArray, Params, shape_of, volume
from symcat.compiler.data import Data
from symcat.compiler.lowering import lowered
from symcat.compiler.numpy import function
from symcat.errors import SymcatError
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.training.allocation import allocating, filled
from symcat.training.wires import converted, finite

FORMAT, VERSION = "symcat", 2
_FIELDS = {"network": str, "roles": list, "probe": list, "digest": list, "notes": dict}
_SIZES = {"F32": 4, "F64": 8}  # bytes of an entry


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
        program, seen = lowered(self.forward), Counter[object]()
        inputs = []
        with allocating(8 * volume(*program.inputs), "Identifying a checkpoint's network"):
            for var in program.inputs:
                if isinstance(var, Data):
                    inputs.append(var.values)
                else:
                    inputs.append(_probe_point(var, seen[var.port]))
                    seen[var.port] += 1
            return function(program, np.float64)(*inputs)


def _probe_point(var: Var, seed: int) -> NpArray:
    """The value of one input at the probe. Stored files depend on it, so it must never change."""
    shape = shape_of(var)
    scale = math.prod(shape[1:]) ** 0.5 if var.port == "parameter" else 1

    def values(positions: range) -> NpArray:
        k = np.arange(positions.start, positions.stop, dtype=float) + (1 + seed)
        angles = k * np.sqrt(k)  # these round alike on every machine
        return (np.sin(angles) if var.below is None else np.floor(angles) % int(var.below)) / scale

    # State is 0, since an optimiser may look ahead by it.
    return filled(shape, float, values) if var.about is None else np.zeros(shape)


def save(path: Any, params: Params, network: Network, notes: Mapping[str, Any]) -> None:
    fields = {"network": network.description, "roles": network.roles, "probe": network.probe()}
    if digest := network.digest():
        fields["digest"] = digest
    metadata = {name: json.dumps(value) for name, value in fields.items()}
    try:
        text = json.dumps(dict(notes), default=_listed)
    except (TypeError, ValueError) as error:
        raise SymcatError(f"notes must be a dict that JSON can hold: {error}.") from error
    metadata |= {"format": FORMAT, "version": str(VERSION), "notes": text}
    names = (f"{n}.{var.name}" for n, var in enumerate(network.params))
    tensors = dict(zip(names, params, strict=True))
    metadata["checksum"] = _checksum(metadata, tensors.items())
    with allocating(sum(array.nbytes for array in params), f"Saving {path}"):
        files.write(path, safetensors.numpy.save(tensors, metadata))


def _listed(value: Any) -> Any:
    if not (isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufUO"):
        raise TypeError(f"it cannot hold {value!r:.60}")
    return value.tolist()


def load(path: Any, network: Network, dtype: np.dtype[Any]) -> Params:
    with _opened(path) as (file, header, keys):
        shapes = [tuple(file.get_slice(key).get_shape()) for key in keys]
        if difference := _difference(header, shapes, network):
            raise SymcatError(
                f"{path} is for another network: {difference}. It was saved from "
                f"{header['network']!r:.200}, and this model is {network.description!r:.200}."
            )
        with allocating(volume(*network.params) * dtype.itemsize, f"Loading {path}"):
            arrays = (np.array(file.get_tensor(key)) for key in keys[: len(network.params)])
            return tuple(finite(converted(array, dtype), str(path)) for array in arrays)


def notes(path: Any) -> dict[str, Any]:
    """What was passed to `save` beside the parameters."""
    with _opened(path) as (_, header, _):
        return header["notes"]


def _checksum(metadata: Mapping[str, str], tensors: Iterable[tuple[str, NpArray]]) -> str:
    """SHA-256 of the other metadata, and then of each tensor's name, type, shape and entries."""
    others = sorted(item for item in metadata.items() if item[0] != "checksum")
    digest = hashlib.sha256(json.dumps(others).encode())
    for name, array in tensors:
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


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
def _opened(path: Any) -> Iterator[tuple[Any, dict[str, Any], list[str]]]:
    """A file that is seen to be whole, its header, and its tensors' names in order."""
    try:
        if not files.named(path).is_file():
            raise SymcatError(f"There is no checkpoint at {path}: it is not a file.")
        with (
            allocating(0, f"Reading {path}"),
            safetensors.safe_open(os.fspath(files.named(path)), framework="numpy") as file,
        ):
            metadata = file.metadata() or {}
            header = _header(path, metadata)
            keys = _keys(path, file, len(header["roles"]))
            if metadata["version"] != "1" or "checksum" in metadata:
                tensors = ((key, _tensor(path, file, key)) for key in keys)
                if metadata.get("checksum") != _checksum(metadata, tensors):
                    raise _damaged(path, "its checksum differs, so it changed after it was saved")
            yield file, header, keys
    except (OSError, safetensors.SafetensorError) as error:
        raise SymcatError(
            f"Cannot read {path} as safetensors: {error!s:.200}. It may be truncated, or of "
            "another format; pickles are never opened."
        ) from error


def _header(path: Any, metadata: Mapping[str, str]) -> dict[str, Any]:
    if metadata.get("format") != FORMAT:
        raise SymcatError(f"{path} was not written by Model.save. Read it with safetensors itself.")
    if metadata.get("version") not in [str(n + 1) for n in range(VERSION)]:
        raise SymcatError(
            f"{path} has version {metadata.get('version')!r:.20} of the checkpoint format, and "
            f"this release reads versions 1 to {VERSION}. Upgrade symcat."
        )
    header, metadata = {}, {"digest": "[]", **metadata}
    for name, kind in _FIELDS.items():
        with contextlib.suppress(KeyError, ValueError, RecursionError):
            header[name] = json.loads(metadata[name])
        is_valid = isinstance(header.get(name), kind)
        if not is_valid or (
            name in ("probe", "digest") and any(type(x) is not float for x in header[name])
        ):
            raise _damaged(path, f"its header has no valid {name}")
    return header


def _keys(path: Any, file: Any, count: int) -> list[str]:
    names = file.keys()
    by_number = {name.partition(".")[0]: name for name in names}
    if len(names) != count or set(by_number) != set(map(str, range(count))):
        raise _damaged(path, "its tensors are not those that it lists")
    if any(file.get_slice(name).get_dtype() not in _SIZES for name in names):
        raise _damaged(path, "its tensors must be float32 or float64")
    return [by_number[str(n)] for n in range(count)]


def _tensor(path: Any, file: Any, key: str) -> NpArray:
    stored = file.get_slice(key)
    with allocating(math.prod(stored.get_shape()) * _SIZES[stored.get_dtype()], f"Reading {path}"):
        return file.get_tensor(key)


def _damaged(path: Any, cause: str) -> SymcatError:
    return SymcatError(f"{path} is damaged: {cause}. Use another copy, or save it again.")
