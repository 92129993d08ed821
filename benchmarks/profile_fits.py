"""Split each fit's time, and set it beside its floor: python benchmarks/profile_fits.py DATA

The shares come from a fit on one thread. The floor is rows x support vectors, summed over class
pairs, at the rate of one large product on all threads.
"""

import argparse
import cProfile
import pstats
from pathlib import Path

import numpy as np
from datasets import load
from peers import SUITES
from timing import best_time, describe_machine

from widemargin import SVC
from widemargin.matrix.binding import Placement, bind

# The functions whose time, with that of their callees, makes up each share.
SHARES = {
    "products": [("descent.py", "product")],
    "stored rows": [("fused.py", "fill")],
    "inner SMO": [("core.py", "advance"), ("descent.py", "_try_newton")],
    "selection": [("descent.py", "_narrow"), ("descent.py", "gap")],
    "verification": [("smo.py", "settle")],
    "bulk pairs": [("many.py", "solve_many")],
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


def shares_of(model: SVC, X, y) -> list[float]:
    profile = cProfile.Profile()
    profile.runcall(model.set_params(n_threads=1).fit, X, y)
    stats = pstats.Stats(profile)
    times = {(Path(file).name, name): entry[3] for (file, _, name), entry in stats.stats.items()}
    shares = [sum(times.get(key, 0) for key in keys) / stats.total_tt for keys in SHARES.values()]
    return [*shares, 1 - sum(shares)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.train.xz files")
    folder = parser.parse_args().data
    print(f"{describe_machine()}\n")
    print(f"| set | C | floor, s | fit / floor | {' | '.join(SHARES)} | other |")
    print("|---" + "|--:" * (len(SHARES) + 4) + "|")
    for name, _, settings in SUITES["svc"]:
        data, model = load(folder, name), SVC(**settings)
        fit = best_time(lambda: model.fit(data.X, data.y), budget=0.3)  # noqa: B023
        floor = floor_of(model, data.X, data.y)
        shares = " | ".join(f"{share:.0%}" for share in shares_of(model, data.X, data.y))
        print(
            f"| {name} | {settings['C']} | {floor:.2g} | {fit / floor:.1f} | {shares} |", flush=True
        )
