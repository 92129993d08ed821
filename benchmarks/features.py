"""Time each feature beside the same call in scikit-learn: python benchmarks/features.py DATA

None of these data sets and settings was used to tune the engine.
"""

import argparse
import pickle
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import sklearn.svm
from datasets import load
from sklearn.datasets import load_digits, load_iris, make_blobs, make_classification
from timing import best_time, describe_machine

import widemargin
from widemargin.files.models import estimator_of


def fits(folder: Path):
    """Yield a name, an estimator's name and settings, and the arguments of `fit`."""
    guide, abalone, cover = (load(folder, name) for name in ("svmguide3", "abalone", "covtype50k"))
    X, y = cover.X[:4000], cover.y[:4000]
    yield "iris, 150 rows", "SVC", {}, load_iris(return_X_y=True)
    yield "digits, 10 classes", "SVC", {}, load_digits(return_X_y=True)
    yield "100 classes of 30 rows", "SVC", {}, make_blobs(3000, 10, centers=100, random_state=0)
    for kernel in ("rbf", "linear", "poly", "sigmoid"):
        yield f"svmguide3, {kernel}", "SVC", {"kernel": kernel, "C": 10}, (guide.X, guide.y)
    yield "svmguide3, precomputed", "SVC", {"kernel": "precomputed"}, (guide.X @ guide.X.T, guide.y)
    yield "svmguide3, probabilities", "SVC", {"probability": True}, (guide.X, guide.y)
    yield "svmguide3", "NuSVC", {"nu": 0.45}, (guide.X, guide.y)
    yield "covtype, 4,000 rows, weights", "SVC", {"C": 10}, (X, y, 1 + np.arange(4000) % 3)
    yield "covtype, 4,000 rows, DataFrame", "SVC", {"C": 10}, (pd.DataFrame(X).add_prefix("x"), y)
    yield "covtype, 4,000 rows, CSR", "SVC", {"C": 10}, (sp.csr_array(X), y)
    for estimator in ("SVR", "NuSVR", "OneClassSVM"):
        yield "abalone", estimator, {}, (abalone.X, abalone.y)


def row(name: str, ours, theirs) -> None:
    mine, other = best_time(ours, budget=0.3), best_time(theirs, budget=0.3)
    print(f"| {name} | {mine * 1e3:.3g} | {other * 1e3:.3g} | {other / mine:.1f}x |", flush=True)


def both(estimator: str, **settings):
    return [getattr(library, estimator)(**settings) for library in (widemargin, sklearn.svm)]


def predictions() -> None:
    X, y = make_classification(2100, 20, flip_y=0.15, random_state=0)
    ours, theirs = (model.fit(X, y) for model in both("SVC"))
    print(f"| *predicting with {len(ours.support_):,} support vectors of 20 columns* | | | |")
    row("`predict`, one row", lambda: ours.predict(X[:1]), lambda: theirs.predict(X[:1]))
    row("`predict`, 2,100 rows", lambda: ours.predict(X), lambda: theirs.predict(X))
    row(
        "`decision_function`",
        lambda: ours.decision_function(X),
        lambda: theirs.decision_function(X),
    )
    ours, theirs = (model.fit(X, y) for model in both("SVC", probability=True))
    row("`predict_proba`", lambda: ours.predict_proba(X), lambda: theirs.predict_proba(X))


def files() -> None:
    X, y = make_classification(50_000, 20, random_state=0)
    small = widemargin.SVR().fit(X[:50], y[:50]).model_
    sizes = {"support": np.arange(len(X)), "counts": np.array([len(X)])}
    model = estimator_of(replace(small, vectors=X, coefficients=X[:, :1].T.copy(), **sizes))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        save, read = (
            best_time(lambda: widemargin.save(model, path)),
            best_time(lambda: widemargin.load(path)),
        )
    pickling = best_time(lambda: pickle.loads(pickle.dumps(model)))
    print(
        f"\n50,000 support vectors: save {save:.2f} s, load {read:.2f} s, pickle {pickling:.3f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.train.xz files")
    folder = parser.parse_args().data
    print(
        f"{describe_machine()}\n\n| call | ours, ms | scikit-learn, ms | ratio |\n|---|--:|--:|--:|"
    )
    for name, estimator, settings, arguments in fits(folder):
        calls = (partial(model.fit, *arguments) for model in both(estimator, **settings))
        row(f"`{estimator}.fit`: {name}", *calls)
    predictions()
    files()


if __name__ == "__main__":
    main()
