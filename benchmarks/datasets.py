"""Load, split and scale the public data sets that the benchmarks run on."""

import gzip
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfVectorizer

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
REGRESSION = {"abalone", "cadata", "cpusmall", "flights"}
KEPT_SPARSE = {"reuters_moneyfx"}
TEXTS = {"imdb": 2, "imdb-words": 1, "newsgroups": 1}  # the most words in a term


@dataclass(frozen=True)
class Split:
    X: np.ndarray | sp.csr_matrix
    y: np.ndarray
    X_test: np.ndarray | sp.csr_matrix
    y_test: np.ndarray


def load(folder: Path, name: str) -> Split:
    """Load `folder/NAME.train.xz`, or the table `folder/NAME.csv` with its target last.

    Fashion-MNIST is `fashion-ROWS`, or for odd against even labels `fashion-ROWS-parity`.
    """
    if name.startswith("fashion-"):
        return _fashion_mnist(int(name.split("-")[1]), parity=name.endswith("-parity"))
    if name in TEXTS:
        table = pd.read_csv(folder / f"{name.partition('-')[0]}.csv")
        terms = TfidfVectorizer(min_df=2, sublinear_tf=True, ngram_range=(1, TEXTS[name]))
        return Split(*_split(terms.fit_transform(table.iloc[:, 0]), table.iloc[:, 1].to_numpy(str)))
    X, y, X_test, y_test = _read(folder, name)
    if sp.issparse(X) and name not in KEPT_SPARSE:
        X, X_test = X.toarray(), X_test.toarray()
    elif sp.issparse(X):  # scikit-learn's SVMs refuse 64-bit indices.
        for rows in (X, X_test):
            rows.indices, rows.indptr = sp.safely_cast_index_arrays(rows, np.int32)
    if abs(X).max() > 1.5:
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        span[span == 0] = 1
        X, X_test = (2 * (part - low) / span - 1 for part in (X, X_test))
    if name in REGRESSION:
        y, y_test = ((part - y.mean()) / y.std() for part in (y, y_test))
    return Split(X, y, X_test, y_test)


def _read(folder: Path, name: str) -> list:
    for path in folder.glob(f"{name}.csv*"):
        table = pd.read_csv(path, keep_default_na=False)
        y = table.pop(table.columns[-1]).to_numpy(float if name in REGRESSION else str)
        return _split(np.ascontiguousarray(pd.get_dummies(table), float), y)
    paths = [path for part in ("train", "test") if (path := folder / f"{name}.{part}.xz").exists()]
    if not paths:
        raise SystemExit(f"{folder} has no {name}.train.xz")
    parts = load_svmlight_files([lzma.open(path) for path in paths], zero_based=False)  # noqa: SIM115
    return parts if len(paths) == 2 else _split(*parts)


def _split(X, y) -> list:
    train, test = np.split(np.random.RandomState(0).permutation(len(y)), [4 * len(y) // 5])
    return [X[train], y[train], X[test], y[test]]


def _fashion_mnist(rows: int, parity: bool) -> Split:
    def read(stem: str, header: int) -> np.ndarray:
        packed = (FASHION_MNIST / f"{stem}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    parts = []
    for stem in ("train", "t10k"):
        limit = rows if stem == "train" else None
        labels = read(f"{stem}-labels-idx1", 8)[:limit].astype(float)
        parts += [read(f"{stem}-images-idx3", 16).reshape(-1, 784)[:limit] / 255]
        parts += [labels % 2 if parity else labels]
    return Split(*parts)
