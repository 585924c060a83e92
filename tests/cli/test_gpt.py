import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from cli.test_train import symcat
from safetensors.numpy import load_file

from symcat.examples import gpt

# What follows a space depends on the word before, which no bigram can see.
TEXT = "über {eins} zwei\x1b drei 四 fünf\n" * 60


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(gpt, "WIDTH", 16)
    monkeypatch.setattr(gpt, "LAYERS", 1)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text").write_text(TEXT, "utf-8")
    return tmp_path / "text"


@pytest.mark.thorough
def test_it_learns_what_bigrams_cannot_and_resumes_exactly(text, tmp_path):
    whole, halves = tmp_path / "whole", tmp_path / "halves"
    command = ("train", "gpt", "--data", text, "--epochs")
    report = json.loads(symcat(*command, 2, "--json", "--save", whole).stdout)
    assert report["validation_loss"] == pytest.approx(report["validation"]["loss"][-1], rel=1e-4)
    assert report["validation_loss"] < report["bigram_loss"] / 2
    assert "zwei\x1b drei 四" in report["sample"]
    symcat(*command, 1, "--save", halves)
    result = symcat(*command, 2, "--resume", halves, "--save", halves)
    np.testing.assert_equal(load_file(halves), load_file(whole))
    assert "Validation loss" in result.stdout and r"{eins} zwei\x1b drei 四" in result.stdout
    text.write_text(TEXT.replace("四", "4"), "utf-8")
    assert "another alphabet" in symcat(*command, 3, "--resume", whole).stderr
    assert (
        "reads no digits"
        in symcat("dream", whole, "--digit", 1, "--out", tmp_path / "a.png").stderr
    )


def test_the_bigram_loss_is_that_of_counting_and_nothing_held_out_is_trained_on():
    text = gpt.read(None)
    corpus, cut = gpt.Corpus.of(text), len(text) - len(text) // 10
    pairs, firsts = Counter(pairwise(text[:cut])), Counter(text[: cut - 1])
    asked = [text[k : k + 2] for k in range(cut, cut + corpus.held_out_examples()[1].size)]
    letters = len(set(text))
    chances = [(pairs[a, b] + 0.01) / (firsts[a] + 0.01 * letters) for a, b in asked]
    assert corpus.bigram_loss() == pytest.approx(-np.log(chances).mean())
    last = corpus.examples()[1][-1]
    assert "".join(corpus.alphabet[k] for k in last) in text[cut - 1000 : cut]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", "", "is empty"),
        (b"short", "", "only 5 characters. Pass a text of at least 330"),
        (TEXT.encode("utf-16"), "", "is not UTF-8"),
        (b"a" * 400, "", "repeats one character"),
        (None, "", "Cannot read"),
        (TEXT.encode(), "--validation 1000", "must leave"),
        (TEXT.encode(), "--download", "downloads nothing"),
    ],
    ids=["empty", "short", "utf-16", "constant", "absent", "all held out", "download"],
)
def test_bad_input(tmp_path, content, options, message):
    if content is not None:
        (tmp_path / "text").write_bytes(content)
    result = symcat("train", "gpt", "--data", tmp_path / "text", *options.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
