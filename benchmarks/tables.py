"""Time the reading of a 100 MB CSV file, beside `pandas.read_csv`.

python benchmarks/tables.py [--megabytes 100]
"""

import argparse
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import added_memory, describe_machine

from widemargin.tables.reading import read_chunks, read_table

KINDS = {f"x{n}": "number" for n in range(12)} | {"day": "date", "job": "text", "label": "text"}
ROUNDS = 3  # The fastest counts.
READERS = {
    "read_table": read_table,
    "read_chunks": lambda path: deque(read_chunks(path, KINDS), maxlen=0),
    "pandas.read_csv": lambda path: pd.read_csv(path, parse_dates=["day"]),
}


def write(path: Path, megabytes: int) -> None:
    """Write eight columns of fractions (one with blanks), four of counts, a date and two words."""
    rng, count = np.random.default_rng(0), 50_000
    frame = pd.DataFrame({f"x{n}": rng.normal(0, 100, count).round(4) for n in range(8)})
    frame["x0"] = frame["x0"].mask(rng.random(count) < 0.05)
    frame = frame.assign(
        **{f"x{n}": rng.integers(0, 5000, count) for n in range(8, 12)},
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, count), "D"),
        job=rng.choice(["clerk", "farmer", "teacher, retired", "nurse"], count),
        label=rng.choice(["yes", "no"], count),
    )
    header, body = frame.to_csv(index=False).split("\n", 1)
    size = megabytes * 10**6
    body *= size // len(body) + 1
    path.write_text(f"{header}\n{body[: body.rindex(chr(10), 0, size) + 1]}")


def measure(reader: str, path: Path) -> tuple[float, float]:
    began = time.perf_counter()
    memory = added_memory(lambda: READERS[reader](path))
    return time.perf_counter() - began, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "table.csv"), parser.parse_args().megabytes)
        results: dict[str, list[tuple[float, float]]] = {reader: [] for reader in READERS}
        for reader in [*READERS] * ROUNDS:
            with ProcessPoolExecutor(1) as process:  # Each starts with no freed memory to reuse.
                results[reader].append(process.submit(measure, reader, path).result())
    for reader, rounds in results.items():
        print("{:16} {:5.2f} s {:6.0f} MB".format(reader, *min(rounds)))


if __name__ == "__main__":
    main()
