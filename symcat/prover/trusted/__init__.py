"""The code that a verdict relies on. It imports no search, and no search can add to it."""
