import numpy as np
import pytest

from widemargin.multiclass import CERTAINTY, couple


@pytest.mark.parametrize("classes", [3, 7, 60])
@pytest.mark.parametrize("spread", [0.1, 3, 100], ids=["doubtful", "mixed", "certain"])
def test_coupling_reaches_the_optimum_when_pairs_disagree(classes, spread):
    i, j = np.triu_indices(classes, 1)
    logits = spread * np.random.default_rng(0).normal(size=(len(i), 20))
    first = np.clip(0.5 + 0.5 * np.tanh(logits), CERTAINTY, 1 - CERTAINTY)
    for pairs, found in zip(first.T, couple(first, classes), strict=True):
        identity = np.eye(classes)
        residuals = (1 - pairs)[:, None] * identity[i] - pairs[:, None] * identity[j]
        best = np.linalg.solve(residuals.T @ residuals + 1, np.ones(classes))
        assert found == pytest.approx(best / best.sum(), abs=1e-12)
