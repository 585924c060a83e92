"""Gradient descent as a functor, with its losses and optimisers."""
