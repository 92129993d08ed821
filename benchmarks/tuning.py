"""Time a full grid beside the fastest GridSearchCV: python benchmarks/tuning.py DATA [SET ...]

Each peer first runs a sample of the grid. Only the quickest runs all of it, once.
"""

import argparse
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import sklearn.svm
from datasets import Split, load
from sklearn.model_selection import GridSearchCV, ParameterGrid, StratifiedKFold
from timing import best_time, describe_machine

from widemargin import SVC, Tuned

GRIDS = {  # the exponents of 2 that C and gamma run between, in steps of 2
    "svmguide1": ((-5, 15), (-15, 3)),
    "spam": ((-1, 13), (-9, 1)),
    "fashion-2000": ((-1, 7), (-11, -5)),
}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SAMPLE = 3  # candidates


def grid_of(name: str) -> dict[str, np.ndarray]:
    powers = (2.0 ** np.arange(low, high + 1, 2) for low, high in GRIDS[name])
    return dict(zip(["C", "gamma"], powers, strict=True))


def peers():
    """Yield a name, a class, a precision and a number of processes. intelex has its own threads."""
    import sklearnex.svm

    yield "sklearn", sklearn.svm.SVC, "float64", -1
    yield "intelex float32", sklearnex.svm.SVC, "float32", None
    yield "intelex float64", sklearnex.svm.SVC, "float64", None


def run_peer(peer, data: Split, grid, refit: bool = True) -> tuple[float, float]:
    _, kind, dtype, jobs = peer
    search = GridSearchCV(kind(cache_size=2000), grid, cv=FOLDS, n_jobs=jobs, refit=refit)
    X, began = data.X.astype(dtype), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        search.fit(X, data.y)
    return time.perf_counter() - began, search.best_score_


def fastest_peer(data: Split, grid) -> tuple[str, float, float]:
    candidates = list(ParameterGrid(grid))
    picks = np.linspace(0, len(candidates) - 1, 2 * SAMPLE + 1)[1::2].astype(int)
    sample = [{name: [value] for name, value in candidates[k].items()} for k in picks]
    few = np.random.default_rng(0).permutation(len(data.y))[:200]

    def sample_time(peer) -> float:
        run_peer(peer, Split(data.X[few], data.y[few], None, None), sample)  # Start its workers.
        return run_peer(peer, data, sample, refit=False)[0]

    peer = min(peers(), key=sample_time)
    return peer[0], *run_peer(peer, data, grid)


def run_ours(data: Split, grid) -> tuple[float, float]:
    search = Tuned(SVC(), grid, optimizer="grid", cv=FOLDS, verbose=False)
    return best_time(lambda: search.fit(data.X, data.y)), search.best_score_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.train.xz files")
    parser.add_argument("sets", nargs="*", default=list(GRIDS))
    arguments = parser.parse_args()
    print(f"{describe_machine()}\n")
    print("| set | fits | fastest peer | peer, s | ours, s | ratio | best score | peer's |")
    print("|---|--:|---" + "|--:" * 5 + "|")
    ratios = []
    for name in arguments.sets:
        data, grid = load(arguments.data, name), grid_of(name)
        seconds, score = run_ours(data, grid)
        peer, slow, theirs = fastest_peer(data, grid)
        ratios.append(slow / seconds)
        print(
            f"| {name} | {FOLDS.n_splits * len(ParameterGrid(grid))} | {peer} | {slow:.1f} | "
            f"{seconds:.2f} | {ratios[-1]:.1f}x | {score:.4f} | {theirs:.4f} |",
            flush=True,
        )
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
