"""The public interface stays as it is, is documented, and is light to import."""

import inspect
import subprocess
import sys

import pytest
import reference

PUBLIC = [
    (module.__name__, name, thing)
    for module in reference.MODULES
    for name in module.__all__
    if inspect.isroutine(thing := getattr(module, name)) or inspect.isclass(thing)
]


def test_names_and_signatures_are_those_of_the_reference():
    # An addition needs `python tests/reference.py`. Any other change breaks users' programs.
    assert reference.page().splitlines() == reference.PAGE.read_text("utf-8").splitlines()


def test_each_public_name_has_an_example():
    assert [f"{home}.{name}" for home, name, x in PUBLIC if ">>>" not in (x.__doc__ or "")] == []


def test_each_public_member_is_described():
    assert [line for line in reference.page().splitlines() if line.endswith("|  |")] == []


@pytest.mark.parametrize("module", ["symcat", "symcat.cli"])
def test_importing_loads_no_heavy_library_such_as_jax_or_torch(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"matplotlib", "discopy", "llvmlite", "jax", "torch"}.isdisjoint(loaded)
