"""A kernel matrix on an array library's device: CuPy on a GPU, or NumPy and BLAS in the tests.

Values are computed in float64, so products are exact and need no second pass. Only the blocks
that go to the host's SMO are rounded to float32.
"""

import copy
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import ROUNDING, Array, Data, is_sparse, overflow_error, require_finite
from widemargin.extras import require
from widemargin.kernels import Kernel
from widemargin.matrix.protocol import KernelMatrix, Weights, spans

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
        # The longest row gives the largest entry of every built-in kernel, or one near it.
        longest = abs(self._across) @ device.xp.ones(data.shape[1])
        row = self._across[int(longest.argmax()) :][:1]
        self.magnitude = max(abs(float(self._checked(kernel(row, row))[0, 0])), 1.0)
        self.rounding = ROUNDING[np.float32] * self.magnitude

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        twin = copy.copy(self)
        twin.dtype, twin.rounding = np.float64, 10 * ROUNDING[np.float64] * self.magnitude
        return twin

    def against(self, data: Data) -> KernelMatrix:
        other = copy.copy(self)
        other.__dict__.pop("exact", None)
        other._down = self._sent(data)
        return other

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        across = self._across[self.device.send(cols)]
        for part in spans(len(rows), self._height(len(cols))):
            values = self._checked(self.kernel(self._down[self.device.send(rows[part])], across))
            out[part, corner : corner + len(cols)] = self.device.fetch(values.astype(self.dtype))

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        send, result = self.device.send, self.device.xp.zeros((len(rows), *weights.shape[1:]))
        down = send(rows)
        for side in spans(len(cols), self._height(max(weights.shape[1:], default=1))):
            across, factors = self._across[send(cols[side])], weights[side]
            factors = send(factors.toarray() if is_sparse(factors) else factors)
            for part in spans(len(rows), self._height(len(factors))):
                result[part] += self.kernel(self._down[down[part]], across) @ factors
                self._checked(result[part])  # This waits, so Ctrl-C finds no long queue of tiles.
        return self.device.fetch(result)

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
