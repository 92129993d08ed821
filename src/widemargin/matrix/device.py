"""A kernel matrix on an array library's device: CuPy on a GPU, or NumPy and BLAS in the tests.

Values and products are computed in float64. Only the blocks that go to the host's SMO are rounded
to float32.
"""

import copy
import math
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, is_sparse, overflow_error, require_finite
from widemargin.extras import require
from widemargin.kernels import (
    MOST_CANCELLATION,
    RBF,
    Kernel,
    Laplacian,
    Linear,
    Pair,
    Product,
    Scaled,
    Sigmoid,
    gamma_of,
)
from widemargin.matrix.protocol import KernelMatrix, Weights, spans
from widemargin.matrix.rounding import ROUNDOFF, U64
from widemargin.pairwise import squared_norms

_DENSE_TILES = 2


class Device:
    """The host's own memory."""

    xp: Any = np
    tile: float = 2**21
    """How many numbers may be in one temporary array."""

    def send(self, data: Data) -> Data:
        return data

    def fetch(self, array: Any) -> Array:
        return array


class Cuda(Device):
    def __init__(self) -> None:
        self.xp = require("cupy", "gpu", "device='cuda'")
        try:
            free, _ = self.xp.cuda.runtime.memGetInfo()
        except RuntimeError as error:
            raise RuntimeError(
                f"device='cuda' found no usable GPU ({error}). Install NVIDIA's driver and the "
                "CuPy build for your CUDA version, or use device='cpu'."
            ) from None
        self.tile = min(
            max((free + self.xp.get_default_memory_pool().free_bytes()) / 128, 2**20), 2**27
        )

    def send(self, data: Data) -> Data:
        if is_sparse(data):
            return require("cupyx.scipy.sparse", "gpu", "device='cuda'").csr_matrix(data)
        return self.xp.asarray(data)

    def fetch(self, array: Any) -> Array:
        return array.get()


class DeviceMatrix(KernelMatrix):
    dtype: Any = np.float32
    cost = 6.0
    batch = 4096
    chunked = False

    def __init__(self, kernel: Kernel, data: Data, device: Device) -> None:
        self.kernel, self.device = kernel, device
        self._down = self._across = self._sent(data)
        self._measure()

    def _measure(self) -> None:
        down, across = self._down, self._across
        longest = max(float(squared_norms(rows).max()) for rows in (down, across))
        spread = longest  # RBF measures dense rows from one of `across`.
        if not (is_sparse(down) or is_sparse(across)):
            spread = 4 * float(squared_norms(across - across[0]).max())
        self.magnitude, self.error = _limits(self.kernel, across.shape[1], longest, spread)
        if not self.magnitude < 1e290:
            raise overflow_error()
        self.error += ROUNDOFF[np.float32] * self.magnitude * (self.dtype == np.float32)

    @cached_property
    def exact(self) -> KernelMatrix:
        return self if self.dtype == np.float64 else self._copy(np.float64, self._down)

    def against(self, data: Data) -> KernelMatrix:
        return self._copy(self.dtype, self._sent(data))

    def _copy(self, dtype: Any, down: Data) -> KernelMatrix:
        other = copy.copy(self)
        for name in ("exact", "bound"):
            vars(other).pop(name, None)
        other.dtype, other._down = dtype, down
        other._measure()
        return other

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        across = self._across[self.device.send(cols)]
        for part in spans(len(rows), self._height(len(cols))):
            values = self._checked(self.kernel(self._down[self.device.send(rows[part])], across))
            out[part, corner : corner + len(cols)] = self.device.fetch(values.astype(self.dtype))

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        send, result = self.device.send, self.device.xp.zeros((len(rows), *weights.shape[1:]))
        down = send(rows)
        for side in spans(len(cols), self._height(max(weights.shape[1:], default=1))):
            across, factors = self._across[send(cols[side])], weights[side]
            factors = send(factors.toarray() if is_sparse(factors) else factors)
            for part in spans(len(rows), self._height(len(factors))):
                result[part] += self.kernel(self._down[down[part]], across) @ factors
                self._checked(result[part])  # This waits, so Ctrl-C finds no long queue of tiles.
        values, bound = self.device.fetch(result), self.exact.bound
        size = bound.sizes(cols, weights).sum()
        return values, bound.errors(rows, len(cols) + 2, np.zeros(len(rows)), size, values)

    def _height(self, width: int) -> float:
        """Count the rows whose data, and `width` values each, fit in a tile."""
        count, length = self._down.shape
        if is_sparse(self._down) and is_sparse(self._across):
            length = max(self._down.nnz / count, self._across.nnz / self._across.shape[0])
        return self.device.tile / max(width, length)

    def _sent(self, data: Data) -> Data:
        sent = self.device.send(data)
        if is_sparse(sent) and data.shape[0] * data.shape[1] <= _DENSE_TILES * self.device.tile:
            sent = sent.toarray()  # A dense product is by far the faster.
        sent = sent.astype(np.float64) if sent.dtype != np.float64 else sent
        if not np.isfinite(sent.data if is_sparse(sent) else sent).all():
            require_finite(data)
        return sent

    def _checked(self, values: Any) -> Any:
        if not np.isfinite(values).all():
            raise overflow_error()
        return values


def _limits(kernel: Any, width: int, longest: float, spread: float) -> tuple[float, float]:
    """Bound the size and the error of what a kernel's `evaluate` gives in float64.

    `longest` is the largest squared norm. A sum of `width` terms rounds each at most that often, in
    any order, and the library's exp and tanh are taken to be within 8 roundings.
    """
    if isinstance(kernel, Scaled):
        size, error = _limits(kernel.kernel, width, longest, spread)
        return kernel.factor * size, kernel.factor * (error + U64 * size)
    if isinstance(kernel, Pair):
        (a, da), (b, db) = (_limits(k, width, longest, spread) for k in (kernel.left, kernel.right))
        if isinstance(kernel, Product):
            return a * b, da * (b + db) + db * a + U64 * a * b
        return a + b, da + db + U64 * (a + b)
    if isinstance(kernel, Linear):
        return longest, width * U64 * longest
    if isinstance(kernel, Laplacian):  # The exponent D has a relative error, and D · exp(−D) < 1.
        return 1.0, (width + 12) * U64
    if isinstance(kernel, RBF):
        # The exponent's error is in proportion to γ‖a‖² + γ‖b‖², which is at most 3γ‖b‖² + 2D.
        reach = min(gamma_of(kernel, width) * spread, MOST_CANCELLATION[8])
        return 1.0, ((2 * width + 12) * (3 * reach + 1) + 8) * U64
    base = gamma_of(kernel, width) * longest + abs(kernel.coef0)
    if isinstance(kernel, Sigmoid):
        return 1.0, ((width + 2) * base + 8) * U64
    size = base**kernel.degree if kernel.degree * math.log10(max(base, 1)) < 290 else math.inf
    return size, (kernel.degree * (width + 3) + 8) * U64 * size
