"""Time fit and predict beside the fastest peer: python benchmarks/peers.py DATA [svc | others]

`--only TEXT` keeps the workloads whose name or settings hold the text. docs/performance.md gives
the method.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from datasets import Split, load
from exactness import kkt_gap
from timing import added_memory, best_time, describe_machine

import widemargin

SUITES = {
    "svc": [
        (name, "SVC", {"C": C, "gamma": gamma})
        for name, C, gamma in [
            ("heart_scale", 1, 0.077),
            ("dna", 8, 0.016),
            ("satimage", 8, 1),
            ("spam", 32, 1),
            ("madelon_scale", 8, 0.05),
            ("reuters_moneyfx", 8, 1),
            ("letter", 16, 1),
            ("shuttle", 1000, 1),
            ("magic04", 32, 2),
            ("a9a", 1, 0.05),
            ("a9a", 100, 0.5),
            ("w8a", 8, 0.05),
            ("ijcnn1", 32, 2),
            ("cod-rna_std", 32, 8),
            ("fashion-10000", 10, 0.01),
            ("fashion-20000-parity", 10, 0.01),
        ]
    ],
    "others": [
        ("cadata", "SVR", {"C": 8, "gamma": 1}),
        ("cpusmall", "NuSVR", {"C": 8, "gamma": 1, "nu": 0.5}),
        ("magic04", "NuSVC", {"nu": 0.35, "gamma": 2}),
        ("magic04", "OneClassSVM", {"nu": 0.1, "gamma": 2}),
        ("magic04", "SVC", {"C": 32, "gamma": 2, "probability": True}),
        ("spam", "SVC", {"kernel": "linear", "C": 100}),
        ("magic04", "SVC", {"kernel": "linear", "C": 10}),
        ("ijcnn1", "SVC", {"kernel": "linear", "C": 1}),
    ],
}
SCORE_TOLERANCE = 0.005
PATIENCE = 1.4  # A peer gets this many times the best time so far, and half a second more.


def score(model, X, y) -> float:
    """Give accuracy, R², or for one class the share of rows inside."""
    return model.score(X, y) if hasattr(model, "score") else np.mean(model.predict(X) > 0)


def contenders(data: Split):
    """Yield each peer in each form of input that could suit it."""
    sparse = sp.issparse(data.X)
    dense = [] if sparse and np.prod(data.X.shape) > 1e8 else [False]
    layouts = dense + [True] * bool(sparse or np.mean(data.X != 0) < 0.3)
    for library, dtype in [("intelex", "float32"), ("intelex", "float64"), ("sklearn", "float64")]:
        for csr in layouts:
            yield library, dtype, csr


def measure_peer(pipe, data, estimator, settings, contender, rival) -> None:
    import warnings

    import sklearnex.svm

    warnings.simplefilter("ignore")
    library, dtype, csr = contender
    kind = getattr(sklearnex.svm if library == "intelex" else sklearn.svm, estimator, None)
    X, X_test = (sp.csr_matrix(part, dtype=dtype) for part in (data.X, data.X_test))
    for part in (X, X_test):  # scikit-learn refuses 64-bit indices.
        part.indices, part.indptr = part.indices.astype(np.int32), part.indptr.astype(np.int32)
    X, X_test = (X, X_test) if csr else (X.toarray(), X_test.toarray())
    if kind is None:
        return
    model, few = kind(cache_size=2000, **settings), few_rows(data)
    model.fit(X[few], data.y[few])

    def fit() -> float:
        began = time.perf_counter()
        model.fit(X, data.y)
        return time.perf_counter() - began

    pipe.send("warm")
    least = fit()
    pipe.send("in time")
    if least < 1.25 * rival + 0.5:
        least = min(least, fit() if least > 1 else best_time(fit))
    predict = best_time(lambda: model.predict(X_test), budget=0.3)
    pipe.send((least, predict, score(model, X_test, data.y_test)))


def few_rows(data: Split) -> np.ndarray:
    """Choose rows on which to warm up."""
    return np.random.default_rng(0).permutation(len(data.y))[:200]


def run_peer(data, estimator, settings, contender, rival):
    """Measure one contender in a process of its own, and give None if it is far too slow."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(
        target=measure_peer, args=(theirs, data, estimator, settings, contender, rival)
    )
    process.start()
    theirs.close()
    try:
        ours.recv()
        if ours.poll(min(PATIENCE * rival + 0.5, 3600)):
            ours.recv()
            return ours.recv()
    except EOFError:
        pass
    finally:
        process.kill()
    return None


def measure_ours(data: Split, estimator: str, settings: dict) -> tuple[float, ...]:
    model = getattr(widemargin, estimator)(**settings)
    few = few_rows(data)
    model.fit(data.X[few], data.y[few]).predict(data.X[few])  # Load the compiled code.
    memory = added_memory(lambda: model.fit(data.X, data.y))
    fit = best_time(lambda: model.fit(data.X, data.y))
    predict = best_time(lambda: model.predict(data.X_test))
    return (
        fit,
        predict,
        score(model, data.X_test, data.y_test),
        kkt_gap(model, data.X, data.y),
        memory,
    )


def compare(data: Split, estimator: str, settings: dict) -> tuple[float, float, str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        fit, predict, ours, gap, memory = pool.submit(
            measure_ours, data, estimator, settings
        ).result()
    peers, fastest = {}, float("inf")
    for contender in contenders(data):
        result = run_peer(data, estimator, settings, contender, fastest)
        if result and abs(result[2] - ours) <= SCORE_TOLERANCE:
            peers[contender], fastest = result, min(fastest, result[0])
    library, dtype, csr = best = min(peers, key=lambda contender: peers[contender][0])
    fit_ratio, predict_ratio = fastest / fit, min(peer[1] for peer in peers.values()) / predict
    cells = [
        f"{library} {dtype}{' CSR' * csr}",
        f"{fastest:.3g}",
        f"{fit:.3g}",
        f"{fit_ratio:.1f}x",
        f"{predict:.2g}",
        f"{predict_ratio:.1f}x",
        f"{gap:.5f}",
        f"{ours:.4f}",
        f"{peers[best][2]:.4f}",
        f"{memory:.0f}",
    ]
    return fit_ratio, predict_ratio, " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.train.xz files")
    parser.add_argument("suite", choices=SUITES, nargs="?", default="svc")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    print(f"{describe_machine()}; {time.strftime('%Y-%m-%d')}\n")
    print(
        "| set | estimator | fastest peer | peer fit, s | fit, s | fit ratio | predict, s ", end=""
    )
    print(
        "| predict ratio | gap | score | peer score | added MB |\n|---|---|---" + "|--:" * 9 + "|"
    )
    ratios = []
    for name, estimator, settings in SUITES[arguments.suite]:
        if arguments.only in f"{name} {settings}":
            *pair, cells = compare(load(arguments.data, name), estimator, settings)
            described = ", ".join(f"{key}={value!r}" for key, value in settings.items())
            print(f"| {name} | `{estimator}({described})` | {cells} |", flush=True)
            ratios.append(pair)
    fit, predict = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric mean: fit {fit:.1f}x, predict {predict:.1f}x")


if __name__ == "__main__":
    main()
