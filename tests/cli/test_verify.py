import json

import pytest
from click.testing import CliRunner

from symcat.cli import main
from symcat.prover.claims import parallel

CLAIMS = '''\
import sympy as sp
import symcat as sc
from _beside import x

print("loading")

@sc.claim("quotient")
def quotient():
    """A quotient <b>cancels</b>."""
    print("checking")
    return (x**2 - 1) / (x - 1), x + 1

for power in (2, 3):
    @sc.claim(f"power-{power}", expect="refuted")
    def powers(power=power):
        return [(x, x), (x**power, x)]
'''


@pytest.fixture
def file(tmp_path):
    (tmp_path / "_beside.py").write_text("import sympy\nx = sympy.Symbol('x')\n")
    (tmp_path / "mine.py").write_text(CLAIMS)
    return tmp_path / "mine.py"


def verify(*arguments):
    return CliRunner().invoke(main, ["verify", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("options", [[], ["--jobs", "2"]])
def test_json_of_a_folder(file, options):
    result = verify(file.parent, "--json", *options)
    assert result.exit_code == 0
    found = [
        (c["name"], c["status"], c["expected"], c["conditions"]) for c in json.loads(result.stdout)
    ]
    assert found == [
        ("quotient", "proved", "proved", ["Ne(x, 1)"]),
        ("power-2", "refuted", "refuted", []),
        ("power-3", "refuted", "refuted", []),
    ]


NEIGHBOURLY = """\
import os, sys, threading
import symcat as sc
from _helpers.powers import x, EXPONENT
from factory import declare

lock = threading.Lock()  # which cannot be pickled
os.write(1, b"from a library")
declare("made-in-{name}")

@sc.claim("{name}")
def late():
    import _late
    from _helpers import powers
    with lock:
        print("σ")
        print("from an old reference", file=sys.__stdout__)
        os.system("echo from a subprocess")
    assert powers.x is x and EXPONENT == _late.EXPONENT == {exponent}
    return x**EXPONENT, x**{exponent}
"""


@pytest.mark.parametrize("options", [[], ["--jobs", "2"]])
def test_each_folder_has_its_own_modules_and_no_print_is_a_result(options, tmp_path, capfd):
    for name, exponent in (("a", 2), ("b", 3)):
        (tmp_path / name / "_helpers").mkdir(parents=True)
        for path, text in {
            "mine.py": NEIGHBOURLY.format(name=name, exponent=exponent),
            "_late.py": f"EXPONENT = {exponent}",
            "_helpers/powers.py": f"from sympy.abc import x\nEXPONENT = {exponent}",
            "factory.py": "import symcat as sc\n"
            "def declare(name): sc.claim(name)(lambda: (1, 1))\n"
            "declare('not-asked-for')",
        }.items():
            (tmp_path / name / path).write_text(text, "utf-8")
    result = verify(tmp_path / "a/mine.py", tmp_path / "b/mine.py", "--json", *options)
    assert [(c["name"], c["status"]) for c in json.loads(result.stdout)] == [
        (name, "proved") for name in ("made-in-a", "a", "made-in-b", "b")
    ]
    assert "σ" in result.stderr and capfd.readouterr().out == ""


@pytest.mark.thorough
def test_a_timeout_stops_a_claim_that_python_cannot(file, monkeypatch):
    monkeypatch.setattr(parallel, "_GRACE", 0.5)
    file.write_text(
        "import itertools, symcat as sc\n"
        "sc.claim('in-c')(lambda: sum(itertools.repeat(0)))\n"
        "sc.claim('next')(lambda: 1 / 0)\n"
    )
    result = verify(file, "--timeout", 0.5)
    assert result.exit_code == 1
    assert "mine.py:2: the timeout of 0.5 s passed" in result.stderr
    assert "mine.py:3: ZeroDivisionError" in result.stderr


def test_a_claim_that_raises_is_located_and_the_others_run(file):
    file.write_text(CLAIMS.replace('print("checking")', "sc.R(0)"))
    result = verify(file)
    assert result.exit_code == 1
    assert "mine.py:10: A size must be at least 1" in result.stderr
    assert "2 refuted, 1 error; 1 not as expected." in result.stdout


def test_a_surprise_fails_and_shows_its_witness(file):
    file.write_text(CLAIMS.replace('expect="refuted"', 'expect="proved"'))
    result = verify(file, "-k", "power-*")
    assert result.exit_code == 1
    assert "EXPECTED proved  at x = " in result.stdout
    assert "quotient" not in result.stdout


def test_the_laws_of_a_refuted_list_are_shown_one_by_one(file):
    lines = verify(file, "-k", "power-2").stdout.splitlines()
    assert [line.split() for line in lines[1:3]] == [
        ["proved", "law", "1"],
        ["refuted", "law", "2"],
    ]

    file.write_text(CLAIMS.replace('expect="refuted"', 'expect="refuted", each=True'))
    result = verify(file, "--report", file.parent / "report.md")
    assert result.exit_code == 1
    assert "EXPECTED each refuted" in result.stdout
    assert "expected: each refuted" in (file.parent / "report.md").read_text("utf-8")
    record = json.loads(verify(file, "--json").stdout)[1]
    assert record["as_expected"] is False
    assert [part["status"] for part in record["parts"]] == ["proved", "refuted"]


def test_a_report_is_written(file):
    assert verify(file, "--report", file.parent / "report.html").exit_code == 0
    assert "&lt;b&gt;cancels" in (file.parent / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("def f(:\n", [], "mine.py:1: SyntaxError"),
        ("\nraise SystemExit(0)\n", [], "mine.py:2: SystemExit"),
        ("", [], "No claims"),
        (CLAIMS + CLAIMS, [], "Two claims are named"),
        (CLAIMS, ["-k", "quotent"], "Did you mean quotient"),
        (CLAIMS, ["--report", "report.docx"], ".html"),
        (CLAIMS, ["--check-lean"], "--lean DIR"),
        (CLAIMS, ["missing.py"], "does not exist"),
    ],
)
def test_bad_input_exits_with_two(file, text, options, cause):
    file.write_text(text)
    result = verify(file, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
