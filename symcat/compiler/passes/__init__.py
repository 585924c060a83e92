"""Rewrites from programs to equal programs, which `lowering` applies in order."""
