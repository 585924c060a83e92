"""Convolution with any stride and dilation, and pooling."""

import numpy as np
from _notation import backward
from numpy.lib.stride_tricks import sliding_window_view

import symcat as sc

# c channels go to o channels at m places, through k taps.
c, o, m, k, stride, dilation = sc.sizes("c o m k stride dilation")
W, d = sc.tensor("W", o, c, k), sc.tensor("d", o, m)

ARITHMETIC = "Dumoulin and Visin, A guide to convolution arithmetic for deep learning, 2016"


def signal(stride, dilation):
    return sc.tensor("x", c, stride * (m - 1) + dilation * (k - 1) + 1)


def taps(places, width, stride, dilation):
    return stride * sc.arange(places)[:, None] + dilation * sc.arange(width)


def convolve(x, kernel, places, stride, dilation):
    windows = x[:, taps(places, kernel.shape[2], stride, dilation)]
    return np.einsum("ock,cmk->om", kernel, windows)


def transposed(kernel, places, stride, dilation):
    """The convolution at stride 1 of d, spread out by the stride and padded with zeros."""
    margin = dilation * (k - 1)
    spread = sc.zeros((o, places + margin))
    spread[:, margin + stride * sc.arange(m)] = d
    return convolve(spread, kernel.transpose(1, 0, 2), places, 1, dilation)


@sc.claim("convolution-adjoint", source=ARITHMETIC)
def adjoint():
    """The input's gradient convolves the flipped kernel with d, spread out by the stride."""
    x = signal(stride, dilation)
    dx = transposed(W[:, :, ::-1], x.shape[1], stride, dilation)
    return backward((d * convolve(x, W, m, stride, dilation)).sum(), [x], [dx])


@sc.claim("convolution-adjoint-unflipped", expect="refuted")
def unflipped():
    """The kernel need not be flipped for that, at stride and dilation 1."""
    x = signal(1, 1)
    return backward((d * convolve(x, W, m, 1, 1)).sum(), [x], [transposed(W, x.shape[1], 1, 1)])


@sc.claim("convolution-scatter")
def scatter():
    """Adding each output's share back at its taps is the adjoint: ⟨conv x, d⟩ = ⟨x, scatter d⟩."""
    x = signal(stride, dilation)
    dx = np.zeros_like(x)
    np.add.at(dx, (slice(None), taps(m, k, stride, dilation)), np.einsum("om,ock->cmk", d, W))
    return (d * convolve(x, W, m, stride, dilation)).sum(), (x * dx).sum()


@sc.claim("convolution-kernel-gradient")
def kernel_gradient():
    """The kernel's gradient convolves the input with d, with stride and dilation exchanged."""
    x = signal(stride, dilation)
    dW = np.einsum("om,ckm->ock", d, x[:, taps(k, m, dilation, stride)])
    return backward((d * convolve(x, W, m, stride, dilation)).sum(), [W], [dW])


@sc.claim(
    "convolution-as-product",
    source="Chellapilla, Puri and Simard, High Performance Convolutional Neural Networks for "
    "Document Processing, 2006",
)
def as_product():
    """A convolution is one product of the flattened kernel with the flattened windows."""
    x = signal(stride, dilation)
    columns = x[:, taps(m, k, stride, dilation)].transpose(0, 2, 1).reshape(c * k, m)
    return convolve(x, W, m, stride, dilation), W.reshape(o, c * k) @ columns


@sc.claim("pooling-commutes-with-relu")
def pooling():
    """After a convolution of an image, ReLU and max pooling may come in either order.

    Checked for pools of any size, and for a 28 × 28 image with a 5 × 5 kernel and 2 × 2 pools.
    """

    def law(name, places, width, pool):
        side = places * pool + width - 1
        image, kernel = sc.tensor("image", side, side), sc.tensor("kernel", width, width)
        y = np.einsum("ijab,ab->ij", sliding_window_view(image, (width, width)), kernel)

        def pooled(z):
            return z.reshape(places, pool, places, pool).max(axis=(1, 3))

        return sc.Law(pooled(np.maximum(y, 0)), np.maximum(pooled(y), 0), name)

    return [law("any size", m, k, stride), law("28 × 28", 12, 5, 2)]
