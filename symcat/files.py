"""Writing a file so that a bad path fails early and a failure loses nothing."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from symcat.errors import SymcatError


def named(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SymcatError(f"A path must be a string or a Path, not {path!r:.60}.")
    return Path(os.path.expanduser(path))


def destination(path: Any, suffixes: Collection[str] = ()) -> Path:
    """The path, checked to be writable, and to have one of these suffixes if any are given."""
    target = named(path)
    if suffixes and target.suffix.lower() not in suffixes:
        raise SymcatError(
            f"Cannot tell the format of {target.name!r}. It must end in {', '.join(suffixes)}."
        )
    try:
        if (real := _plain(target)).exists() and not os.access(real, os.W_OK):
            raise PermissionError(0, "it is read-only")
        tempfile.TemporaryFile(dir=real.parent).close()
    except (OSError, ValueError) as error:
        raise _unwritable(target, error) from None
    return target


def write(path: Any, content: bytes) -> None:
    """Replace a file, so that whatever happens it holds either the old content or the new."""
    try:
        real = _plain(named(path))
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".symcat-") as folder:
            with (draft := Path(folder, "draft")).open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if real.exists():
                draft.chmod(real.stat().st_mode)
            draft.replace(real)
    except (OSError, ValueError) as error:
        raise _unwritable(path, error) from None


def folder(path: Path) -> None:
    """Make a folder, unless it is there."""
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None


def _plain(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    if os.path.lexists(real) and not real.is_file():
        raise OSError(0, "it is not a file that may be replaced")
    return real


def _unwritable(path: Any, error: Exception) -> SymcatError:
    missing = isinstance(error, FileNotFoundError)
    cause = "its folder does not exist" if missing else getattr(error, "strerror", None) or error
    return SymcatError(f"Cannot write {str(path)!r}: {cause}. Choose another path.")
