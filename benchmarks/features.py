"""Time each feature beside the same call in scikit-learn: python benchmarks/features.py DATA

None of these data sets and settings was used to tune the engine.
"""

import argparse
import io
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
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, load_iris, make_blobs, make_classification
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from timing import best_time, describe_machine

import widemargin
from widemargin import plot
from widemargin.io.models import estimator_of
from widemargin.report import render

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


def hundred_classes():
    return make_blobs(3000, 10, centers=100, random_state=0)


def fits(folder: Path):
    """Yield a name, an estimator's name and settings, and the arguments of `fit`."""
    guide, abalone, cover = (load(folder, name) for name in ("svmguide3", "abalone", "covtype50k"))
    X, y = cover.X[:4000], cover.y[:4000]
    yield "iris, 150 rows", "SVC", {}, load_iris(return_X_y=True)
    yield "digits, 10 classes", "SVC", {}, load_digits(return_X_y=True)
    yield "100 classes of 30 rows", "SVC", {}, hundred_classes()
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
    ours()  # Load the compiled code.
    mine, other = best_time(ours, budget=0.3), best_time(theirs, budget=0.3)
    print(f"| {name} | {mine * 1e3:.3g} | {other * 1e3:.3g} | {other / mine:.1f}x |", flush=True)


def both(estimator: str, **settings):
    return [getattr(library, estimator)(**settings) for library in (widemargin, sklearn.svm)]


def predictions(title: str, X, y) -> None:
    plain, calibrated = (
        [model.fit(X, y) for model in both("SVC", probability=wanted)] for wanted in (False, True)
    )
    size = f"{len(plain[0].support_):,} support vectors of {X.shape[1]} columns"
    print(f"| *predicting {title} with {size}* | | | |")
    for models, method, rows in [
        (plain, "predict", X[:1]),
        (plain, "predict", X),
        (plain, "decision_function", X),
        (calibrated, "predict_proba", X),
    ]:
        count = "one row" if len(rows) == 1 else f"{len(rows):,} rows"
        row(f"`{method}`, {count}", *(partial(getattr(model, method), rows) for model in models))


def learners() -> None:
    X, y = load_digits(return_X_y=True)
    ours, theirs = both("SVC")
    print("| *around an `SVC`, on digits* | | | |")
    for wrappers in (
        (widemargin.OneVsOne(ours), OneVsOneClassifier(theirs)),
        (widemargin.OneVsRest(ours), OneVsRestClassifier(theirs)),
    ):
        name = type(wrappers[0]).__name__
        row(f"`{name}.fit`", *(partial(wrapper.fit, X, y) for wrapper in wrappers))
        row(f"`{name}.predict`", *(partial(wrapper.predict, X) for wrapper in wrappers))
    row(
        "`cross_validate`, 10 folds",
        lambda: widemargin.cross_validate(ours, X, y, cv=10),
        lambda: cross_val_score(theirs, X, y, cv=10),
    )


def pictures() -> None:
    """Time each plot as far as a PNG file, and the report as far as its text."""

    def png(draw, *arguments) -> None:
        figure = Figure((7.2, 4.8), layout="constrained")
        draw(*arguments, ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png")

    penguins = pd.read_csv(PENGUINS)
    large = make_classification(100_000, 20, class_sep=2, random_state=0)
    tuned, given = widemargin.AutoSVC(), partial(widemargin.AutoSVC, C=1, gamma=0.05, cv=2)
    print("\n| data | support vectors | `data`, s | `boundary`, s | `convergence`, s | report, s |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, model, X, y in [
        ("penguins, 344 rows", tuned, penguins.drop(columns="species"), penguins["species"]),
        ("100 classes of 30 rows", given(), *hundred_classes()),
        ("100,000 rows of 20 columns", given(), *large),
    ]:
        model.fit(X, y)
        calls = [
            partial(png, plot.data, X, y),
            partial(png, plot.boundary, model, X, y),
            partial(png, plot.convergence, model),
            partial(render, model, X, y),
        ]
        times = " | ".join(f"{best_time(call, budget=0):.2f}" for call in calls)
        print(f"| {name} | {len(model.machine_.support_):,} | {times} |", flush=True)
    searching = best_time(partial(png, plot.search, tuned), budget=0)
    print(f"\n`plot.search` on the penguins: {searching:.2f} s")


def files() -> None:
    X, y = make_classification(50_000, 20, random_state=0)
    small = widemargin.SVR().fit(X[:50], y[:50]).model_
    sizes = {"support": np.arange(len(X)), "counts": np.array([len(X)])}
    model = estimator_of(replace(small, vectors=X, coefficients=X[:, :1].T.copy(), **sizes))
    print("\n| 50,000 support vectors of 20 columns | save, s | load, s |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        for format in ("json", "libsvm", "onnx"):
            saving = best_time(partial(widemargin.save, model, path, format))
            loading = "" if format == "onnx" else f"{best_time(partial(widemargin.load, path)):.2f}"
            print(f"| {format} | {saving:.2f} | {loading} |")
    pickling = best_time(lambda: pickle.loads(pickle.dumps(model)))
    print(f"\nPickling and unpickling it: {pickling:.3f} s")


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
    predictions("two classes", *make_classification(2100, 20, flip_y=0.15, random_state=0))
    predictions("100 classes", *hundred_classes())
    learners()
    files()
    pictures()


if __name__ == "__main__":
    main()
