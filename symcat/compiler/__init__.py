"""From programs to code: lowering, its passes and the back ends."""
