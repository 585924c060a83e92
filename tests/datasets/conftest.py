import pytest

from symcat.datasets import download


@pytest.fixture(autouse=True)
def no_public_mirrors(monkeypatch):
    monkeypatch.setattr(download, "MIRRORS", ())
