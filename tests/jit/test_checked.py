"""The checked mode, in a process of its own, since it is chosen at import."""

import os
import subprocess
import sys

PROGRAM = """
import numpy as np
import pytest
from widemargin.jit.decorators import compiled, subroutine
from widemargin.jit.parallel import Workers, job, parallel_for
from widemargin.jit.simd import at, lanes, load, put, store
from widemargin.jit.threads import Team


@compiled
def copy(how, array, source, target):
    if how == 0:
        put(array, target, at(array, source))
    elif how == 1:
        array[target] = array[source]
    else:  # The offsets are those of each vector's last element.
        store(array, target + 1 - lanes(array), load(array, source + 1 - lanes(array), 1))


@subroutine
def mark(task: int, worker: int, array: np.ndarray) -> None:
    array[task] = 1


@compiled
def mark_all(queue, array, tasks):
    parallel_for(queue, job(mark, array), tasks, 1e9)


array = np.arange(40.0)
for how in range(3):
    copy(how, array, 39, 39)
    for offsets in [(40, 39), (39, 40), (-41, 39)]:
        with pytest.raises(IndexError):
            copy(how, array, *offsets)
assert array.tolist() == [*range(40)]
for threads in (1, 3):
    with pytest.raises(IndexError), Workers(Team(threads)) as workers:
        mark_all(workers.queue, array, 41)
print("all raised")
"""


def test_a_bad_index_raises(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"WIDEMARGIN_CHECKED": "1"}
    done = subprocess.run(
        [sys.executable, program], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "all raised\n", done.stderr
