import numpy as np
import pytest
from oracle import blobs
from sklearn.pipeline import make_pipeline

from widemargin import SVC, Tuned, plot

X, Y = blobs(0, [30, 30], 1.0)


@pytest.fixture(scope="module")
def tuned():
    space = {"svc__C": [0.001, 1, 10], "svc__kernel": ["rbf", "linear", "$_$"]}
    return Tuned(make_pipeline(SVC()), space).fit(X, Y)


def test_trials_failures_and_the_best_so_far(ax, tuned):
    assert plot.search(tuned, ax=ax) is ax
    worked, failed, chosen = (part.get_offsets() for part in ax.collections)
    scores = np.array([trial.score for trial in tuned.trials_])
    assert worked[:, 1].tolist() == scores[~np.isnan(scores)].tolist()
    assert (failed[:, 0] - 1).tolist() == np.flatnonzero(np.isnan(scores)).tolist()
    assert len(failed) == 3
    assert chosen[:, 1].tolist() == [tuned.best_score_]
    assert ax.lines[0].get_ydata()[-1] == np.nanmax(scores)


def test_a_map_of_two_parameters(ax, tuned):
    plot.search(tuned, parameters=["C", "kernel"], ax=ax)
    kernels = [text.get_text() for text in ax.get_yticklabels()]
    ((C, kernel),) = ax.collections[-1].get_offsets()
    assert {"svc__C": C, "svc__kernel": kernels[int(kernel)]} == tuned.best_params_
    assert ax.get_xscale() == "log"


def test_what_cannot_be_drawn_says_why(tuned):
    with pytest.raises(ValueError, match="no trials"):
        plot.search(SVC())
    with pytest.raises(ValueError, match="svc__C, svc__kernel"):
        plot.search(tuned, parameters="gamma")
