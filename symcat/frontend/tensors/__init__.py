"""Tensors: NumPy's notation, as a front end to the same programs."""
