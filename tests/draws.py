"""Fit random hard problems, and compare each with the oracle in extended precision.

The tests run a few hundred draws. For more: python tests/draws.py COUNT [FIRST_SEED]
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from oracle import dense, problems_of
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

KERNELS = ["rbf"] * 4 + ["linear"] * 2 + ["poly", "sigmoid", "laplacian", "sum", "product"]
KERNELS += ["precomputed", "function"]
REFUSALS = "nu is infeasible", "margin is 0", "overflows"
Long = np.longdouble


@dataclass
class Draw:
    model: object
    family: str
    kernel: object  # in extended precision
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    new: np.ndarray
    container: object

    def given(self, rows):
        """Put rows in the form that the model takes."""
        if self.family == "precomputed":
            return self.kernel(rows, self.X).astype(float)
        return self.container(rows)


def draw(seed):
    random = np.random.default_rng(seed)
    kind = [SVC, SVC, NuSVC, SVR, NuSVR, OneClassSVM][seed % 6]
    family, classes = KERNELS[random.integers(len(KERNELS))], 2
    if kind in (SVC, NuSVC):
        classes = random.choice([2, 3, 5, 12, 30, 100], p=[0.5, 0.2, 0.15, 0.1, 0.04, 0.01])
    count = max(int(random.choice([12, 60, 200, 450], p=[0.1, 0.3, 0.45, 0.15])), 4 * classes)
    X, y, new = _data(random, count, classes)
    if kind in (SVR, NuSVR):
        y = (y + 0.3 * random.normal(size=count)) * random.choice([1, 100]) + random.choice(
            [0, 1e6]
        )
    weights = None
    if random.random() < 0.3:
        weights = 10 ** random.uniform(-2, 2, count) * (np.arange(count) != count - 1)
    settings, kernel = _kernel(random, family, X)
    if kind in (SVC, SVR, NuSVR):
        settings["C"] = 10 ** random.choice(
            [random.uniform(-2, 3), random.uniform(3, 8)], p=[0.7, 0.3]
        )
    if kind in (NuSVC, NuSVR, OneClassSVM):
        settings["nu"] = random.uniform(0.02, 0.7)
    if kind in (SVC, NuSVC):
        settings["decision_function_shape"] = "ovo"
    settings["tol"] = random.choice([1e-3, 1e-5], p=[0.8, 0.2])
    settings["cache_size"] = (
        0.01 if random.random() < 0.3 else None
    )  # which forces nested active sets
    if (family == "linear" or count <= 60) and random.random() < 0.7:
        settings["time_limit"] = 0.5  # With max_iter, the solver would never leave plain SMO.
    else:
        settings["max_iter"] = 100_000 // classes
    if family != "linear" and seed % 7 < 5:  # "auto" solves some small problems in float64.
        settings["solver"] = "smo"
    container = sp.csr_array if random.random() < 0.25 else np.asarray
    return Draw(kind(**settings), family, kernel, X, y, weights, new, container)


def _data(random, count, classes):
    width, total = (
        random.choice([1, 2, 4, 9, 25, 70], p=[0.1, 0.25, 0.25, 0.2, 0.1, 0.1]),
        count + 400,
    )
    y = np.arange(total) % classes
    X = random.normal(size=(classes, width))[y] * random.choice([0.3, 1, 3])
    X += random.normal(size=X.shape)
    if random.random() < 0.2:  # whole numbers
        X = np.rint(X * random.choice([1, 20]))
    if random.random() < 0.25:
        X *= random.random(X.shape) < 0.2
    if random.random() < 0.25:  # repeated rows, or nearly
        X = X[random.integers(random.choice([3, 20, count]), size=total)]
        X += random.choice([0, 1e-12, 1e-6]) * random.normal(size=X.shape)
    if random.random() < 0.25:  # unscaled columns
        X *= 10 ** random.uniform(-3, 4, width)
    if random.random() < 0.2:  # offsets
        X += 10 ** random.uniform(0, 9, width) * (random.random(width) < 0.5)
    if random.random() < 0.2:  # outliers
        X[random.integers(total, size=4)] *= 10 ** random.uniform(1, 4)
    if random.random() < 0.1:
        X = X.astype(np.float32)
    return X[:count], y[:count], X[count // 2 :]


def _kernel(random, family, X):
    """Give the estimator's settings, and the same kernel in extended precision."""
    centred = X.astype(float) - np.median(X, axis=0)
    factor, degree, coef0 = (
        10 ** random.uniform(-3, 1),
        random.integers(2, 5),
        random.choice([0, 1]),
    )
    near, manhattan, dots = (
        float(factor / (np.median(sizes.sum(axis=1)) or 1))
        for sizes in (centred**2, abs(centred), X.astype(float) ** 2)
    )

    def distances(A, B, power):
        return sum(abs(a[:, None] - b) ** power for a, b in zip(A.T, B.T, strict=True))

    def rbf(A, B):
        return np.exp(-near * distances(A, B, 2))

    def poly(A, B):
        return (dots * (A @ B.T) + coef0) ** degree

    def laplacian(A, B):
        return np.exp(-manhattan * distances(A, B, 1))

    def in_float64(A, B):
        return rbf(dense(A).astype(float), dense(B).astype(float))

    named = f"poly(degree={degree}, gamma={dots}, coef0={coef0})"
    settings, formula = {
        "rbf": ({"gamma": near}, rbf),
        "laplacian": ({"gamma": manhattan}, laplacian),
        "linear": ({}, lambda A, B: A @ B.T),
        "poly": ({"gamma": dots, "degree": degree, "coef0": coef0}, poly),
        "sigmoid": (
            {"gamma": dots, "coef0": -coef0},
            lambda A, B: np.tanh(dots * (A @ B.T) - coef0),
        ),
        "sum": (
            {"kernel": f"3 * rbf(gamma={near}) + {dots} * linear"},
            lambda A, B: 3 * rbf(A, B) + dots * (A @ B.T),
        ),
        "product": (
            {"kernel": f"laplacian(gamma={manhattan}) * {named}"},
            lambda A, B: laplacian(A, B) * poly(A, B),
        ),
        "precomputed": ({}, in_float64),
        "function": ({"kernel": in_float64}, in_float64),
    }[family]
    return {"kernel": family} | settings, lambda A, B: formula(Long(A), Long(B)).astype(Long)


def outcome(seed):
    """Give "solved", "warned" or "refused". A miss raises an AssertionError."""
    case = draw(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            case.model.fit(case.given(case.X), case.y, sample_weight=case.weights)
        except ValueError as error:
            if any(reason in str(error) for reason in REFUSALS):
                return "refused"
            raise
        if not caught:
            _check_gap(case)
        _check_predictions(case, np.random.default_rng(seed), bool(caught))
    return "warned" if caught else "solved"


def _outputs(case, rows):
    """Give the model's own outputs, a line for each, positive for a pair's first class."""
    model, given = case.model, case.given(rows)
    if not hasattr(model, "decision_function"):
        return model.predict(given)[None]
    values = model.decision_function(given)
    return (
        values.T if values.ndim == 2 else values[None] * (-1 if hasattr(model, "classes_") else 1)
    )


def _centred(case, rows):
    """Move rows where that changes only the intercept, which spares the oracle's own digits."""
    if case.family != "linear" or isinstance(case.model, OneClassSVM):
        return rows
    return Long(rows) - np.median(case.X, axis=0)


def _check_gap(case):
    """The gap must hold for the coefficients themselves, and for the model's own outputs."""
    model, X = case.model, _centred(case, case.X)
    K, tol = case.kernel(X, X), model.tol
    if isinstance(model, OneClassSVM):
        tol *= min(model.nu * (len(X) if case.weights is None else case.weights.sum()), 1)
    machines = problems_of(model, case.X, case.y, case.weights, kernel=lambda *_: K)
    outputs = _outputs(case, case.X) - model.model_.intercepts[:, None].astype(Long)
    for (qp, alpha), line in zip(machines, outputs, strict=True):
        # A linear model's coefficients fix its weights only to within their own rounding.
        drift = abs(qp.signs @ Long(alpha)) + 1e-18 * alpha.sum()
        loose = 4 * drift * abs(qp.K).max() if X is not case.X else 0
        assert qp.gap(alpha) <= tol + loose, f"the gap is {qp.gap(alpha):.3g}"
        own = qp.gap(alpha, qp.signs * line[qp.rows] + qp.p)
        assert own <= tol + 4e-16 * abs(model.intercept_).max(), f"its own gap is {own:.3g}"


def _check_predictions(case, random, warned):
    model, new = case.model, case.new
    whole, order = model.predict(given := case.given(new)), random.permutation(len(new))
    assert np.isfinite(whole).all()
    for batch in (order, order[:150], order[:7], *order[:3, None]):
        assert (model.predict(given[batch]) == whole[batch]).all(), "a label depends on its batch"

    shift, centred = 0, case.family == "linear" and not isinstance(model, OneClassSVM)
    if centred:
        shift = Long(np.median(case.X, axis=0))
    if centred and warned:  # Its coefficients may not add up to 0, and then the origin matters.
        shift = Long(model.model_.origin) if len(model.model_.origin) else 0 * shift
    K = case.kernel(Long(new) - shift, Long(case.X[model.support_]) - shift)
    weights, intercepts = _weights(model), Long(model.model_.intercepts)
    values, sizes = (weights.T @ K.T).T, (abs(weights.T) @ abs(K.T)).T
    if centred:
        vectors = Long(case.X[model.support_]) - shift
        intercepts = intercepts + weights.T @ (vectors @ shift)
        sizes = sizes + abs(weights.T) @ (abs(vectors).max(initial=0) * abs(shift).sum() + 0 * K[0])
    values = (values + intercepts).astype(float)
    doubt = 1e-9 * (sizes + abs(weights).sum(axis=0) + abs(intercepts)).astype(float)
    if hasattr(model, "classes_"):
        expected, sure = _vote(values, doubt, len(model.classes_))
        assert (whole == model.classes_[expected])[sure].all(), "a label is not the oracle's"
    elif isinstance(model, OneClassSVM):
        assert ((whole > 0) == (values > 0).T)[(abs(values) > doubt).T].all(), "a side is wrong"
    else:
        assert (abs(whole - values.T) <= doubt.T).all(), "a prediction is not the oracle's"


def _weights(model):
    """Give support vectors by outputs, from the public attributes."""
    coefficients, classes = dense(model.dual_coef_), len(getattr(model, "classes_", ()))
    if classes <= 2:
        return sp.csc_array(Long(coefficients.T) * (-1 if classes else 1))
    owners, (vectors, lines) = (
        np.repeat(range(classes), model.n_support_),
        np.nonzero(coefficients.T),
    )
    pairs = {pair: k for k, pair in enumerate(combinations(range(classes), 2))}
    outputs = [pairs[min(c, o), max(c, o + 1)] for c, o in zip(owners[vectors], lines, strict=True)]
    entries = Long(coefficients[lines, vectors]), (vectors, np.array(outputs, int))
    return sp.csc_array(entries, (len(owners), len(pairs)))


def _vote(values, doubt, classes):
    """Give each row's winner, and whether it wins however the doubtful values fall."""
    first, second = (np.eye(classes)[side] for side in np.triu_indices(classes, 1))
    fewest = (values > doubt) @ first + (values < -doubt) @ second
    most = (values >= -doubt) @ first + (values <= doubt) @ second
    support, slack = values @ (first - second), doubt @ (first + second)

    def scores(votes, sums):
        return votes + sums / (3 * (abs(sums) + 1))

    lowest, highest = scores(fewest, support - slack), scores(most, support + slack)
    winners, rows = lowest.argmax(axis=1), np.arange(len(values))
    highest[rows, winners] = -1
    return winners, lowest[rows, winners] > highest.max(axis=1) + 1e-12


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    tally = Counter(missed=0)
    for seed in range(first, first + count):
        try:
            tally[outcome(seed)] += 1
        except Exception as miss:
            tally["missed"] += 1
            print(f"Seed {seed}, {draw(seed).model}: {miss!r}", flush=True)
    print(dict(tally))
    sys.exit(tally["missed"] > 0)
