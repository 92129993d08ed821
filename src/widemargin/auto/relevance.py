"""How much a regression's target depends on each numeric column.

Standardising gives every column the same say in the RBF kernel's distances. Stretching those along
which the target changes fast, and shrinking the rest, gives each its own length scale.
"""

import numpy as np
import scipy.linalg

from widemargin.arrays import Array, Data, densified
from widemargin.kernels import RBF

_PILOT_ROWS, _RIDGE = 800, 0.1
_FAINTEST = 1e-3  # of the steepest slope


def weights(rows: Data, targets: Array, count: int, power: float) -> Array:
    """Weigh the first `count` columns by their slopes in a quick kernel ridge fit, to this power.

    The mean square of the weights is 1, so that the same values of gamma suit the result.
    """
    sample = np.linspace(0, len(targets) - 1, min(len(targets), _PILOT_ROWS)).astype(int)
    rows, targets = densified(rows[sample]), targets[sample]
    gram = RBF(0.5 / (rows.var(axis=0).sum() or 1.0))(rows, rows)
    ridged = gram + _RIDGE * np.eye(len(rows))
    terms = gram * scipy.linalg.solve(ridged, targets - targets.mean(), assume_a="pos")
    # The gradient of Σⱼ aⱼ K(x, xⱼ) is 2 gamma Σⱼ aⱼ K(x, xⱼ) (xⱼ − x).
    numbers = rows[:, :count]
    gradients = terms @ numbers - terms.sum(axis=1, keepdims=True) * numbers
    slopes = np.linalg.norm(gradients, axis=0)
    result = np.maximum(slopes / (slopes.max() or 1.0), _FAINTEST) ** power
    return result / np.sqrt(np.mean(result**2))
