"""widemargin-svm-scale."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from widemargin.cli.libsvm.shell import Arguments, read_data, run, to_number, warn
from widemargin.io.atomic import check_outputs, replacing
from widemargin.io.libsvm.ranges import Ranges, Span, read_ranges, write_ranges
from widemargin.matrix.protocol import spans
from widemargin.tables.libsvm.printer import rounded_lines

USAGE = """\
Usage: widemargin-svm-scale [options] data_file
  -l lower         what each feature's lowest value becomes (default -1)
  -u upper         what its highest value becomes (default 1)
  -y lower upper   scale the labels too, to these limits
  -s range_file    save the ranges
  -r range_file    use saved ranges and limits, in place of this file's own"""

_CHUNK = 2**18  # values scaled and written at a time


def main(words: Sequence[str] | None = None) -> int:
    return run(_scale, words, USAGE)


def _scale(words: Sequence[str]) -> None:
    arguments = Arguments.parse(words, {"l": 1, "u": 1, "y": 2, "s": 1, "r": 1}, files=1)
    source, *others = arguments.files
    if others:
        raise ValueError(f"The scaled rows go to standard output, so write > {others[0]}")
    limits = _limits(arguments.number("l", -1), arguments.number("u", 1))
    label_limits = None
    if given := arguments.values("y"):
        label_limits = _limits(*(to_number(word, "y") for word in given))
    save, restore = arguments.values("s"), arguments.values("r")
    if save and restore:
        raise ValueError("-s and -r cannot be used together.")
    if save:
        check_outputs([save[0]], [source])
    data = read_data(source)
    ranges = own = Ranges.measured(data.rows, limits)
    if restore:
        ranges = read_ranges(Path(restore[0]).read_bytes(), restore[0])
        for index in np.setdiff1d(own.indices, ranges.indices):
            warn(f"feature index {index} of {source} is not in {restore[0]}, so it is left out.")
    if label_limits and ranges.labels is None:
        ranges = replace(ranges, labels=(label_limits, (data.labels.min(), data.labels.max())))
    labels, written = ranges.scaled_labels(data.labels), 0
    if save:
        with replacing(save[0]) as stream:
            stream.write(write_ranges(ranges))
    for part in spans(len(labels), _CHUNK / (data.rows.nnz / len(labels) + ranges.absent.nnz + 1)):
        rows = ranges.scaled_rows(data.rows[part])
        sys.stdout.buffer.write(rounded_lines(labels[part], rows))
        written += rows.nnz
    if written > data.rows.nnz:
        warn(
            f"scaling raised the count of stored values from {data.rows.nnz} to {written}. "
            "To keep sparse, non-negative data sparse, use -l 0."
        )


def _limits(lower: float, upper: float) -> Span:
    if not 0 < upper - lower < math.inf:
        raise ValueError(f"The lower limit {lower:g} must be below the upper limit {upper:g}.")
    return lower, upper
