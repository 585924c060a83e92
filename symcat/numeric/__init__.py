"""Running programs: lowering, the back ends, training and checkpoints."""
