from typing import Any

from symcat.categories.para import Para
from symcat.prover.law import Law


def composition(F: Any, f: Any, g: Any) -> Law:
    """F(f >> g) = F(f) >> F(g)."""
    return Law(F(f >> g), F(f) >> F(g), "composition")


def identity(F: Any, A: Any) -> Law:
    """F(id) = id."""
    image = F(Para.id(A))
    return Law(image, image.id(image.dom), "identity")


def tensor(F: Any, f: Any, g: Any) -> Law:
    """F(f @ g) = F(f) @ F(g)."""
    return Law(F(f @ g), F(f) @ F(g), "tensor")
