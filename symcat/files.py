"""Writing a file so that a bad path fails early and a failure loses nothing."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from symcat.errors import SymcatError


def destination(path: Any, suffixes: Collection[str], what: str) -> Path:
    """The path, checked to have one of these suffixes and to be writable."""
    if not isinstance(path, str | os.PathLike):
        raise SymcatError(f"The path of a {what} must be a string or a Path, not {path!r:.60}.")
    target = Path(path).expanduser()
    if target.suffix.lower() not in suffixes:
        raise SymcatError(
            f"Cannot tell the format of {target.name!r}. End a {what}'s name in one of "
            f"{', '.join(suffixes)}."
        )
    try:
        real = target.resolve()
        if real.exists() and not (real.is_file() and os.access(real, os.W_OK)):
            raise PermissionError(0, "it is not a file that may be replaced")
        tempfile.TemporaryFile(dir=real.parent).close()
    except (OSError, ValueError, RuntimeError) as error:
        raise _unwritable(target, error) from None
    return target


def replace(path: Path, content: bytes) -> None:
    """Write beside the file and then rename, so that it is never half written."""
    real = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".symcat-") as folder:
            (draft := Path(folder, "draft")).write_bytes(content)
            if real.exists():
                draft.chmod(real.stat().st_mode)
            draft.replace(real)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: Exception) -> SymcatError:
    missing = isinstance(error, FileNotFoundError)
    cause = "its folder does not exist" if missing else getattr(error, "strerror", None) or error
    return SymcatError(f"Cannot write {str(path)!r}: {cause}. Choose another path.")
