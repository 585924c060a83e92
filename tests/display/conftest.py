import pytest
from display.gallery import GALLERY

from symcat.prover.claims.loading import load


@pytest.fixture(
    scope="session", params=["sample", pytest.param("long", marks=pytest.mark.thorough)]
)
def things(request):
    """Checked claims of the catalogue, and morphisms. The long list has one of every kind."""
    claims, morphisms = (40, 3) if request.param == "sample" else (3, 1)
    outcomes = [claim.check() for claim in load()[::claims]]
    return outcomes + [f for f, _ in GALLERY.values()][::morphisms]
