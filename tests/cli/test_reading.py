"""How the commands read a table."""

import threading

import numpy as np
import pandas as pd
import pyarrow as pa

from widemargin.tables import delimited

FIXED = "-o m.json -C 10 --gamma 0.3 --no-probability --json"
EASY = pd.DataFrame({"a": np.linspace(-2, 2, 40), "y": np.repeat(["no", "yes"], 20)})


def test_threads_limits_the_reader(run, monkeypatch):
    seen, split, cores = set(), delimited._plain_cells, pa.cpu_count()

    def noted(*arguments):
        seen.add(threading.current_thread())
        return split(*arguments)

    monkeypatch.setattr(delimited, "_plain_cells", noted)
    assert run("predict penguins.json penguins.csv --threads 1").lines
    assert seen == {threading.current_thread()}
    assert pa.cpu_count() == cores


def test_a_named_index_in_parquet_is_not_the_target(run):
    EASY.sample(frac=1, random_state=0).rename_axis("key").to_parquet("data")
    assert run(f"train data {FIXED}").json["classes"] == ["no", "yes"]


def test_orange_may_abbreviate_every_type_and_role(run, tmp_path):
    rows = EASY.to_csv(sep="\t", index=False, header=False)
    (tmp_path / "data").write_text(f"a\ty\nc\td\n\tc\n{rows}")
    assert run(f"train data {FIXED}").json["rows"] == 40
