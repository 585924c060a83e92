"""The plug-in, in pytest runs of its own."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parent.parent
PROJECT = {
    "shared.py": """
import symcat as sc

imported = sc.claim("imported")(lambda: (1, 2))
left_out = sc.claim("left-out")(lambda: (1, 2))

def declare(name):
    @sc.claim(name)
    def made():
        return 1, 1
""",
    "test_a.py": """
import pytest
import sympy as sp
import symcat as sc
from shared import declare, imported

x, ready = sp.Symbol("x"), []

@pytest.fixture(autouse=True)
def prepare():
    ready.append(True)

@sc.claim("true")
def any_name():
    assert ready
    return 2 * x, x + x

@sc.claim("false")
def test_false():
    "Nothing is negative."
    return abs(x), x

for power in (2, 3):
    @sc.claim(f"power-{power}", expect="refuted")
    def powers(power=power):
        return x**power, x

several = sc.claim("several", expect="refuted", each=True)(lambda: [(x, x), (abs(x), x)])
unknown = sc.claim("unknown")(lambda: (sp.sqrt(x) * sp.sqrt(-x), x))
sc.claim("σ::[a b]\\n\\0")(lambda: (1, 1))
declare("by-factory")

@sc.claim("raises")
def raises():
    return 1 / 0

@pytest.mark.skipif(True, reason="above")
@pytest.mark.filterwarnings("error")
@sc.claim("skipped")
def test_skipped():
    return 1, 2

@sc.claim("known")
@pytest.mark.xfail(strict=True)
def known():
    return 1, 2

def test_a_claim_within_a_test_is_its_own_affair():
    assert not sc.claim("inner")(lambda: (1, 2)).check()
""",
    "test_b.py": "from test_a import any_name, test_false",
}
RESULTS = {
    "any_name[true]": "passed",
    "test_false[false]": "failure",
    "powers[power-2]": "passed",
    "powers[power-3]": "passed",
    "several[several]": "failure",
    "unknown[unknown]": "failure",
    "claim[σ::[a b]\\n\\x00]": "passed",
    "made[by-factory]": "passed",
    "raises[raises]": "failure",
    "test_skipped[skipped]": "skipped",
    "known[known]": "skipped",
    "imported[imported]": "failure",
    "test_a_claim_within_a_test_is_its_own_affair": "passed",
}


def run(folder, files, *options):
    """The exit status, and each test's name, result and message."""
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    command = [sys.executable, "-m", "pytest", "-p", "pytest_symcat", "-W", "error", *options]
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)}
    status = subprocess.call([*command, "--junitxml=out.xml"], cwd=folder, env=os.environ | own)
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return status, [
        (x.get("name"), *((x[0].tag, x[0].text) if len(x) else ("passed", ""))) for x in cases
    ]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("options", [[], ["-p", "xdist.plugin", "-n", "1"]], ids=["plain", "xdist"])
def test_each_claim_is_one_test(options, tmp_path):
    status, cases = run(tmp_path, PROJECT, *options)
    assert status == 1
    assert sorted(case[:2] for case in cases) == sorted(RESULTS.items())
    said = {name: text for name, _, text in cases}
    assert "at x = -1: value is 1 on the left and -1 on the right" in said["test_false[false]"]
    assert "test_a.py:18: Nothing is negative." in said["test_false[false]"]
    assert "law 1: proved\n  law 2: refuted: at x = -1" in said["several[several]"]
    assert "(expected: proved): unknown: " in said["unknown[unknown]"]
    assert ">       return 1 / 0" in said["raises[raises]"]


def test_either_name_selects_a_claim(tmp_path):
    chosen = ["test_a.py::powers", "test_a.py::made[by-factory]", "test_b.py"]
    status, cases = run(tmp_path, PROJECT, *chosen, "-k", "power-3 or any_name or made")
    names = ["powers[power-3]", "made[by-factory]", "any_name[true]"]
    assert (status, [case[0] for case in cases]) == (0, names)


def test_another_project_imports_nothing_for_it(tmp_path):
    test = (
        "import sys\n"
        "def test_it():\n"
        "    assert 'pytest_symcat' in sys.modules\n"
        "    assert not {'symcat', 'sympy', 'numpy'} & {*sys.modules}"
    )
    assert run(tmp_path, {"test_it.py": test}) == (0, [("test_it", "passed", "")])


def test_the_wheel_has_the_module_of_the_entry_point():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    (module,) = settings["project"]["entry-points"]["pytest11"].values()
    assert f"{module}.py" in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    assert (ROOT / f"{module}.py").is_file()
