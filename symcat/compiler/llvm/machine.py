"""The host processor, and LLVM's compiler for it."""

import ctypes
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import loky
import numpy as np
from llvmlite import binding

from symcat.errors import SymcatError


@dataclass(frozen=True)
class Machine:
    dtype: np.dtype[Any]
    width: int  # numbers in a vector
    registers: int
    architecture: str
    threads: int = 1
    cache: int = 24 << 10  # bytes that stay in the nearest cache of any current processor
    second_cache: int = 384 << 10  # and in the next, which each core has to itself
    barrier: float = 600  # cycles for threads to learn that all have finished

    @property
    def real(self) -> str:
        """LLVM's name for the type of its numbers."""
        return "float" if self.dtype.itemsize == 4 else "double"

    @property
    def line(self) -> int:
        """The numbers in a cache line."""
        return 64 // self.dtype.itemsize


def host(dtype: Any, threads: int | None = None) -> Machine:
    """By default there is a thread for each core that affinity and quotas leave this process."""
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise SymcatError(f"The LLVM back end computes in float32 or float64, not in {dtype}.")
    architecture = binding.get_process_triple().split("-")[0].replace("arm64", "aarch64")
    features = _features().split(",")
    size = 64 if "+avx512f" in features else 32 if "+avx" in features else 16
    registers = 32 if size == 64 or architecture == "aarch64" else 16
    return Machine(
        dtype, size // dtype.itemsize, registers, architecture, threads or loky.cpu_count()
    )


def _features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system
        return ""


def library_address(name: str) -> int:
    """Where a function of C's mathematics library is. LLVM would abort on a name it cannot find."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    if not hasattr(library, name):
        raise SymcatError(f'This system\'s C library has no {name}. Use backend="numpy".')
    return ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0


def yield_address() -> int:
    """Where the system's function is that offers this core to another thread."""
    names = ("kernel32", "SwitchToThread") if sys.platform == "win32" else (None, "sched_yield")
    return ctypes.cast(ctypes.CDLL(names[0])[names[1]], ctypes.c_void_p).value or 0


Native = Callable[..., None]
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 2)


def native(source: str) -> Native:
    """A module's `main`, of five pointers and two integers. A call releases Python's lock.

    The source is already vectorised, tiled and hoisted, so only the code generator runs.
    """
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    # An engine owns its target machine, so each needs a new one.
    generator = target.create_target_machine(
        cpu=binding.get_host_cpu_name(), features=_features(), opt=2, jit=True
    )
    module = binding.parse_assembly(source)
    module.verify()
    engine = binding.create_mcjit_compiler(module, generator)
    engine.finalize_object()
    main = _SIGNATURE(engine.get_function_address("main"))
    weakref.finalize(main, engine.close).atexit = False
    return main
