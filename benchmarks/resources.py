"""Measure start-up, memory and growth: python benchmarks/resources.py DATA"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from datasets import load
from timing import added_memory, best_time, describe_machine

from widemargin import SVC

FIRST_RESULT = """
import time
from sklearn.datasets import load_digits
from widemargin import SVC
X, y = load_digits(return_X_y=True)
began = time.perf_counter()
SVC().fit(X, y).predict(X)
print(f"{time.perf_counter() - began:.2f}")
"""


def start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for process in ("first", "later"):
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            took = subprocess.check_output(
                [sys.executable, "-c", FIRST_RESULT], env=settings, text=True
            )
            print(
                f"{process} process: a fit and a prediction in {took.strip()} s after its imports"
            )


def one_fit(X, y, settings: dict) -> str:
    model, order = SVC(**settings), np.random.default_rng(0).permutation(len(y))
    model.fit(X[order[:4500]], y[order[:4500]])  # Load the compiled code.
    began = time.perf_counter()
    memory = added_memory(lambda: model.fit(X, y))
    return f"{len(model.support_):,} | {time.perf_counter() - began:.2f} | {memory:.0f}"


def growth(folder: Path) -> None:
    print(
        "\n| set | settings | rows | support vectors | fit, s | added MB |\n|---|---"
        + "|--:" * 4
        + "|"
    )
    for name, settings in [
        ("skin_nonskin_scale", {"cache_size": 100}),
        ("covtype50k", {"C": 10}),
        ("fashion-60000-parity", {"C": 10, "gamma": 0.01}),
    ]:
        data = load(folder, name)
        for step in (10, 1):
            X, y = data.X[::step].copy(), data.y[::step]
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                cells = pool.submit(one_fit, X, y, settings).result()
            print(f"| {name} | {settings} | {len(y):,} | {cells} |")


def containers(folder: Path) -> None:
    print("\n| set | dense, s | CSR, s |\n|---|--:|--:|")
    for name, C, gamma in [("dna", 8, 0.016), ("spam", 32, 1), ("a9a", 1, 0.05), ("w8a", 8, 0.05)]:
        data, model = load(folder, name), SVC(C=C, gamma=gamma)
        times = (best_time(lambda: model.fit(X, data.y)) for X in (data.X, sp.csr_array(data.X)))  # noqa: B023
        print(f"| {name} | {' | '.join(f'{took:.3g}' for took in times)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.train.xz files")
    folder = parser.parse_args().data
    print(describe_machine())
    start_up()
    growth(folder)
    containers(folder)
