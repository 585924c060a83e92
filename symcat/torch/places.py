"""Which code is the user's, and where in it something happened."""

import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

import symcat

_LIBRARIES = [str(Path(str(x.__file__)).parent / " ")[:-1] for x in (torch, symcat)]
_STANDARD, _PACKAGES = map(sysconfig.get_path, ("stdlib", "purelib"))


def _is_users(code: CodeType) -> bool:
    file = code.co_filename
    is_standard = file.startswith(_STANDARD) and not file.startswith(_PACKAGES)
    return not (is_standard or file.startswith((*_LIBRARIES, "<frozen")))


def place(inner: Iterable[tuple[FrameType, int]] = ()) -> str:
    """The first line that is the user's, among these and then the callers'."""
    for frame, line in [*inner, *traceback.walk_stack(sys._getframe())]:
        if _is_users(frame.f_code):
            return f"{frame.f_code.co_filename}, line {line}"
    return "a line of PyTorch's"


def described(error: BaseException) -> str:
    """An exception in one line, with the user's line that raised it."""
    where = place([*traceback.walk_tb(error.__traceback__)][::-1])
    return f"{type(error).__name__} at {where}: {str(error).strip().partition(chr(10))[0]:.200}"


def words_in(run: Callable[[], Any]) -> set[Any]:
    """The names and texts in those of the user's functions that a run calls."""
    codes: set[CodeType] = set()

    def call() -> None:
        sys.setprofile(lambda frame, *_: codes.add(frame.f_code))
        run()

    # In a thread of its own, it displaces no profiler.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(call).result()
    return {x for code in filter(_is_users, codes) for x in (*code.co_names, *code.co_consts)}
