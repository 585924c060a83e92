"""Linear maps in Para, and the bimonoid that they give every space (the thesis's Section 5.1)."""

import sympy as sp

import symcat as sc
from symcat import Para, R, laws, losses, nn

m, n, k = sc.sizes("m n k")
generators = [make(R(n)) for make in (nn.add, nn.zero, nn.copy, nn.discard)]


def images(loss):
    return map(sc.GradientDescent(sp.Symbol("epsilon"), loss), generators)


@sc.claim("finvect-functor", source="Thesis, Section 5.1")
def matrices_embed():
    """Matrices embed in Para as x ↦ M x: products go to composites, and direct sums to tensors."""
    i, j, l = sp.symbols("i j l", integer=True)
    M, N = sp.IndexedBase("M", shape=(n, m)), sp.IndexedBase("N", shape=(k, n))

    def embed(entry, rows, columns):
        return nn.linear_map(sc.array(entry, (i, 0, rows - 1), (j, 0, columns - 1)))

    product = embed(sp.Sum(N[i, l] * M[l, j], (l, 0, n - 1)), k, m)
    blocks = sp.Piecewise(
        (M[i, j], (i < n) & (j < m)), (N[i - n, j - m], (i >= n) & (j >= m)), (0, True)
    )
    side_by_side = nn.linear_map(M) @ nn.linear_map(N) >> nn.concatenate(R(n) @ R(k))
    x = sp.IndexedBase("x", shape=(m,))
    formula = Para(sc.array(sp.Sum(M[i, j] * x[j], (j, 0, m - 1)), (i, 0, n - 1)), inputs=[x])
    return [
        laws.equal(nn.linear_map(M), formula, "definition"),
        laws.equal(product, nn.linear_map(M) >> nn.linear_map(N), "composition"),
        laws.equal(embed(sp.KroneckerDelta(i, j), n, n), Para.id(R(n)), "identity"),
        laws.equal(nn.concatenate(R(m) @ R(n)) >> embed(blocks, n + k, m + n), side_by_side, "sum"),
    ]


@sc.claim("bimonoid-para", source="Thesis, Section 5.1 and Figure 1")
def bimonoid():
    """Add, zero, copy and discard obey the twelve equations of a bicommutative bimonoid."""
    return laws.bimonoid(*generators)


@sc.claim("bimonoid-learn-any", source="Thesis, Section 5.1 with Theorem 1")
def bimonoid_for_any_loss():
    """Their learners obey the same twelve equations in Learn, for any admissible error."""
    return laws.bimonoid(*images(sc.Loss.opaque("e")))


@sc.claim("bimonoid-learn-quadratic", source="Thesis, Section 5.1 with Theorem 1")
def bimonoid_for_quadratic_loss():
    """Their learners obey the same twelve equations in Learn, for the quadratic error."""
    return laws.bimonoid(*images(losses.quadratic))


@sc.claim("bimonoid-learn-xy", source="Thesis, Section 5.1 with Theorem 1")
def bimonoid_for_dot_loss():
    """Their learners obey the same twelve equations in Learn, for the error x y."""
    return laws.bimonoid(*images(losses.dot))


@sc.claim("bimonoid-not-special", expect="refuted", source="A variant that neither source asserts")
def special():
    """Copying and then adding is the identity."""
    return nn.copy() >> nn.add(), Para.id(R)
