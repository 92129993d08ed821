"""Check that the optimisers find good models, and that they beat random search.

python benchmarks/searches.py functions
python benchmarks/searches.py optimizers DATA_FOLDER
python benchmarks/searches.py auto DATA_FOLDER [SET ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from datasets import load
from timing import describe_machine

from widemargin import SVC, Tuned
from widemargin.optimize import Genetic, ParticleSwarm

# The grid of Hsu, Chang and Lin, "A practical guide to support vector classification".
FULL_GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
SETS = ["svmguide1", "spam", "dna", "satimage", "fashion-2000", "a9a", "magic04", "cod-rna_std"]
ROWS = 3000  # A larger set is cut to a random sample, to keep the full grid short.
SEEDS, EVALUATIONS = 31, 3000


def rastrigin(offsets: np.ndarray) -> np.ndarray:
    x = 10.24 * offsets
    return (10 + x * x - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def rosenbrock(offsets: np.ndarray) -> np.ndarray:
    x = 1 + 4.096 * offsets
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def functions() -> None:
    print("| function | random | Genetic | ParticleSwarm |\n|---|--:|--:|--:|")
    for function in (rastrigin, rosenbrock):
        results = []
        for seed in range(SEEDS):
            random = np.random.default_rng([1, seed])

            def f(points, shift=random.uniform(0.2, 0.8, 4), function=function):  # noqa: B008
                return function(points - shift)

            searches = Genetic(random_state=seed), ParticleSwarm(random_state=seed)
            found = [one.minimize_batches(f, [None] * 4, EVALUATIONS).value for one in searches]
            results.append([f(random.random((EVALUATIONS, 4))).min(), *found])
        medians = " | ".join(f"{value:.2f}" for value in np.median(results, axis=0))
        print(f"| {function.__name__} | {medians} |")


def tuned(data, rows, **settings) -> tuple[float, float, int]:
    """Give the test score, the seconds and the number of trials."""
    began = time.perf_counter()
    search = Tuned(SVC(), **settings).fit(data.X[rows], data.y[rows])
    seconds = time.perf_counter() - began
    return search.score(data.X_test, data.y_test), seconds, len(search.trials_)


def optimizers(folder: Path) -> None:
    data = load(folder, "svmguide1")
    tuned(data, slice(None, None, 10))
    print("| optimizer | test accuracy | seconds | trials |\n|---|--:|--:|--:|")
    for name in ("auto", "grid", "genetic", "swarm"):
        score, seconds, trials = tuned(data, slice(None), optimizer=name)
        print(f"| {name} | {score:.4f} | {seconds:.2f} | {trials} |")


def auto(folder: Path, names: list[str]) -> None:
    print("| set | grid's score | auto's score | grid, s | auto, s | share | trials |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in names:
        data = load(folder, name)
        rows = np.random.default_rng(0).permutation(len(data.y))
        rows = np.sort(rows[:ROWS] if len(rows) > 2 * ROWS else rows)
        tuned(data, rows[::10], budget=2)
        full, slow, _ = tuned(data, rows, space=FULL_GRID, optimizer="grid")
        score, quick, trials = tuned(data, rows)
        print(
            f"| {name} | {full:.4f} | {score:.4f} | {slow:.1f} | {quick:.2f} | "
            f"{quick / slow:.2f} | {trials} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["functions", "optimizers", "auto"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("sets", nargs="*", default=SETS)
    arguments = parser.parse_args()
    print(describe_machine())
    if arguments.what == "functions":
        functions()
    elif arguments.folder is None:
        parser.error("this benchmark needs the data folder")
    elif arguments.what == "optimizers":
        optimizers(arguments.folder)
    else:
        auto(arguments.folder, arguments.sets)
