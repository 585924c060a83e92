"""The catalogue gets the verdicts that were worked out separately, with plain SymPy."""

import re

import pytest

from symcat.prover.claims.loading import catalogue, load

PROVED = """
    L-compose-const-alpha L-tensor-const-alpha L-compose-request-printed L-compose-alpha-domain
    L-tensor-request-cod L-strong-monoidal-dom L-identity L-braiding para-equiv-example
    L-isometry L-request-invariant GD-2cell GD-2cell-vertical GD-is-ParaL-conjugated
    ParaL-functor learn-identity learn-assoc learn-interchange learn-braid-natural
    learn-symmetry learn-hexagon learn-pentagon learn-triangle para-category para-monoidal
    para-2cells finvect-functor bimonoid-para bimonoid-learn-any bimonoid-learn-quadratic
    bimonoid-learn-xy rnn-tied-update rnn-commutes-with-L fig3-network lstm-W lstm-cell
    no-activation-linear poly-example london-neuron london-threshold kite-network nnet-functor
    nnet-tensor CD.1 CD.2 CD.3 CD.4 CD.5 CD.6 CD.7 RD.1 RD.2 RD.3 RD.4 RD.5 RD.6 RD.7
    forward-from-reverse chain-rule optic-sliding optic-is-lens
    hypergradient learners-are-optics optimisers-reparametrise scan-commutes-with-L
    scan-is-tied-unrolling
""".split()  # noqa: SIM905
REFUTED = """
    L-compose-update-printed L-tensor-update-cod L-tensor-update-dom L-tensor-request-dom
    L-well-defined GD-is-ParaL-literal request-inverse-slot learn-cartesian bimonoid-not-special
    rnn-printed-X-eq-Y rnn-order rnn-commutes-any-alpha
""".split()  # noqa: SIM905
CLAIMS = {claim.name: claim for claim in load(sorted(catalogue().glob("*.py")))}


def test_the_catalogue_is_complete_and_documented():
    expected = dict.fromkeys(PROVED, "proved") | dict.fromkeys(REFUTED, "refuted")
    assert {name: claim.expect for name, claim in CLAIMS.items()} == expected
    assert all(claim.statement and claim.source for claim in CLAIMS.values())


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", CLAIMS)
def test_verdict_and_its_export_without_gaps(name):
    outcome = CLAIMS[name].check()
    assert outcome.error is None
    for verdict in outcome.verdict.parts or [outcome.verdict]:
        assert verdict.status == CLAIMS[name].expect, verdict.reason
    source = outcome.verdict.to_lean()
    assert not re.search(r"\b(sorry|axiom|native_decide|import)\b", source)
    assert "#print axioms" in source
