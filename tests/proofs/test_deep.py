"""The claims of deep learning get the verdicts that `test_numerically.py` bears out."""

import pytest

import symcat as sc
from symcat.prover.claims.loading import catalogue, load

PROVED = """
    attention-tiled attention-split-keys attention-backward attention-backward-tiled
    heads-by-reshape shared-key-heads shared-key-heads-backward linear-attention-recurrence
    linear-attention-decay linear-attention-chunks convolution-adjoint convolution-scatter
    convolution-kernel-gradient convolution-as-product pooling-commutes-with-relu adapter-merge
    adapter-concatenate least-squares-gradient least-squares-solution quadratic-form-symmetric
    log-det-gradient inverse-backward solve-backward batch-norm-backward batch-norm-folded
    layer-norm-backward group-norm-backward rms-norm-backward variance-by-shards variance-running
    gradient-accumulation momentum-velocity momentum-average momentum-heavy-ball momentum-nesterov
    momentum-closed-form adam-bias-correction weight-decay-descent rotary-interleaved rotary-halves
    rotary-layouts rotary-backward cumsum-backward cumprod-backward cumprod-backward-recurrence
    moving-average linear-recurrence-backward gated-recurrence recurrence-in-chunks
    advantage-telescopes pairwise-interactions softmax-shift softmax-largest softmax-online
    softmax-backward cross-entropy-backward cross-entropy-soft-targets label-smoothing
    focal-loss-backward binary-cross-entropy-logits likelihood-product
""".split()  # noqa: SIM905
REFUTED = """
    attention-tiled-stale-output heads-without-transpose shared-key-heads-tiled
    convolution-adjoint-unflipped adapter-average-factors quadratic-form-any
    solve-backward-untransposed batch-norm-constant-statistics variance-mean-of-shards
    gradient-accumulation-unequal momentum-velocity-scheduled weight-decay-adam
    rotary-layouts-unpermuted cumsum-backward-unreversed cumprod-backward-at-zero
    softmax-backward-diagonal cross-entropy-any-targets focal-loss-constant-weight
""".split()  # noqa: SIM905
CLAIMS = {claim.name: claim for claim in load([catalogue() / "deep"])}


def test_the_catalogue_is_complete_and_documented():
    expected = dict.fromkeys(PROVED, "proved") | dict.fromkeys(REFUTED, "refuted")
    assert {name: claim.expect for name, claim in CLAIMS.items()} == expected
    assert all(claim.statement for claim in CLAIMS.values())
    assert set(CLAIMS) < {claim.name for claim in load()}


@pytest.mark.sampled(9)
@pytest.mark.parametrize("name", CLAIMS)
def test_verdict(name):
    outcome = CLAIMS[name].check()
    assert outcome.error is None
    for verdict in outcome.parts:
        assert verdict.status == CLAIMS[name].expect, verdict.reason
    if name in PROVED:
        assert outcome.parts[0].scope.startswith("for all")


@pytest.mark.thorough
def test_claims_travel_with_their_helpers():
    claims = [CLAIMS["softmax-backward"], CLAIMS["momentum-velocity-scheduled"]]
    assert [outcome.status for outcome in sc.check(claims, jobs=2)] == ["proved", "refuted"]
