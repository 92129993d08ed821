"""Compare the solvers, and a composed kernel with the same one as scikit-learn's callable.

python benchmarks/solvers.py small | large DATA_FOLDER | kernel DATA_FOLDER
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import sklearn.svm
from datasets import load
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.preprocessing import scale
from timing import best_time, describe_machine

from widemargin import SVC
from widemargin.kernels import RBF, Linear

SOLVERS = ["smo", "interior-point", "simple-smo", "gd", "sgd"]
MOST_SHORTFALL, MOST_SECONDS, LEAST_SPEED_UP = 1e-3, 2, 3


def compare_solvers(name, X, y) -> bool:
    """Print a table's rows, and tell whether every solver was near enough, soon enough."""
    met = True
    for kernel in ("rbf", "linear"):
        optimum, cells = SVC(kernel=kernel, tol=1e-7).fit(X, y).objective_, []
        for solver in SOLVERS:
            if solver == "interior-point" and kernel != "linear":
                cells.append("")
                continue
            model = SVC(kernel=kernel, solver=solver, random_state=0)
            seconds = best_time(partial(model.fit, X, y))
            shortfall = abs(1 - model.objective_ / optimum)
            met &= shortfall < MOST_SHORTFALL and seconds < MOST_SECONDS
            cells.append(
                f"{1000 * seconds:.1f} ms, off by {shortfall:.0e}" + "*" * model.fit_status_
            )
        print(f"| {name}, {len(X)} x {X.shape[1]} | {kernel} | {' | '.join(cells)} |", flush=True)
    return met


def compare_kernels(X, y) -> bool:
    def function(a, b):
        return 0.5 * rbf_kernel(a, b, gamma=2) + linear_kernel(a, b)

    ours, theirs = SVC(kernel=0.5 * RBF(gamma=2) + Linear()), sklearn.svm.SVC(kernel=function)
    models = {"composed": ours, "function": SVC(kernel=function), "scikit-learn": theirs}
    seconds = {name: best_time(partial(model.fit, X, y)) for name, model in models.items()}
    for name, model in models.items():
        print(f"{name}: {seconds[name]:.2f} s, {len(model.support_)} support vectors")
    print(f"speed-up: {(ratio := seconds['scikit-learn'] / seconds['composed']):.1f}x")
    return ratio >= LEAST_SPEED_UP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["small", "large", "kernel"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(describe_machine())
    if arguments.part == "kernel":
        data = load(arguments.folder, "magic04")
        raise SystemExit(not compare_kernels(data.X, data.y))
    print(f"| data | kernel | {' | '.join(SOLVERS)} |  (* stopped above tol)")
    if arguments.part == "large":
        data = load(arguments.folder, "svmguide1")
        compare_solvers("svmguide1", data.X, data.y)
        return
    X, y = load_breast_cancer(return_X_y=True)
    rings = make_circles(300, noise=0.14, factor=0.5, random_state=0)
    raise SystemExit(not compare_solvers("rings", *rings) & compare_solvers("cancer", scale(X), y))


if __name__ == "__main__":
    main()
