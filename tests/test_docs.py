"""The manual's code samples run, and its links lead somewhere."""

import itertools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page, *, with_torch=False):
    """A page's samples up to the first that imports PyTorch, or all if one does."""
    found = list(re.finditer(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
    plain = list(itertools.takewhile(lambda sample: "import torch" not in sample[1], found))
    return plain if not with_torch else found * (plain != found)


@pytest.mark.sampled(5)
@pytest.mark.parametrize(
    ("page", "with_torch"),
    [
        pytest.param(page, with_torch, id=page.name + "-torch" * with_torch)
        for page, with_torch in itertools.product(PAGES, (False, True))
        if samples(page, with_torch=with_torch)
    ],
)
def test_samples_run(page, with_torch, tmp_path, monkeypatch):
    if with_torch:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "sample"}
    for sample in samples(page, with_torch=with_torch):
        padding = "\n" * sample.string.count("\n", 0, sample.start(1))
        exec(compile(padding + sample[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = re.sub(r"```.*?```|`[^`]*`|\$\$.*?\$\$", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_trusted_base_has_the_size_that_is_stated():
    text = (ROOT / "docs/verdicts.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\S+\.py)` \| ([\d,]+) \|", text, re.M)
    assert rows
    for pattern, stated in rows:
        files = (ROOT / "symcat").glob(pattern)
        lines = sum(len(file.read_text("utf-8").splitlines()) for file in files)
        assert int(stated.replace(",", "")) == pytest.approx(lines, rel=0.1), pattern
