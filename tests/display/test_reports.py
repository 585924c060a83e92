import base64
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import sympy as sp
from display.gallery import GALLERY, HOSTILE, L, hostile_outcomes
from display.typesetting import needs_tex, typeset

import symcat as sc
from symcat import nn
from symcat.display.document import pdf, tex
from symcat.display.reports import check_report

x = sp.Symbol("x")
needs_browser = pytest.mark.skipif(
    not shutil.which("chromium"), reason="chromium is not on the PATH"
)


@pytest.fixture(scope="module")
def hostile():
    return list(hostile_outcomes())


def written(things, path, **options):
    return sc.report(things, path, **options).read_text("utf-8")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.replace("\xa0", " "))

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def test_names_stay_text_in_html(hostile, tmp_path):
    sources = [written(hostile, tmp_path / "a.html", title=HOSTILE[0])]
    sources.append("".join(outcome.verdict._repr_html_() for outcome in hostile))
    for page in map(Page, sources):
        assert "script" not in dict(page.tags)
        assert set(HOSTILE) <= set(page.texts)
    for address in Page(sources[1]).values("src"):
        drawing = ElementTree.fromstring(base64.b64decode(address.split(",")[1]))
        assert not any("script" in element.tag for element in drawing.iter())


@needs_tex
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on the PATH")
def test_names_stay_text_in_a_pdf(hostile, tmp_path):
    path = sc.report(hostile, tmp_path / "a.pdf")
    text = subprocess.check_output(["pdftotext", "-enc", "UTF-8", path, "-"], encoding="utf-8")
    for words in (*HOSTILE[:3], "[link](target) *bold*", "é ß [U+4E2D] [U+1F600]", "-- ]]>"):
        assert words in text


def test_html_is_one_file_whose_links_all_arrive(hostile, tmp_path):
    page = Page(written([*hostile, L(nn.scalar()), sc.verify(x, x)], tmp_path / "a.html"))
    assert not page.values("src")
    assert sorted(page.values("href")) == sorted(f"#{anchor}" for anchor in page.values("id"))
    order = [tag for tag, _ in page.tags]
    assert order.index("table") < order.index("section")


def test_the_summary_marks_only_what_lean_accepted(tmp_path):
    outcome = sc.claim("double")(lambda: (2 * x, x + x)).check()
    statuses = ("rejected", "accepted", "exported", "not exported")
    outcomes = [replace(outcome, lean=SimpleNamespace(status=s, reason="why")) for s in statuses]
    source = written([*outcomes, outcome], tmp_path / "a.md")
    assert ["checked" in row for row in re.findall(r"^\| \[double.*", source, re.MULTILINE)] == [
        status == "accepted" for status in (*statuses, None)
    ]
    assert source.count("Lean checked it again") == source.count("Lean rejected") == 1
    assert "Lean" not in written([outcome, outcomes[2]], tmp_path / "b.md")


def test_surprises_and_errors_are_reported(tmp_path):
    outcomes = [sc.claim("wrong")(lambda: (x, 2 * x)), sc.claim("broken")(lambda: 1 / 0)]
    source = written([claim.check() for claim in outcomes], tmp_path / "a.md")
    assert "2 did not get the verdict expected" in source
    assert "**refuted** (expected: proved)" in source
    assert "ZeroDivisionError" in source


def test_a_report_is_the_same_every_time(tmp_path):
    def once():
        law = sc.laws.composition(L, nn.dense(2, 3, sp.tanh), nn.dense(3, 1))
        return written([sc.verify(law), law.lhs], tmp_path / "a.html")

    assert once() == once()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("report.docx", r"\.html, \.md, \.tex, \.pdf"),
        ("report", r"\.html, \.md"),
        ("absent/report.html", "folder does not exist"),
        ("folder.html", "not a file"),
        ("file/report.html", "Cannot write"),
        ("nul\0.html", "Cannot write"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_looked_at(name, message, tmp_path):
    (tmp_path / "folder.html").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(sc.SymcatError, match=message):
        sc.report("not even a verdict", tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder.html"]


@pytest.mark.parametrize("things", [[], "text", [x], sc.laws.identity(L, sc.R)])
def test_a_failed_report_leaves_the_old_one(things, tmp_path):
    (path := tmp_path / "a.html").write_text("old")
    with pytest.raises(sc.SymcatError, match=r"nothing to report|shows morphisms"):
        sc.report(things, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_without_tex_a_pdf_is_refused_and_latex_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(sc.SymcatError, match=r"pdflatex.*write a \.tex"):
        check_report(tmp_path / "a.pdf")
    assert r"\end{document}" in written(nn.scalar(), tmp_path / "a.tex")


@needs_tex
def test_a_tex_failure_is_explained_and_leaves_the_old_pdf(tmp_path, monkeypatch):
    (path := tmp_path / "a.pdf").write_text("old")
    monkeypatch.setattr(tex, "_PREAMBLE", tex._PREAMBLE.replace("lmodern", "notinstalled"))
    with pytest.raises(sc.SymcatError, match=r"notinstalled\.sty' not found"):
        sc.report(nn.scalar(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@needs_tex
def test_tex_runs_without_shell_escape(monkeypatch):
    monkeypatch.setenv("shell_escape", "t")
    check = r"\ifnum\pdfshellescape>0 \errmessage{escape}\fi "
    assert (
        pdf.pdf(rf"\documentclass{{article}}\begin{{document}}{check}a\end{{document}}")[:4]
        == b"%PDF"
    )


@needs_tex
def test_a_report_compiles_within_its_margins(things, tmp_path):
    sc.report(things, tmp_path / "a.tex")
    typeset(tmp_path, "a")


@needs_tex
def test_a_tikz_file_goes_into_a_paper(tmp_path):
    GALLERY["its learner"][0].draw(tmp_path / "figure.tikz")
    preamble = r"\documentclass{article}\usepackage{amsmath, amssymb, tikz}"
    figure = (tmp_path / "figure.tikz").read_text("utf-8")
    assert pdf.pdf(rf"{preamble}\begin{{document}}{figure}\end{{document}}")[:4] == b"%PDF"


MEASURE = """
const apart = (a, b) => a.right <= b.left || b.right <= a.left
  || a.bottom - a.height / 4 <= b.top + b.height / 4
  || b.bottom - b.height / 4 <= a.top + a.height / 4;
onload = () => {
  const frame = document.querySelector("iframe"), page = frame.contentDocument, found = {};
  const all = (selector, root = page) => [...root.querySelectorAll(selector)];
  all("details").forEach(folded => folded.open = true);
  found.overflows = [], found.collisions = [];
  for (const font of ["", "monospace"]) {  // that is wider than any that the diagrams ask for
    all("svg text").forEach(label => label.style.fontFamily = font);
    for (const width of [390, 1200]) {
      frame.style.width = width + "px";
      if (page.documentElement.scrollWidth > page.documentElement.clientWidth)
        found.overflows.push([font, width]);
    }
    for (const drawing of all("svg")) {
      const labels = all("text", drawing).map(x => [x.textContent, x.getBoundingClientRect()]);
      const boxes = all("rect", drawing).map(box => box.getBoundingClientRect());
      const edge = drawing.getBoundingClientRect();
      labels.forEach(([text, a], k) => {
        const cut = b => !apart(a, b) && (a.left < b.left || a.right > b.right);
        if (labels.slice(0, k).some(([, b]) => !apart(a, b)) || boxes.some(cut) || cut(edge))
          found.collisions.push([font, text]);
      });
    }
  }
  found.stacked = all("mfrac").every(({children: [above, below]}) =>
    above.getBoundingClientRect().bottom <= below.getBoundingClientRect().top + 1);
  found.counts = [all("svg").length, all("mfrac").length];
  document.body.textContent = JSON.stringify(found);
};
"""


@pytest.mark.thorough
@needs_browser
def test_a_report_fits_a_phone_and_a_desk_in_chromium(things, hostile, tmp_path):
    source = written(things + hostile, tmp_path / "a.html")
    harness = f'<script>{MEASURE}</script><iframe srcdoc="{html.escape(source)}"></iframe>'
    (page := tmp_path / "harness.html").write_text(f"<meta charset=utf-8>{harness}", "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
    found = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom.stdout)[1]))
    assert found.pop("counts") == [source.count("<svg"), source.count("<mfrac")]
    assert min(source.count("<svg"), source.count("<mfrac")) > 2 * len(GALLERY)
    assert found == {"overflows": [], "stacked": True, "collisions": []}


def test_what_check_gives_is_reported_as_it_stands(tmp_path):
    z = sp.Symbol("z")
    claims = [
        sc.claim("doubling")(lambda: (z + z, 2 * z)),
        sc.claim("squaring")(lambda: (z * z, z)),
    ]
    text = sc.report(sc.check(claims), tmp_path / "claims.md").read_text("utf-8")
    assert "doubling" in text and "squaring" in text
