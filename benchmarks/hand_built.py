"""Compare `AutoSVC` and `AutoSVR` with a hand-built scikit-learn pipeline, on the same split.

    python benchmarks/hand_built.py DATA [NAME ...]
    python benchmarks/hand_built.py DATA --commands

DATA is the folder that holds tables/. With --commands, time whole commands instead.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from widemargin import AutoSVC, AutoSVR
from widemargin.cli.options import LearnOptions
from widemargin.cli.training import Training
from widemargin.tables.options import ReadOptions

TABLES = {
    "concrete": ("Concrete_Data.xlsx", "9", "regression"),
    "telco": ("WA_Fn-UseC_-Telco-Customer-Churn.csv", "Churn", "classification"),
    "adult": ("adult.data", "15", "classification"),
    "adult-test": ("adult.test", "15", "classification"),
    "airfoil": ("airfoil_self_noise.dat", "6", "regression"),
    "bank": ("bank-additional.csv", "y", "classification"),
    "credit": ("credit-g.arff", "class", "classification"),
    "ecoli": ("ecoli.data", "9", "classification"),
    "penguins": ("penguins.csv", "species", "classification"),
    "penguins-raw": ("penguins-raw.csv", "Species", "classification"),
    "synchronous": ("synchronous_machine.csv", "If", "regression"),
    "titanic": ("titanic.csv", "survived", "classification"),
    "wine": ("winequality-red.csv", "quality", "regression"),
    "wine-classes": ("winequality-red.csv", "quality", "classification"),
}
GRID = {"C": [1, 10, 100], "gamma": [0.001, 0.01, 0.1, 1]}
SEARCH_ROWS = 2500
TIMED = """
import sys, time
import widemargin.cli.app, {}
began = time.perf_counter()
widemargin.cli.app.main(sys.argv[1:])
print(time.perf_counter() - began)
"""


def hand_built(X, y, regression):
    """Impute, one-hot, standardise, search a grid by 3 folds, and refit on all rows."""
    numbers = X.select_dtypes("number").columns
    texts = X.select_dtypes("category").columns
    steps = [
        ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        ("texts", OneHotEncoder(handle_unknown="ignore"), texts),
    ]
    machine = (
        TransformedTargetRegressor(SVR(), transformer=StandardScaler()) if regression else SVC()
    )
    prefix = "svm__regressor__" if regression else "svm__"
    pipeline = Pipeline([("prepare", ColumnTransformer(steps)), ("svm", machine)])
    grid = {prefix + name: values for name, values in GRID.items()}
    search = GridSearchCV(pipeline, grid, cv=KFold(3), refit=False)
    search.fit(X.iloc[:SEARCH_ROWS], y.iloc[:SEARCH_ROWS])
    return pipeline.set_params(**search.best_params_).fit(X, y)


def compare(folder, names):
    print("| table | widemargin | hand-built | difference |\n|---|--:|--:|--:|")
    for name in names:
        file, target, task = TABLES[name]
        examples = Training(str(folder / file), target, LearnOptions(task=task), ReadOptions())
        X, X_test, y, y_test = train_test_split(examples.X.frame, examples.y, random_state=0)
        regression = task == "regression"
        ours = (AutoSVR() if regression else AutoSVC()).fit(X, y).score(X_test, y_test)
        theirs = hand_built(X, y, regression).score(X_test, y_test)
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {ours - theirs:+.3f} |", flush=True)


def time_commands(folder):
    """Give each command's time as a whole process, and after its libraries are imported."""
    from timing import best_time

    def run(imports, *arguments):
        command = [sys.executable, "-c", TIMED.format(imports), *map(str, arguments)]
        inner.append(float(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1]))

    training, predicting = (f"widemargin.{m}, chardet, pandas" for m in ("io.models", "model"))
    with tempfile.TemporaryDirectory() as scratch:
        model, penguins = Path(scratch) / "m.json", folder / "penguins.csv"
        commands = {
            "--help": ("sys", "--help"),
            "train penguins.csv": (training, "train", penguins, "--target", 1, "-o", model),
            "predict penguins.csv": (predicting, "predict", model, penguins),
            "train adult.data": (training, "train", folder / "adult.data", "-o", model),
        }
        print("| command | whole process, s | after imports, s |\n|---|--:|--:|")
        for name, command in commands.items():
            inner = []
            # A rival of 0 keeps a slow command to one run.
            whole = best_time(lambda c=command: run(*c), rival=0 if "adult" in name else 9)
            print(f"| `{name}` | {whole:.2f} | {min(inner):.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--commands", action="store_true")
    options = parser.parse_args()
    if options.commands:
        time_commands(options.data / "tables")
    else:
        compare(options.data / "tables", options.names or TABLES)
