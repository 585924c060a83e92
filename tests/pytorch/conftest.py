import importlib.util
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Tests run side by side."""
    if importlib.util.find_spec("torch"):
        import torch

        torch.set_num_threads(1)
