"""Writing a file so that a bad path fails early and a failure loses nothing."""

import os
import secrets
import tempfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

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
    """Replace a file, so that whatever happens it holds either the old content or the new.

    The content goes to a hidden draft, which is then renamed. Any draft of this file that a killed
    process left behind is removed.
    """
    try:
        real = _plain(named(path))
        prefix = f".symcat-{zlib.crc32(os.fsencode(real.name)):08x}-"
        while not _replace(real, real.with_name(prefix + secrets.token_hex(8)), content):
            pass
    except (OSError, ValueError) as error:
        raise _unwritable(path, error) from None
    for draft in real.parent.glob(f"{prefix}*"):
        with suppress(OSError):
            draft.unlink()


def _replace(real: Path, draft: Path, content: bytes) -> bool:
    """Gives False if the draft vanished, as when another writer of the file finished first."""
    old = real.stat().st_mode if real.exists() else None
    mode = 0o666 if old is None else 0o600  # the old file may be private
    try:
        try:
            _write_unnamed(draft, content, mode)
        except (AttributeError, OSError):  # only Linux can, and not on every file system
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                _flush(file, content)
        try:
            if old is not None:
                draft.chmod(old)
            draft.replace(real)
        except FileNotFoundError:
            if draft.exists():
                raise
            return False
        return True
    finally:
        draft.unlink(missing_ok=True)


def _write_unnamed(path: Path, content: bytes, mode: int) -> None:
    """Create a file that gets its name only once it is whole, so that a kill leaves nothing."""
    descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    with open(descriptor, "wb") as file:
        _flush(file, content)
        # Python follows the link in /proc only if it is given a `src_dir_fd`, which Linux ignores.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _flush(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())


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
