"""Pickling code by value, where another process could not import it by name."""

import io
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cloudpickle

_CACHED = type(lru_cache(print))


def dumps(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle leaves a function under `functools.cache` to be found by its name.
        if type(value) is _CACHED and (
            value.__module__ == "__main__"
            or value.__module__ not in sys.modules
            or "<locals>" in value.__qualname__
        ):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)
