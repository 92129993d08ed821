"""The linear problems, stated again and solved by SciPy. It imports nothing from widemargin."""

import numpy as np
from scipy.optimize import LinearConstraint, minimize


def objective(w, X, y, costs, loss, penalty="l2", epsilon=0.0):
    """`w` has a line for each output, and `X` includes any constant column."""
    z = X @ w.T
    if loss == "crammer_singer":
        own = y[:, None] == np.arange(len(w))
        losses = (z + ~own).max(axis=1) - z[own]
    elif loss.endswith("hinge"):
        losses = np.maximum(1 - np.where(y == 1, 1, -1) * z[:, 0], 0)
    else:
        losses = np.maximum(abs(y - z[:, 0]) - epsilon, 0)
    size = abs(w).sum() if penalty == "l1" else (w**2).sum() / 2
    return size + costs @ losses ** (1 + loss.startswith("squared"))


def minimum(X, y, costs, loss, penalty="l2", epsilon=0.0):
    """Solve the primal over w = up − down and a slack for each row. Give its value and w."""
    count, width = X.shape
    outputs = y.max() + 1 if loss == "crammer_singer" else 1
    if loss == "crammer_singer":
        rows, others = np.nonzero(y[:, None] != np.arange(outputs))
        sides = np.eye(outputs)[y[rows]] - np.eye(outputs)[others]
        slopes, floors = (sides[:, :, None] * X[rows, None]).reshape(len(rows), -1), 1.0
    elif loss.endswith("hinge"):
        rows, slopes, floors = np.arange(count), np.where(y == 1, 1, -1)[:, None] * X, 1.0
    else:
        rows, slopes, floors = np.tile(np.arange(count), 2), np.r_[X, -X], np.r_[y, -y] - epsilon
    size, power = outputs * width, 1 + loss.startswith("squared")

    def value_and_gradient(point):
        up, down, slacks = np.split(point, [size, 2 * size])
        w, lasso = up - down, penalty == "l1"
        value = (up + down).sum() if lasso else w @ w / 2
        pulls = np.ones(2 * size) if lasso else np.r_[w, -w]
        return value + costs @ slacks**power, np.r_[pulls, power * costs * slacks ** (power - 1)]

    found = minimize(
        value_and_gradient,
        np.zeros(2 * size + count),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * (2 * size + count),
        constraints=LinearConstraint(np.c_[slopes, -slopes, np.eye(count)[rows]], floors),
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    w = (found.x[:size] - found.x[size : 2 * size]).reshape(outputs, width)
    return objective(w, X, y, costs, loss, penalty, epsilon), w
