"""The scaling that an exported model carries with it."""

from dataclasses import dataclass, field, replace

import numpy as np

from widemargin.arrays import Array
from widemargin.model import Model


@dataclass(frozen=True, eq=False)
class Scaling:
    """The model sees (x − offsets) / scales, and then a 0 or 1 for each column in `flagged`."""

    offsets: Array
    scales: Array
    fills: Array | None = None
    """What stands in for NaN, before the scaling. LIBSVM's data files hold no NaN."""
    flagged: Array = field(default_factory=lambda: np.empty(0, np.intp))
    """The columns for which the model is also told whether the value was NaN."""


def with_target_scaling(model: Model, offset: float, scale: float) -> Model:
    """Give the regression that predicts `offset + scale * model.predict(x)`."""
    return replace(
        model,
        coefficients=model.coefficients * scale,
        intercepts=model.intercepts * scale + offset,
        laplace_scale=model.laplace_scale and model.laplace_scale * scale,
    )
