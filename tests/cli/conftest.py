import functools
import io
import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from widemargin.cli import inputs
from widemargin.cli.app import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        assert self.status == 0, self.err
        return self.out.splitlines()


def _run(command, *more):
    out, err, status = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([*command.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
    out.seek(0)
    return Result(status, out.read(), err.getvalue())


@pytest.fixture(scope="session")
def penguins_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "penguins.json"
    assert _run("train --target species --C 1 --gamma 0.1 -o", path, PENGUINS).status == 0
    return path


@pytest.fixture
def run(tmp_path, monkeypatch, penguins_model):
    """Run a command in a folder that holds penguins.csv, and its model penguins.json."""
    monkeypatch.chdir(tmp_path)
    for file in (PENGUINS, penguins_model):
        shutil.copy(file, tmp_path)
    return _run


@pytest.fixture
def small_chunks(monkeypatch):
    small = functools.partial(inputs.read_chunks, chunk_cells=10)
    monkeypatch.setattr(inputs, "read_chunks", small)
