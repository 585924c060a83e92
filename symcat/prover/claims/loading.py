"""Finding the claims in proof files, which are run as Python."""

import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from symcat.errors import SymcatError
from symcat.prover.claims.declaration import DECLARED, Claim, located


def catalogue() -> Path:
    """The folder of built-in claims: inside an installed package, or beside a checked-out one."""
    package = Path(__file__).parents[2]
    return package / "proofs" if (package / "proofs").is_dir() else package.parent / "proofs"


def load(paths: Sequence[Path | str] = ()) -> list[Claim]:
    """The claims in some files and folders, or the catalogue's."""
    found = (file.resolve() for path in paths or [catalogue()] for file in _files(Path(path)))
    if claims := _claims(tuple(dict.fromkeys(found))):
        return list(claims.values())
    raise SymcatError(
        f"No claims in {', '.join(map(str, paths))}. Mark a function with @symcat.claim(name)."
    )


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        found = sorted(path.rglob("*.py"))
        return [x for x in found if not any(p[0] in "._" for p in x.relative_to(path).parts)]
    if not path.exists():
        raise SymcatError(f"{path} does not exist. Give a Python file of claims, or a folder.")
    if path.is_file() and path.suffix != ".py":
        raise SymcatError(f"{path} is not a Python file. Claims live in files named *.py.")
    return [path]


class _Folder:
    """A folder whose modules a proof file can import, as a script can its neighbours.

    They are in `sys.modules` only while that file's code runs. So another folder may have its own
    of the same names, and they are pickled by value.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def importable(self) -> Iterator[None]:
        before = set(sys.modules)
        sys.modules.update({name: x for name, x in self._modules.items() if name not in before})
        sys.path.insert(0, str(self._path))
        try:
            yield
        finally:
            new = sys.modules.keys() - before
            own = {name for name in new if "." not in name and self._holds(name)}
            self._modules |= {x: sys.modules.pop(x) for x in new if x.partition(".")[0] in own}
            sys.path.remove(str(self._path))

    def _holds(self, name: str) -> bool:
        found = getattr(sys.modules[name], "__dict__", {})
        is_package = str(self._path / name) in found.get("__path__", ())
        return is_package or found.get("__file__") == str(self._path / f"{name}.py")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Folder, (self._path,)


@dataclass(frozen=True)
class Loaded:
    """The function of a claim that was found by running some `files`."""

    function: Callable[[], Any]
    folder: _Folder
    files: tuple[Path, ...]

    def __call__(self) -> Any:
        with self.folder.importable():
            return self.function()


@dataclass(frozen=True)
class Reference:
    """This unpickles as the claim of a name, in a process that can run the same files."""

    files: tuple[Path, ...]
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.files, self.name)


def _named(files: tuple[Path, ...], name: str) -> Claim:
    if name not in (claims := _claims_once(files)):
        raise SymcatError("its file did not declare it again. Give it the same name on every run")
    return claims[name]


def _claims(files: tuple[Path, ...]) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    folders = {file.parent: _Folder(file.parent) for file in files}
    for file in files:
        # Claims that come from importing another proof file belong to that file.
        others = {*files, *file.parent.glob("[!_]*.py")} - {file}
        for made in _declared_by(file, folders[file.parent]):
            if Path(made.home) in others:
                continue
            if (first := claims.get(made.name)) is not None:
                raise SymcatError(
                    f"Two claims are named {made.name!r}: at {first.file}:{first.line} and "
                    f"{made.file}:{made.line}. Rename one."
                )
            function = Loaded(made.function, folders[file.parent], files)
            claims[made.name] = replace(made, function=function)
    return claims


_claims_once = cache(_claims)


def _declared_by(file: Path, folder: _Folder) -> list[Claim]:
    try:
        with folder.importable(), redirect_stdout(sys.stderr):
            return runpy.run_path(str(file), run_name="__proof__").get(DECLARED, [])
    except (Exception, SystemExit) as raised:
        raise SymcatError(located(raised, str(file), 1)) from raised
