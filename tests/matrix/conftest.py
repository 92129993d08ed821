import pytest

from widemargin.matrix import binding
from widemargin.matrix.device import Cuda, Device


@pytest.fixture(params=["numpy", "cuda"])
def device(request, monkeypatch):
    """A device, which `device="cuda"` then means. NumPy runs the same code as the GPU does."""
    if request.param == "numpy":
        monkeypatch.setattr(binding, "Cuda", Device)
        return Device()
    try:
        return Cuda()
    except (ImportError, RuntimeError):
        pytest.skip("needs CuPy and a GPU")
