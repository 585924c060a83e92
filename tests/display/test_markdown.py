"""Markdown reports, as GitHub's own parser reads them."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import cmarkgfm
import pytest
import sympy as sp
from display.gallery import HOSTILE, L, hostile_outcomes, m, n

import symcat as sc
from symcat import files, nn
from symcat.display.document import blocks, markdown
from symcat.display.math.formula import Glyph

NOT_ON_GITHUB = r"\\(operatorname|[hv]?phantom|mbox|resizebox|ensuremath|text[a-z]+|S\b)|[<>|]"


class Rendered(HTMLParser):
    """`formulas` are the math fences, and the code spans between dollars. The rest is `text`."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.formulas, self.text, self._into = [], [], "", None
        options = cmarkgfm.Options.CMARK_OPT_UNSAFE
        self.html = cmarkgfm.github_flavored_markdown_to_html(source, options)
        self.feed(re.sub(r"(?<![^\s(>])\$<code>(.*?)</code>\$(?!\w)", r"<tex>\1</tex>", self.html))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tex" or ("lang", "math") in attributes:
            self._into = tag
            self.formulas.append("")

    def handle_endtag(self, tag):
        self._into = None if tag == self._into else self._into

    def handle_data(self, data):
        if self._into:
            self.formulas[-1] += data
        else:
            self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def checked(path):
    """The report, in which each formula must reach MathJax as it was written."""
    source = path.read_text("utf-8")
    page = Rendered(source)
    written = re.findall(r"^```math\n([^`]*)```$|\$`([^`]*)`\$", source, re.MULTILINE)
    assert page.formulas == [block or inline for block, inline in written]
    assert not [x for x in page.formulas if re.search(NOT_ON_GITHUB, x) or x.count("{") > 1000]
    assert "$" not in re.sub(r"<span>\$</span>|\$<code>.*?</code>\$|\\\$", "", page.html)
    assert not {"em", "del", "script", "ul", "ol", "blockquote"} & dict(page.tags).keys()
    assert all(address.startswith("#") for address in page.values("href"))
    for address in page.values("src"):
        assert ElementTree.parse(path.parent / unquote(address)).getroot().tag.endswith("svg")
    return page


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.thorough
def test_formulas_come_through_unchanged(things, tmp_path):
    page = checked(sc.report(things, tmp_path / "a.md"))
    assert len(page.formulas) > 200
    assert len(page.values("src")) > sum(hasattr(x, "draw") for x in things)


def test_a_maximum_needs_no_macro_that_github_refuses(tmp_path):
    x = sc.tensor("x", n)
    page = checked(sc.report(sc.Para(x.max(), inputs=[x]), tmp_path / "a.md", notation="index"))
    assert any(r"\max_" in formula for formula in page.formulas)


def test_names_stay_text(tmp_path):
    title = "www.example.com a@example.com http://example.com :smile: $`x`$"
    page = checked(sc.report(hostile_outcomes(), tmp_path / "a.md", title=title))
    assert all(text in page.text for text in [title, *HOSTILE])
    assert ":smile:" not in page.html
    assert not any(r"\input" in formula or "U+" in formula for formula in page.formulas)
    assert any("中" in formula for formula in page.formulas)
    assert {row.count("<td>") for row in page.html.split("<tr>")} == {0, 3}


def test_a_formula_is_seen_beside_any_text_and_within_a_table():
    x, bar = (Glyph("variable", "x"),), (Glyph("sign", "|"),)
    table = blocks.Tabular(["a"], [[["the", x, "th", x, x, "-", bar]]], [1])
    assert Rendered(markdown.page("", [table], str)).formulas == ["x", "x", "x", r"\vert"]


def test_a_long_list_of_equations_is_split_where_github_would_refuse_it(tmp_path):
    x = sp.symbols("x:150")
    page = checked(
        sc.report(sc.Para([v**13 / (1 + v**12) for v in x], inputs=x), tmp_path / "a.md")
    )
    assert sum(formula.count("aligned") for formula in page.formulas) > 2


@pytest.mark.parametrize("name", ["a b (1).md", "50%25 #1?.MD", "é中 [x]*_&amp;.md", "http:a.b.md"])
def test_diagrams_are_found_whatever_the_report_is_called(name, tmp_path):
    (address,) = checked(sc.report(nn.dense(m, n), tmp_path / name)).values("src")
    assert not re.search("[:#?]", address)
    assert {path.name for path in tmp_path.iterdir()} == {name, f"{name[:-3]}_files"}


def test_a_new_report_removes_only_its_own_unedited_diagrams(tmp_path):
    path, folder = tmp_path / "a.md", tmp_path / "a_files"
    sc.report([nn.dense(m, n), nn.dense(n, m), nn.dense(m, m)], path)
    kept, edited, _ = (tmp_path / x for x in checked(path).values("src"))
    own = [edited, folder / "diagram-1.svg", folder / "notes.txt"]
    for file in own:
        file.write_text("mine")
    sc.report([nn.dense(m, n), nn.dense(n, m)], path)
    same, fresh = (tmp_path / x for x in checked(path).values("src"))
    assert same == kept
    assert sorted(folder.iterdir()) == sorted([kept, fresh, *own])
    assert [file.read_text() for file in own] == ["mine"] * 3


@pytest.mark.parametrize("has_old", [False, True])
@pytest.mark.parametrize("failing", range(3))
def test_a_failed_report_changes_nothing(has_old, failing, tmp_path, monkeypatch):
    if has_old:
        sc.report(nn.dense(m, n), tmp_path / "a.md")
    before, write, calls = contents(tmp_path), files.write, iter(range(3))

    def until_the_disk_is_full(path, content):
        if next(calls) == failing:
            raise sc.SymcatError("No space left")
        write(path, content)

    monkeypatch.setattr(files, "write", until_the_disk_is_full)
    with pytest.raises(sc.SymcatError, match="No space"):
        sc.report([L(nn.scalar()), nn.scalar()], tmp_path / "a.md")
    assert contents(tmp_path) == before


def test_a_file_where_the_folder_would_be_is_refused_at_once(tmp_path):
    (tmp_path / "a_files").write_text("mine")
    with pytest.raises(sc.SymcatError, match=r"a_files.*Move it"):
        sc.report("not even a verdict", tmp_path / "a.md")
    assert contents(tmp_path) == {tmp_path / "a_files": b"mine"}
