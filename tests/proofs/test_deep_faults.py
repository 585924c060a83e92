"""With one slip put into its file, each proved claim of deep learning is refuted."""

import shutil
from pathlib import Path

import pytest

from symcat.prover.claims.loading import catalogue, load

CLAIMS = {claim.name: claim for claim in load([catalogue() / "deep"])}

# Some text of the claim's file, and what replaces it.
FAULTS = {
    "attention-tiled": ("factor * total", "total"),
    "attention-split-keys": ("softmax(L.T)", "softmax(-L.T)"),
    "attention-backward": ("rowsum(dO * O))", "rowsum(dO))"),
    "attention-backward-tiled": ("dQ + dS @ keys", "dS @ keys"),
    "heads-by-reshape": ("heads.transpose(1, 0, 2)", "heads"),
    "shared-key-heads": ("K[:, None]", "K[::-1, None]"),
    "shared-key-heads-backward": ("n, v).sum(axis=1)", "n, v).mean(axis=1)"),
    "linear-attention-recurrence": ("np.tril(Q.map", "np.triu(Q.map"),
    "linear-attention-decay": ("gamma * S + np.outer(key, value)", "S + np.outer(key, value)"),
    "linear-attention-chunks": ("queries @ keys.T)", "queries @ keys.T, -1)"),
    "convolution-adjoint": ("W[:, :, ::-1]", "W"),
    "convolution-scatter": ("np.add.at(dx, (slice(None),", "np.add.at(dx, (slice(None, None, -1),"),
    "convolution-kernel-gradient": ('->ock", d,', '->ock", d[:, ::-1],'),
    "convolution-as-product": (".transpose(0, 2, 1)", ".transpose(2, 0, 1)"),
    "pooling-commutes-with-relu": (".max(axis=(1, 3))", ".mean(axis=(1, 3))"),
    "adapter-merge": ("W + alpha / r * (down @ up)", "W + alpha * (down @ up)"),
    "adapter-concatenate": ("np.vstack([up, up2])", "np.vstack([up2, up])"),
    "least-squares-gradient": ("[2 * (X.T", "[(X.T"),
    "least-squares-solution": ("X + alpha * sc.eye(n)", "X - alpha * sc.eye(n)"),
    "quadratic-form-symmetric": ("A == A.T", "A == -A.T"),
    "log-det-gradient": ("inv(A.T)", "inv(A)"),
    "inverse-backward": ("-inv(A).T @ d", "-inv(A) @ d"),
    "solve-backward": ("-dW @ C.T", "dW @ C.T"),
    "batch-norm-backward": ("m * d - dbias", "m * d"),
    "batch-norm-folded": ("scale * (b - mu)", "b - scale * mu"),
    "layer-norm-backward": ("projected(gain * d,", "gain * projected(d,"),
    "group-norm-backward": ("deviation, (2, 3))", "deviation, 3)"),
    "rms-norm-backward": ("r**3", "r**2"),
    "variance-by-shards": ("parts.mean(axis=1).var", "parts.sum(axis=1).var"),
    "variance-running": ("(x - new)", "(x - average)"),
    "gradient-accumulation": ("mean_gradient(x) / T", "mean_gradient(x)"),
    "momentum-velocity": ("v = beta * v - rate * g", "v = beta * (v - rate * g)"),
    "momentum-average": ("(1 - beta) * eta", "eta"),
    "momentum-heavy-ball": ("trained(two_step, p0)", "trained(two_step, rest)"),
    "momentum-nesterov": (", at=ahead", ""),
    "momentum-closed-form": ("(T - sc.arange(T))", "(1 + sc.arange(T))"),
    "adam-bias-correction": ("1 - beta**T", "1 - beta ** (T + 1)"),
    "weight-decay-descent": ("1 - rate * decay", "1 - decay"),
    "rotary-interleaved": ("a * sin + b * cos", "b * cos - a * sin"),
    "rotary-halves": ("[-x[:, k:]", "[x[:, k:]"),
    "rotary-layouts": ("x.reshape(m, k, 2)", "x.reshape(m, 2, k)"),
    "rotary-backward": ("-position)", "position)"),
    "cumsum-backward": ("axis=0)[::-1]", "axis=0)"),
    "cumprod-backward": ("from_the_end(d * y)", "y * from_the_end(d)"),
    "cumprod-backward-recurrence": ("before * u", "y * u"),
    "moving-average": ("beta ** (time + 1)", "beta**time"),
    "linear-recurrence-backward": ("H[::-1]", "H"),
    "gated-recurrence": ("np.exp(b) * h + z", "np.exp(b) * (h + z)"),
    "recurrence-in-chunks": ("[H, last]", "[H, h]"),
    "advantage-telescopes": ("gamma * V[1:]", "V[1:]"),
    "pairwise-interactions": ("x @ x.T, 1", "x @ x.T"),
    "softmax-shift": ('"c", m, 1', '"c", 1, k'),
    "softmax-largest": ("Z.argmax", "Z.argmin"),
    "softmax-online": ("np.exp(top - new)", "np.exp(new - top)"),
    "softmax-backward": ("rowsum(d * P)", "rowsum(d)"),
    "cross-entropy-backward": ("dZ / m", "dZ"),
    "cross-entropy-soft-targets": ("Y.sum(axis=1) == 1", "Y.sum(axis=0) == 1"),
    "label-smoothing": ("alpha / k", "alpha"),
    "focal-loss-backward": ("weight = gamma * p", "weight = p"),
    "binary-cross-entropy-logits": ("-abs(Z)", "-Z"),
    "likelihood-product": ("(one_hot * log_p).sum()", "(one_hot * log_p).mean()"),
}


def test_every_proved_claim_has_a_fault():
    assert set(FAULTS) == {name for name, claim in CLAIMS.items() if claim.expect == "proved"}


@pytest.mark.sampled(6)
@pytest.mark.parametrize("name", FAULTS)
def test_fault(name, tmp_path):
    file, (right, wrong) = Path(CLAIMS[name].file), FAULTS[name]
    source = file.read_text("utf-8")
    assert source.count(right) == 1
    for helper in file.parent.glob("_*.py"):
        shutil.copy(helper, tmp_path)
    (tmp_path / file.name).write_text(source.replace(right, wrong), "utf-8")
    (claim,) = (claim for claim in load([tmp_path]) if claim.name == name)
    outcome = claim.check()
    assert outcome.status == "refuted", outcome
