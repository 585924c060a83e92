"""The pytest plug-in: each claim that a test module declares or imports is a test.

pytest loads this in every project where symcat is installed. So it stands outside the package,
and imports none of it: there can be no claims until a test module has imported symcat itself.
"""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from symcat.prover.claims.declaration import Claim, Outcome


class ClaimTest(pytest.Function):
    """Being a `Function` gives it the marks, automatic fixtures and tracebacks of any test."""

    claim: Claim

    def runtest(self) -> None:
        laws = self.claim()  # called here, so that an exception keeps its traceback
        outcome = replace(self.claim, function=lambda: laws).check()
        if not outcome.as_expected:
            pytest.fail(_explanation(outcome), pytrace=False)

    @property
    def is_imported(self) -> bool:
        return self.claim.home != self.module.__file__


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, name: str, obj: Any) -> list[ClaimTest] | None:
    if (declaration := sys.modules.get("symcat.prover.claims.declaration")) is None:
        return None
    namespace = vars(collector.module)
    own = (x for x in namespace.get(declaration.DECLARED, ()) if x.home == namespace["__file__"])
    if name == declaration.DECLARED:
        bound = {id(_unmarked(x)[0]): (key, x) for key, x in reversed(namespace.items())}
        return [_test(collector, *bound.get(id(claim), ("claim", claim))) for claim in own]
    if type(claim := _unmarked(obj)[0]) is not declaration.Claim:
        return None
    return [] if any(x is claim for x in own) else [_test(collector, name, obj)]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A claim that runs in its own module does not run again where it is imported."""
    tests = [item for item in items if isinstance(item, ClaimTest)]
    at_home = {id(test.claim) for test in tests if not test.is_imported}
    if repeats := {test for test in tests if test.is_imported and id(test.claim) in at_home}:
        items[:] = [item for item in items if item not in repeats]


def _unmarked(value: Any) -> tuple[Any, list[pytest.MarkDecorator]]:
    """A mark written above `@claim` takes the claim for its last argument, and takes its name."""
    marks = []
    while type(value) is pytest.MarkDecorator and value.args:
        marks.append(getattr(pytest.mark, value.name).with_args(*value.args[:-1], **value.kwargs))
        value = value.args[-1]
    return value, marks


def _test(collector: Any, variable: str, value: Any) -> ClaimTest:
    """The test `FUNCTION[CLAIM]`, so that either name selects it."""
    claim, marks = _unmarked(value)
    function = getattr(claim.function, "__name__", "")
    label = "".join(x if x.isprintable() else ascii(x)[1:-1] for x in claim.name)
    name = f"{function if function.isidentifier() else variable}[{label}]"
    test: Any = ClaimTest.from_parent(collector, name=name, callobj=claim.function)
    test.claim = claim
    for mark in marks:
        test.add_marker(mark)
    return test


def _explanation(outcome: Outcome) -> str:
    claim = outcome.claim
    lines = [repr(outcome)]
    if len(parts := outcome.named_parts) > 1:
        lines += [f"  {name}: {part!r}" for name, part in parts]
    return "\n".join([*lines, f"{claim.file}:{claim.line}: {claim.statement or claim.name}"])
