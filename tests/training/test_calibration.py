import numpy as np
import pytest
from oracle import blobs
from scipy.special import expit, softmax

from widemargin import SVC
from widemargin.multiclass import class_pairs, couple
from widemargin.training.calibration import fit_sigmoid


def test_the_sigmoid_that_made_the_labels_is_recovered():
    random = np.random.default_rng(0)
    values = random.normal(size=50_000)
    signs = np.where(random.random(len(values)) < expit(2 * values - 0.5), 1, -1)
    assert fit_sigmoid(values, signs, np.ones(len(values))) == pytest.approx((-2, 0.5), abs=0.05)


def test_a_weight_repeats_its_row():
    values, signs = np.array([-2.0, -1, 0.5, -0.2, 1, 3]), np.array([-1, -1, -1, 1, 1, 1])
    weights = np.array([1, 3, 2, 1, 4, 1])
    repeated = fit_sigmoid(values.repeat(weights), signs.repeat(weights), np.ones(12))
    assert fit_sigmoid(values, signs, weights) == pytest.approx(repeated, abs=1e-6)


def test_consistent_pairs_couple_to_their_source():
    p = np.random.default_rng(1).dirichlet(np.ones(5), 20)
    pairs = np.array([p[:, i] / (p[:, i] + p[:, j]) for i, j in class_pairs(5)])
    assert couple(pairs, 5) == pytest.approx(p)


@pytest.mark.parametrize("width", [2, 120])
def test_probabilities_are_near_the_true_ones(width):
    X, y = blobs(2, [400, 400, 400], 1.5, d=width)
    X[:, 2:] *= 0.01
    angles = 2 * np.pi * np.arange(3) / 3
    truth = softmax(1.5 * X[:, :2] @ [np.cos(angles), np.sin(angles)], axis=1)
    model = SVC(gamma=0.05, probability=True, random_state=0).fit(X, y)
    assert abs(model.predict_proba(X) - truth).mean() < 0.03


def test_noise_that_the_model_memorises_gets_no_confidence():
    X, y = blobs(3, [200, 200], 0, d=20)
    model = SVC(C=100, gamma=0.2, probability=True, random_state=0).fit(X, y)
    assert abs(model.predict_proba(blobs(4, [200], 0, d=20)[0]) - 0.5).max() < 0.2
