import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def test_the_gpu_extra_brings_the_cuda_toolkit():
    """CuPy compiles its kernels when they are first used, and a driver alone cannot."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    needs = map(Requirement, project["project"]["optional-dependencies"]["gpu"])
    assert any(need.name.startswith("cupy") and "ctk" in need.extras for need in needs)
