"""Time `LinearSVC` and `LinearSVR` beside scikit-learn's, and check that the objective is as low.

    python benchmarks/linear.py FOLDER [NAME ...] [--others] [--predict] [--resources] [--kernel]

FOLDER holds the LIBSVM sets as NAME.train.xz, and the tables and texts as NAME.csv. Where PyPI's
liblinear-multicore is installed, it is timed too, on as many threads as there are cores.
"""

import argparse
import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import datasets
import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from timing import best_time, describe_machine

import widemargin
from widemargin.jit.threads import usable_cores

HINGE, L1 = {"loss": "hinge"}, {"penalty": "l1"}
WORKLOADS = [
    ("reuters_moneyfx", {}),
    ("imdb", {}),
    ("imdb", HINGE),
    ("imdb", L1),
    ("newsgroups", {}),
    ("a9a", {}),
    ("a9a", HINGE),
    ("ijcnn1", {}),
    ("covtype50k", {}),
    ("fashion-10000", {"C": 0.1}),
    ("census", {}),
    ("cadata", {}),
    ("flights", {}),
]
OTHERS = [  # The solvers were not tuned for speed on these.
    ("w8a", {}),
    ("dna", HINGE),
    ("letter", {}),
    ("madelon_scale", {}),
    ("cod-rna_std", HINGE),
    ("shuttle", {"C": 10}),
    ("w8a", L1),
    ("skin_nonskin_scale", {}),
    ("satimage", {"multi_class": "crammer_singer"}),
    ("newsgroups", {"multi_class": "crammer_singer"}),
    ("cpusmall", {"epsilon": 0.1}),
    ("abalone", {"loss": "squared_epsilon_insensitive"}),
]
SLACK = 1.0001  # Our objective may be this many times the peer's.


def build(library, name: str, settings: dict):
    kind = library.LinearSVR if name in datasets.REGRESSION else library.LinearSVC
    return kind(random_state=0, **settings)


def objective(model, X, y) -> float:
    """Work out the objective from `coef_` and `intercept_`, summed over the classes."""
    weights = np.column_stack([np.atleast_2d(model.coef_), model.intercept_])
    outputs = X @ weights[:, :-1].T + weights[:, -1]
    if not hasattr(model, "classes_"):
        losses = np.maximum(abs(y - outputs[:, 0]) - model.epsilon, 0)
    elif model.multi_class == "crammer_singer":
        own = y[:, None] == model.classes_
        return (weights**2).sum() / 2 + model.C * ((outputs + ~own).max(1) - outputs[own]).sum()
    else:
        signs = np.where(y[:, None] == model.classes_[-len(weights) :], 1, -1)
        losses = np.maximum(1 - signs * outputs, 0)
    l1 = getattr(model, "penalty", None) == "l1"
    penalty = abs(weights).sum() if l1 else (weights**2).sum() / 2
    return penalty + model.C * (losses ** (1 + model.loss.startswith("squared"))).sum()


def timed(call: Callable[[], object]) -> float:
    """Give the best of several times, or just one if that is long."""
    began = time.perf_counter()
    call()
    first = time.perf_counter() - began
    return first if first > 2 else min(first, best_time(call, budget=0.5))


def multicore_time(peer, X, y) -> float:
    """Time the solver that scikit-learn chose, at LIBLINEAR's own default tolerance."""
    from liblinear.liblinearutil import train

    if isinstance(peer, svm.LinearSVR):
        solver = f"{13 if peer.loss == 'epsilon_insensitive' else 11} -p {peer.epsilon}"
    else:
        y = np.unique(y, return_inverse=True)[1]
        plain = 3 if peer.loss == "hinge" else 1 if X.shape[0] < X.shape[1] else 2
        solver = 4 if peer.multi_class != "ovr" else 5 if peer.penalty == "l1" else plain
    threads = f"-m {usable_cores()}" if str(solver).split()[0] in ("1", "2", "3", "5", "11") else ""
    rows = sp.csr_matrix(X, copy=True)
    return timed(partial(train, y, rows, f"-q -B 1 -s {solver} -c {peer.C} {threads}"))


def compare_fits(load: Callable, workloads: list, predict: bool) -> None:
    multicore = find_spec("liblinear") is not None
    heads = ["set", "shape", "settings", "peer, s", "ours, s", "ratio", "objective / peer's", "gap"]
    heads += ["multicore, s"] * multicore + ["predict 1 row", "predict all"] * predict
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    ratios, beside_multicore = [], []
    for name, settings in workloads:
        X, y = load(name).X, load(name).y
        ours, peer = (build(library, name, settings) for library in (widemargin, svm))
        ours.fit(X, y)
        mine, theirs = (timed(partial(model.fit, X, y)) for model in (ours, peer))
        ratios.append(theirs / mine)
        share = objective(ours, X, y) / objective(peer, X, y)
        cells = [name, "{:,} × {:,}".format(*X.shape), described(settings), f"{theirs:.3g}"]
        cells += [
            f"{mine:.3g}",
            f"{ratios[-1]:.1f}",
            f"{share:.5f}" + (" TOO HIGH" if share > SLACK else ""),
        ]
        cells += [f"{ours.gap_:.0e}"]
        if multicore:
            beside_multicore.append((other := multicore_time(peer, X, y)) / mine)
            cells += [f"{other:.3g}"]
        for rows in (X[:1], X) * predict:
            mine, theirs = (best_time(partial(m.predict, rows), budget=0.1) for m in (ours, peer))
            cells += [f"{theirs / mine:.1f}"]
        print("| " + " | ".join(cells) + " |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")
    if multicore:
        print(f"Beside multi-core LIBLINEAR: {statistics.geometric_mean(beside_multicore):.1f}")


def measure_resources(load: Callable, workloads: list) -> None:
    print("| set | settings | data, MB | model, MB | added, MB | time / that on a tenth |")
    print("|---" * 6 + "|")
    for name, settings in workloads:
        X, y, model = load(name).X, load(name).y, build(widemargin, name, settings)
        size = X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
        tenth, whole = (partial(model.fit, X[:n], y[:n]) for n in (len(y) // 10, len(y)))
        growth = best_time(whole, budget=0.2) / best_time(tenth, budget=0.2)
        tracemalloc.start()  # The process's own peak would miss memory that is used again.
        whole()
        added = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        figures = f"{size / 2**20:.1f} | {model.coef_.nbytes / 2**20:.1f} | {added:.1f}"
        print(f"| {name} | {described(settings)} | {figures} | {growth:.1f} |", flush=True)


def compare_kernel(load: Callable) -> None:
    for name in ("imdb-words", "imdb", "reuters_moneyfx"):
        models = widemargin.SVC(kernel="linear"), widemargin.LinearSVC(**HINGE)
        exact, linear = (best_time(partial(m.fit, load(name).X, load(name).y)) for m in models)
        print(f"{name}: SVC {exact:.3g} s, LinearSVC {linear:.3g} s, ratio {exact / linear:.1f}")


def described(settings: dict) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these sets")
    parser.add_argument("--others", action="store_true", help="sets that were not tuned on")
    parser.add_argument("--predict", action="store_true", help="time predictions too")
    parser.add_argument("--resources", action="store_true", help="memory, and growth with rows")
    parser.add_argument("--kernel", action="store_true", help='SVC(kernel="linear") on texts')
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Liblinear", ConvergenceWarning)
    load = cache(partial(datasets.load, options.folder))
    workloads = OTHERS if options.others else WORKLOADS
    workloads = [pair for pair in workloads if pair[0] in options.names or not options.names]
    print(describe_machine())
    if options.kernel:
        compare_kernel(load)
    elif options.resources:
        measure_resources(load, workloads)
    else:
        compare_fits(load, workloads, options.predict)


if __name__ == "__main__":
    main()
