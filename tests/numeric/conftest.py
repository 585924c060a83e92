import pytest


@pytest.fixture(params=["numpy", "llvm"])
def backend(request):
    return request.param
