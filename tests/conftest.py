import os
import signal
from collections import Counter

import pytest

# Tests run side by side, and BLAS's own threads stall when they compete for a core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if sampled := item.get_closest_marker("sampled"):
            if seen[item.function] % sampled.args[0]:
                item.add_marker("thorough")
            seen[item.function] += 1


@pytest.fixture(autouse=True)
def _interruptible():
    """A process started in the background ignores Ctrl-C, which some tests send."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(params=["numpy", "llvm"])
def backend(request):
    return request.param
