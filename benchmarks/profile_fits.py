"""Split each fit's time, and set it beside its floor: python benchmarks/profile_fits.py DATA

The shares are of the samples that Linux's `perf` takes on all threads. The floor is rows x support
vectors, summed over class pairs, at the rate of one large product on all threads.
"""

import argparse
import bisect
import gc
import os
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from datasets import load
from peers import SUITES
from threadpoolctl import threadpool_limits
from timing import best_time, describe_machine

from widemargin import SVC
from widemargin.jit import parallel
from widemargin.jit.linking import Subroutine, address_of
from widemargin.jit.threads import usable_cores
from widemargin.matrix.binding import Placement, bind

# The modules whose subroutines make up each share. Kernel values in float64 count as verification.
SHARES = {
    "kernel values": ["tiles", "sweep", "products", "transposing"],
    "stored rows": ["stored_rows"],
    "inner SMO": ["pairs", "working_sets", "newton"],
    "selection": ["selection", "kkt", "run", "moves", "subproblem", "active_set", "folds"],
    "verification": ["audit", "driver", "rounding"],
    "waiting": ["parallel"],
}


def floor_of(model: SVC, X, y) -> float:
    place, sizes = Placement(), np.unique(y, return_counts=True)[1]
    matrix, rows = bind(model.model_.kernel, X, place, place.team()), np.arange(len(y))
    cols = model.support_[:1500].astype(np.int64)
    rate = (
        best_time(lambda: matrix.apply(rows, cols, np.ones(len(cols))), budget=0.2)
        / len(rows)
        / len(cols)
    )
    line, vector = np.nonzero(model.model_.coefficients)
    own = np.repeat(np.arange(len(sizes)), model.n_support_)[vector]
    return rate * (sizes[own] + sizes[line + (line >= own)]).sum()


def shares_by_address() -> dict[int, str | None]:
    """Give the share of each piece of compiled code that has run."""
    shares = {module: share for share, modules in SHARES.items() for module in modules}
    found = {}
    for held in gc.get_objects():
        if type(held) is Subroutine:
            share = shares.get(held._function.__module__.rpartition(".")[2])
            for types, (address, _) in held._built.items():
                exact = share == "kernel values" and "float32" not in str(types)
                found[address] = "verification" if exact else share
        elif type(held) is type(parallel._serve) and not held.targetoptions.get(
            "no_cpython_wrapper"
        ):
            share = shares.get(held.py_func.__module__.rpartition(".")[2])
            found |= {address_of(held, types): share for types in held.overloads}
    return found


def shares_of(model: SVC, X, y) -> list[float]:
    model.set_params(n_threads=usable_cores())  # The limit below is meant only for BLAS.
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        record = f"perf record -q -e cpu-clock -F 4000 -p {os.getpid()} -o".split()
        with subprocess.Popen([*record, f"{folder}/samples"]) as perf:
            time.sleep(0.5)
            end = time.perf_counter() + 1
            while time.perf_counter() < end:
                model.fit(X, y)
            perf.send_signal(signal.SIGINT)
        listing = ["perf", "script", "-F", "ip,dso", "-i", f"{folder}/samples"]
        samples = [
            line.split() for line in subprocess.check_output(listing, text=True).splitlines()
        ]
    shares = shares_by_address()
    starts = sorted(shares)
    counts = Counter(
        shares[starts[bisect.bisect(starts, int(address, 16)) - 1]]
        for address, place, *_ in samples
        if "/perf-" in place  # That is perf's name for code that has no file.
    )
    counts["inner SMO"] += sum("blas" in place for _, place, *_ in samples)
    known = [counts[share] / len(samples) for share in SHARES]
    return [*known, 1 - sum(known)]


def row(model: SVC, X, y) -> str:
    model.fit(X, y)  # Load the compiled code.
    fit = best_time(lambda: model.fit(X, y), budget=0.3)
    floor = floor_of(model, X, y)
    calibrated = SVC(**model.get_params() | {"probability": True, "random_state": 0})
    folded = best_time(lambda: calibrated.fit(X, y), budget=0.3)
    shares = " | ".join(f"{share:.0%}" for share in shares_of(model, X, y))
    return f"{floor:.2g} | {fit / floor:.1f} | {shares} | {folded / fit:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.train.xz files")
    folder = parser.parse_args().data
    print(f"{describe_machine()}\n")
    titles = "floor, s", "fit / floor", *SHARES, "Python and system", "probabilities / fit"
    print(f"| set | C | {' | '.join(titles)} |\n|---" + "|--:" * (len(titles) + 1) + "|")
    for name, _, settings in SUITES["svc"]:
        data = load(folder, name)
        print(f"| {name} | {settings['C']} | {row(SVC(**settings), data.X, data.y)} |", flush=True)
