def trained(loop, params, data, order, rest=()):
    """What a training loop reaches in one call."""
    descent = loop.start(params, data, rest)
    descent.advance(data, order)
    return descent.reached()
