"""SymPy expressions in and out: reading, writing and binding symbols."""
