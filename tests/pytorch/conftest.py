import importlib.util

import pytest

# These hold no tests, and a search for doctests would import PyTorch through them.
collect_ignore = ["backward_formulas.py", "functions.py"]


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Tests run side by side, and PyTorch's own threads stall when they compete for a core."""
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch").set_num_threads(1)
