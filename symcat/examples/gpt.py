"""A small transformer that predicts the next character of a text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symcat import files, losses, nn, optimisers
from symcat.categories.descent.functor import GradientDescent
from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.recurrence.scan import vmap
from symcat.categories.spaces import R
from symcat.compiler.backend import NpArray, Params
from symcat.errors import SymcatError
from symcat.examples.tasks import STEP
from symcat.training.model import Model

STEPS, WIDTH, HEADS, LAYERS, BATCH = 32, 64, 4, 2, 16
_LEAST = 10 * (STEPS + 1)  # characters, so that the last tenth holds an example
_FEWEST = 2000  # examples in an epoch, which a short text gives by overlapping them
_READING = 1_000_000  # characters that a run reads by default, within `_MOST_EPOCHS`
_MOST_EPOCHS = 10
_FIRST_STEP, _HALF_LIFE = 0.004, 250_000  # the step halves with each so many characters read
_TEMPERATURE = 0.7


def block(steps: Any, width: Any, heads: Any) -> Para:
    attend = nn.layer_norm((steps, width)) >> nn.attention(steps, width, heads, causal=True)
    mix = nn.layer_norm(width) >> nn.dense(width, 4 * width, nn.gelu) >> nn.dense(4 * width, width)
    return (nn.residual(attend) >> nn.residual(vmap(mix, steps))).named("block")


def network(vocabulary: Any, steps: Any, width: Any, heads: Any, layers: int) -> Para:
    net = nn.embedding(vocabulary, width, steps) >> nn.bias(R(steps, width))  # the positions
    for _ in range(layers):
        net = net >> block(steps, width, heads)
    return net >> vmap(nn.layer_norm(width) >> nn.dense(width, vocabulary), steps)


def learner(vocabulary: int) -> Learner:
    """Its error is the mean over an example's characters, in nats."""
    loss, mean = losses.softmax_cross_entropy, lambda _: sp.Rational(1, STEPS)
    descent = GradientDescent(STEP, loss, mean, optimisers.adamw(beta2=0.99))
    return descent(network(vocabulary, STEPS, WIDTH, HEADS, LAYERS))


def read(path: Any) -> str:
    """A file's text, or without one Python's own help, with each paragraph once."""
    if path is None:
        from pydoc_data.topics import topics

        # Topics repeat each other, which would put validation text among the training text.
        return "\n\n".join(dict.fromkeys(x for text in topics.values() for x in text.split("\n\n")))
    try:
        text = files.named(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SymcatError(f"Cannot read {path}: {error.strerror}. Pass a text file.") from error
    except UnicodeDecodeError as error:
        raise SymcatError(f"{path} is not UTF-8: {error}. Save it as UTF-8 text.") from error
    if len(text) < _LEAST:
        found = f"has only {len(text)} characters" if text else "is empty"
        raise SymcatError(f"{path} {found}. Pass a text of at least {_LEAST} characters.")
    if len(set(text)) < 2:
        raise SymcatError(f"{path} repeats one character. Pass a text with something to predict.")
    return text


@dataclass(frozen=True)
class Corpus:
    """A text as positions in its alphabet, cut into a part to train on and one that is held out.

    >>> corpus = Corpus.of("ab" * 500)
    >>> corpus.alphabet, len(corpus.training), corpus.held_out_examples()[1].shape
    ('ab', 900, (3, 32))
    """

    alphabet: str
    training: NpArray
    held_out: NpArray

    @staticmethod
    def of(text: str, examples: int = 0) -> "Corpus":
        """The end is held out: enough for this many examples, or by default a tenth."""
        alphabet = "".join(sorted(set(text)))
        places = {ord(character): k for k, character in enumerate(alphabet)}
        numbers = (places[ord(character)] for character in text)
        tokens = np.fromiter(numbers, np.min_scalar_type(len(alphabet)), len(text))
        cut = len(text) - (examples * STEPS + 1 if examples else len(text) // 10)
        if cut <= STEPS:
            raise SymcatError(f"--validation must leave more than {STEPS} characters to train on.")
        return Corpus(alphabet, tokens[:cut], tokens[cut:])

    def examples(self) -> tuple[NpArray, NpArray]:
        """Whole batches if there is one, since a shorter last batch is compiled apart."""
        X, Y = _windows(self.training, int(np.clip(len(self.training) // _FEWEST, 1, STEPS)))
        count = len(X) - len(X) % BATCH or len(X)
        return X[:count], Y[:count]

    def held_out_examples(self) -> tuple[NpArray, NpArray]:
        return _windows(self.held_out, STEPS)

    @property
    def epochs(self) -> int:
        return int(np.clip(round(_READING / self.examples()[0].size), 1, _MOST_EPOCHS))

    def schedule(self, epoch: int) -> float:
        return _FIRST_STEP * 0.5 ** (epoch * self.examples()[0].size / _HALF_LIFE)

    def loss(self, model: Model, params: Params) -> float:
        """The mean cross-entropy of the held-out characters."""
        (X, Y), total = self.held_out_examples(), 0.0
        for first in range(0, len(X), 256):
            scores = model.predict(params, X[first : first + 256]).astype(float)
            scores -= scores.max(-1, keepdims=True)
            chosen = np.take_along_axis(scores, Y[first : first + 256, :, None], -1)
            total += np.log(np.exp(scores).sum(-1)).sum() - chosen.sum()
        return float(total / Y.size)

    def bigram_loss(self) -> float:
        """That of predicting from one character, by counts that each start at a hundredth."""
        count, tokens = len(self.alphabet), self.training.astype(np.int64)
        before, after = (x.ravel().astype(np.int64) for x in self.held_out_examples())
        pairs, asked = np.sort(tokens[:-1] * count + tokens[1:]), before * count + after
        seen = np.searchsorted(pairs, asked, "right") - np.searchsorted(pairs, asked, "left")
        totals = np.bincount(tokens[:-1], minlength=count)[before]
        return float(np.log((totals + count / 100) / (seen + 1 / 100)).mean())

    def sample(self, model: Model, params: Params, length: int, seed: int) -> str:
        """What the model writes after the start of the held-out text."""
        random, tokens = np.random.default_rng(seed), [*self.held_out[:STEPS]]
        for _ in range(length):
            scores = model.I(params, tokens[-STEPS:])[-1] / _TEMPERATURE
            tokens.append(np.argmax(scores + random.gumbel(size=len(scores))))
        return "".join(self.alphabet[k] for k in tokens[STEPS:])


def _windows(tokens: NpArray, stride: int) -> tuple[NpArray, NpArray]:
    """Runs of characters, and the characters that follow each. Both are views."""
    rows = np.lib.stride_tricks.sliding_window_view(tokens, STEPS + 1)[::stride]
    return rows[:, :-1], rows[:, 1:]
