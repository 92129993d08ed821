"""Choose the kind of matrix that suits a kernel and the place where it is to run."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.jit.threads import Team, default_threads
from widemargin.kernels import (
    RBF,
    Laplacian,
    Linear,
    Precomputed,
    Product,
    Scaled,
    Sum,
    gamma_of,
    leaves,
)
from widemargin.matrix.centring import NO_ORIGIN, shifted
from widemargin.matrix.cluster import ClusterMatrix
from widemargin.matrix.composed import Composed
from widemargin.matrix.custom import CustomMatrix
from widemargin.matrix.device import Cuda, DeviceMatrix
from widemargin.matrix.formulas import FUSED
from widemargin.matrix.fused import FusedMatrix
from widemargin.matrix.linear import LinearMatrix
from widemargin.matrix.operand import Operand
from widemargin.matrix.protocol import KernelMatrix
from widemargin.matrix.stored import PrecomputedMatrix
from widemargin.scheduler import connect

_LARGEST_DENSE_COPY = 2**27  # numbers
_FARTHEST_SPARSE = 1e6  # gamma times a norm


@dataclass(frozen=True)
class Placement:
    """Where kernel values are computed."""

    n_threads: int | None = None
    device: str = "cpu"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        threads = self.n_threads
        if threads is not None and not (isinstance(threads, Integral) and int(threads) > 0):
            raise ValueError(f"n_threads must be a positive whole number or None, not {threads!r}.")
        if self.device not in ("cpu", "cuda"):
            raise ValueError(
                f"Unknown device {self.device!r}. The known ones are 'cpu' and 'cuda'."
            )

    @property
    def is_local(self) -> bool:
        return self.device == "cpu" and self.scheduler is None

    def team(self) -> Team:
        """Give the threads for one fit or search. Asking for the limit again would slow it."""
        return Team(self.n_threads or default_threads())

    def check(self) -> None:
        """Raise the error that using this place would."""
        if self.scheduler is not None:
            connect(self.scheduler)
        if self.device == "cuda":
            Cuda()


def bind(
    kernel: Any,
    data: Data,
    placement: Placement,
    team: Team,
    budget: float = 0,
    origin: Array = NO_ORIGIN,
) -> KernelMatrix:
    """Give the kernel matrix of `data` with itself, refusing values that are not finite.

    `budget` is the memory, in bytes, in which a cluster may keep values. Without one, the matrix
    serves only through `against`, and `data` is not spread. The linear kernel is that of the rows
    less their `origin`. Its products cost less than sending them would, so it stays on the CPU.
    """
    if isinstance(kernel, Linear):
        placement.check()
        return _linear(data, origin, team)
    if placement.scheduler is not None and not isinstance(kernel, Precomputed):
        local = partial(_locally, kernel, device=placement.device)
        return ClusterMatrix(connect(placement.scheduler), local, data, team, budget)
    return _locally(kernel, data, team, placement.device)


def _locally(kernel: Any, data: Data, team: Team, device: str) -> KernelMatrix:
    fused = all(type(leaf) in FUSED for leaf in leaves(kernel))
    if device == "cuda":
        if not fused:
            raise ValueError(f"device='cuda' computes only built-in kernels, not {kernel}.")
        return DeviceMatrix(kernel, data, Cuda())
    if isinstance(kernel, Precomputed):
        return PrecomputedMatrix.given(data)
    return _on_cpu(kernel, data, team) if fused else CustomMatrix(kernel, data)


def _on_cpu(kernel: Any, data: Data, team: Team) -> KernelMatrix:
    if isinstance(kernel, Sum | Product):
        parts = [_on_cpu(part, data, team) for part in (kernel.left, kernel.right)]
        return Composed(parts, 1.0, isinstance(kernel, Product))
    if isinstance(kernel, Scaled):
        return Composed([_on_cpu(kernel.kernel, data, team)], kernel.factor, False)
    if isinstance(kernel, Linear):
        return _linear(data, NO_ORIGIN, team)
    operand, width = Operand.suiting(kernel, data, team), data.shape[1]
    # Sparse rows give distances through norms, which cancel even in float64 far from the centre.
    if (
        isinstance(kernel, RBF | Laplacian)
        and not operand.layout.dense
        and gamma_of(kernel, width) * operand.arranged(np.float64).largest > _FARTHEST_SPARSE
        and data.shape[0] * width <= _LARGEST_DENSE_COPY
    ):
        operand = Operand(data, replace(operand.layout, dense=True, cost=width), team)
    return FusedMatrix(kernel, operand, operand, np.float32)


def _linear(data: Data, origin: Array, team: Team) -> KernelMatrix:
    operand = Operand.suiting(kernel := Linear(), centred := shifted(data, origin), team)
    return LinearMatrix(centred, data, origin, FusedMatrix(kernel, operand, operand, np.float32))
