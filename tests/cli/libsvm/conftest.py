import shutil
import subprocess
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def ours(capsys):
    """Run one of our commands, as in `ours("train -c 2 data")`."""

    def run(line):
        name, *words = line.split()
        status = import_module(f"widemargin.cli.libsvm.{name}").main(words)
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def theirs():
    """Run one of LIBSVM's own programs in the same way."""
    if not shutil.which("svm-train"):
        pytest.skip("LIBSVM's programs are not installed (Debian's libsvm-tools)")

    def run(line):
        done = subprocess.run(f"svm-{line}".split(), capture_output=True, text=True, check=False)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Work in a folder of data files: `two`, `four` and `real`, each also `.t`, `.k` and `.k.t`.

    `.t` is a test file, and `.k` holds a precomputed kernel. The test file has an unseen index.
    """
    monkeypatch.chdir(tmp_path)
    for name, text in _FILES.items():
        Path(name).write_text(text)


def _text(labels, rows, first, zeros):
    return "".join(
        f"{label:g} {' '.join(f'{j}:{x:g}' for j, x in enumerate(row, first) if x or zeros)}\n"
        for label, row in zip(labels.tolist(), rows.tolist(), strict=True)
    )


def _files():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 5)) * (random.random((200, 5)) < 0.8)
    X[:80, -1] = 0
    signal = X[:, 0] + X[:, 1] / 2 + random.normal(size=len(X)) / 2
    ranks = signal.argsort().argsort() * 4 // len(X)
    targets = {"two": np.sign(signal), "four": np.array([7, -2, 30, 4])[ranks], "real": signal}
    distances = np.square(X[:, None] - X[:80]).sum(axis=2)
    kernel = np.column_stack([np.arange(1, len(X) + 1), np.exp(-distances / 4)])
    for name, y in targets.items():
        for ending, part in (("", slice(80)), (".t", slice(80, None))):
            yield name + ending, _text(y[part], X[part], 1, zeros=False)
            yield f"{name}.k{ending}", _text(y[part], kernel[part], 0, zeros=True)


_FILES = dict(_files())
