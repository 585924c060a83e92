"""Tests run side by side, and BLAS's own threads stall when they compete for a core."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
