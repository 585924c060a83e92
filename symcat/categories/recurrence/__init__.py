"""Recurrence: a cell unrolled, or scanned along a time axis."""
