"""The problem of fitting a linear model."""

from dataclasses import dataclass, field
from typing import Literal

from widemargin.arrays import Array
from widemargin.matrix.design import DesignMatrix
from widemargin.watch import Watch

type Loss = Literal[
    "hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive", "crammer_singer"
]
type Penalty = Literal["l1", "l2"]


@dataclass(frozen=True, eq=False)
class LinearStart:
    """A guess at a solution. It affects only the time taken."""

    coefficients: Array
    """w, with a line for each output. The last column belongs to the matrix's constant."""
    multipliers: Array | None
    """A line for each output and a column for each row. For L2, w = multipliers @ X."""


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """Minimise penalty(w) + C Σ weights_i loss(targets_i, w · x_i) over the rows x_i of `matrix`.

    The penalty is ½ Σ w² or Σ |w|. With z = w · x, the hinge loss is max(0, 1 − z) for a row whose
    target is `positive`, and max(0, 1 + z) for any other. The ε-insensitive loss is
    max(0, |target − z| − ε). Either may be squared. Crammer and Singer (2001) give w a line for
    each class, and charge a row of class y the most that 1 + z_k − z_y or 0 reaches over k ≠ y.
    """

    matrix: DesignMatrix
    targets: Array
    weights: Array
    """Weight 0 removes a row."""
    C: float
    loss: Loss
    penalty: Penalty = "l2"
    epsilon: float = 0.0
    positive: int = 1
    positive_weight: float = 1.0
    """A further weight on the rows of the `positive` class."""
    outputs: int = 1
    start: LinearStart | None = None
    watch: Watch = field(default_factory=Watch)
