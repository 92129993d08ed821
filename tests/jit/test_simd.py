"""The vector code at other widths. Each case compiles afresh in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

SCRIPT = """
import numpy as np
from oracle import blobs, gram, true_gap
from widemargin import SVC
from widemargin.jit.simd import REGISTER_BYTES

for width, density in [(5, 1), (60, 0.1), (61, 1)]:
    X, y = blobs(0, [170, 150], 1, d=width)
    X *= np.random.default_rng(0).random(X.shape) < density
    X = X.round(1)  # The widest then lies on a grid.
    model = SVC(C=30, gamma=1.5 / width).fit(X, y)
    assert true_gap(model, X, y) <= 1e-3
    values = gram(X, model.support_vectors_, gamma=model.gamma) @ model.dual_coef_[0]
    assert abs(model.decision_function(X) - model.intercept_ - values).max() < 1e-10
print(REGISTER_BYTES)
"""


@pytest.mark.parametrize(
    ("cpu", "features", "width"), [("generic", "", 16), ("haswell", "+avx,+avx2,+fma", 32)]
)
def test_other_processors_reach_the_optimum(cpu, features, width):
    if features and not (
        platform.machine() in ("x86_64", "AMD64") and binding.get_host_cpu_features()["avx2"]
    ):
        pytest.skip("this processor has no AVX2")
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    settings = {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": features,
        "PYTHONPATH": os.pathsep.join(paths),
    }
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | settings, capture_output=True, text=True
    )
    assert ran.stdout == f"{width}\n", ran.stderr
