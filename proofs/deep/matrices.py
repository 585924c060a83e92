"""Low-rank adapters, and the gradients of linear algebra."""

import numpy as np
import sympy as sp
from _notation import backward
from numpy.linalg import inv, slogdet, solve

import symcat as sc

m, n, k, r = sc.sizes("m n k r")
X, W, Y = sc.tensor("X", m, n), sc.tensor("W", n, k), sc.tensor("Y", m, k)
A, x = sc.tensor("A", n, n), sc.tensor("x", n)
down, up, alpha = sc.tensor("down", n, r), sc.tensor("up", r, k), sp.Symbol("alpha")

LORA = "Hu et al., LoRA: Low-Rank Adaptation of Large Language Models, 2021"
COOKBOOK = "Petersen and Pedersen, The Matrix Cookbook, 2012"
GILES = "Giles, Collected Matrix Derivative Results for Forward and Reverse Mode AD, 2008"


@sc.claim("adapter-merge", source=LORA)
def merge():
    """An adapter of any rank merges into the weights, and trains by their gradient, projected."""
    d = sc.tensor("d", m, k)
    beside, dW = X @ W + alpha / r * ((X @ down) @ up), X.T @ d
    return [
        sc.Law(beside, X @ (W + alpha / r * (down @ up)), "value"),
        *backward((d * beside).sum(), [down, up], [alpha / r * dW @ up.T, alpha / r * down.T @ dW]),
    ]


@sc.claim("adapter-concatenate")
def concatenate():
    """The sum of two adapters is one adapter, whose factors are theirs side by side."""
    down2, up2 = sc.tensor("down2", n, m), sc.tensor("up2", m, k)
    return down @ up + down2 @ up2, np.hstack([down, down2]) @ np.vstack([up, up2])


@sc.claim("adapter-average-factors", expect="refuted")
def average_factors():
    """The average of two adapters is the adapter of their averaged factors."""
    down2, up2 = sc.tensor("down2", n, r), sc.tensor("up2", r, k)
    return (down @ up + down2 @ up2) / 2, ((down + down2) / 2) @ ((up + up2) / 2)


@sc.claim("least-squares-gradient", source=COOKBOOK)
def least_squares():
    """The gradient of |X W − Y|² is 2 (Xᵀ X W − Xᵀ Y) in W, and 2 (X W − Y) Wᵀ in X."""
    by_hand = [2 * (X.T @ X @ W - X.T @ Y), 2 * (X @ W - Y) @ W.T]
    return backward(((X @ W - Y) ** 2).sum(), [W, X], by_hand)


@sc.claim("least-squares-solution")
def normal_equations():
    """At W = (Xᵀ X + α I)⁻¹ Xᵀ Y, the gradient of ridge regression is 0: Xᵀ (Y − X W) = α W."""
    best = solve(X.T @ X + alpha * sc.eye(n), X.T @ Y)
    return X.T @ (Y - X @ best), alpha * best


@sc.claim("quadratic-form-symmetric", source=COOKBOOK)
def symmetric():
    """For a symmetric A, the gradient of xᵀ A x is 2 A x."""
    return backward(x @ A @ x, [x], [2 * A @ x], assuming=[A == A.T])


@sc.claim("quadratic-form-any", expect="refuted")
def not_symmetric():
    """The gradient of xᵀ A x is 2 A x for any A."""
    return backward(x @ A @ x, [x], [2 * A @ x])


@sc.claim("log-det-gradient", source=COOKBOOK)
def log_det():
    """The gradient of log |det A| is the inverse of Aᵀ."""
    return backward(slogdet(A)[1], [A], [inv(A.T)])


@sc.claim("inverse-backward", source=GILES)
def inverse():
    """The backward pass of C = A⁻¹ is dA = −Cᵀ d Cᵀ, so that Aᵀ dA Aᵀ = −d."""
    d = sc.tensor("d", n, n)
    loss = (d * inv(A)).sum()
    return [
        *backward(loss, [A], [-inv(A).T @ d @ inv(A).T]),
        sc.Law(A.T @ sc.grad(loss, A) @ A.T, -d, "implicitly", strict=True),
    ]


@sc.claim("solve-backward", source=GILES)
def solve_backward():
    """The backward pass of C = solve(A, W) is one more solve: dW = solve(Aᵀ, d), dA = −dW Cᵀ."""
    d, C = sc.tensor("d", n, k), solve(A, W)
    dW = solve(A.T, d)
    return backward((d * C).sum(), [W, A], [dW, -dW @ C.T])


@sc.claim("solve-backward-untransposed", expect="refuted")
def untransposed():
    """That solve may use A itself: dW = solve(A, d)."""
    d = sc.tensor("d", n, k)
    return backward((d * solve(A, W)).sum(), [W], [solve(A, d)])
