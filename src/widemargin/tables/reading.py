"""Read a table whole, to train on it, or in chunks, to predict."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from widemargin.tables.columns import Typist, words_of
from widemargin.tables.formats import Batch, Cells, Contents, contents
from widemargin.tables.names import listed, match, suggestion, unique_names
from widemargin.tables.options import Kind, ReadOptions, TableError
from widemargin.tables.source import Location, Source, opened
from widemargin.tables.table import Table

if TYPE_CHECKING:
    from widemargin.libsvm.data import LibsvmData

CHUNK_CELLS = 1_000_000
_LIBSVM_CELL = 8  # characters


def read_table(location: Location, options: ReadOptions | None = None) -> Table | LibsvmData:
    """Read a file, or standard input for "-", and find each column's kind."""
    (whole,) = read_chunks(location, None, options, chunk_cells=None)
    return whole


def read_chunks(
    location: Location,
    kinds: Mapping[str, Kind] | None,
    options: ReadOptions | None = None,
    *,
    trained_on: Sequence[str] = (),
    target: str | None = None,
    levels: Mapping[str, Collection[str]] | None = None,
    decimal_commas: bool = False,
    chunk_cells: int | None = CHUNK_CELLS,
) -> Iterator[Table | LibsvmData]:
    """Read the columns in `kinds`, as those kinds and under those names, a chunk at a time.

    Other columns are ignored, and a missing one is an error. With None for `kinds`, the first chunk
    settles the columns and their kinds. A chunk's `frame` has no rows where all of them were left
    out, and its `account` holds only what no earlier chunk said.

    A file without a header is matched by position with `trained_on`, the names of all the columns
    of the training table. It may lack the `target`, unless that is in `kinds`. With a text column's
    known `levels`, a cell that differs from one only as "male." does from "Male" is read as it.
    If that table had `decimal_commas`, a file that shows no mark but has "1,234" is refused.
    """
    options = options or ReadOptions()
    with opened(location, options) as source:
        if source.format == "libsvm":
            yield from _sparse(source, chunk_cells)
            return
        found = contents(source, options, expected=list(kinds or ()))
        # A row must read the same whatever rows are beside it, so only known levels mend a slip.
        known = {name: (levels or {}).get(name, ()) for name in kinds or ()}
        typist = Typist(source.name, options, found.delimiter, known, decimal_commas)
        names = unique_names(found.header or [""] * found.width)
        forced = kinds or {names[at]: kind for at, kind in found.declared.items()}
        said: set[str] = set()
        for chunk in _chunks(found, chunk_cells):
            if not said:
                _check_rows(chunk, source.name)
                if not found.header and trained_on:
                    names = _names_by_position(chunk, trained_on, target, options, source.name)
                if kinds is None:
                    places = {names[at]: at for at in _used(chunk, found.header)}
                else:
                    places = _places(list(kinds), names, source.name, bool(found.header))
            cells = {name: chunk.columns[at] for name, at in places.items()}
            frame, forced, notes = typist.typed(cells, chunk.lines, forced)
            account = [note for note in found.account + notes if note not in said]
            said.update(account[:10] if len(said) < 100 else ())
            yield Table(
                source.name, frame, forced, chunk.lines, chunk.left_out, account, cells,
                typist.missing, "," in typist.marks.values(),
            )  # fmt: skip


def _sparse(source: Source, chunk_cells: int | None) -> Iterator[LibsvmData]:
    from widemargin.libsvm.data import read_rows  # It loads Numba, which no table needs.

    line, empty = 1, True
    for block in source.blocks(_LIBSVM_CELL * chunk_cells if chunk_cells else -1):
        if len((data := read_rows(block.encode(), source.name, 1, line)).labels):
            empty = False
            yield data
        line += block.count("\n")
    if empty:
        raise TableError(f"{source.name} has no rows of data.")


def _chunks(found: Contents, chunk_cells: int | None) -> Iterator[Batch]:
    held: list[Batch] = []
    rows = 0
    for batch in found.batches:
        if chunk_cells and rows * found.width >= chunk_cells:
            yield _joined(held, found.width)
            rows = 0
        held.append(batch)
        rows += len(batch.lines) + len(batch.left_out)
    yield _joined(held, found.width)


def _joined(batches: list[Batch], width: int) -> Batch:
    """Make one batch of them, and empty the list to free their memory."""
    if not batches:
        return Batch(np.zeros(0, dtype=np.int64), [""] * width, [])
    columns: list[Cells] = [
        "".join(parts) if isinstance(parts[0], str) else np.concatenate(parts)
        for parts in zip(*(batch.columns for batch in batches), strict=True)
    ]
    left_out = sorted(row for batch in batches for row in batch.left_out)
    lines = np.concatenate([batch.lines for batch in batches])
    batches.clear()
    return Batch(lines, columns, left_out)


def _used(chunk: Batch, header: list[str] | None) -> Sequence[int]:
    """A margin, or a delimiter at the end of each line, makes a column with no name or values."""
    used = [at for at, c in enumerate(chunk.columns) if (header and header[at]) or not _empty(c)]
    return used if header else range(used[-1] + 1)


def _empty(cells: Cells) -> bool:
    return not any(map(str.strip, words_of(cells)))


def _check_rows(batch: Batch, source: str) -> None:
    if len(batch.lines):
        return
    if batch.left_out:
        line, reason = batch.left_out[0]
        raise TableError(
            f"No row of {source} fits its header: line {line} {reason}. "
            "Check the --delimiter, and --skip-lines if there is a title."
        )
    raise TableError(f"{source} has a header and no rows. If that is a row, use --no-header.")


def _names_by_position(
    chunk: Batch, trained_on: Sequence[str], target: str | None, options: ReadOptions, source: str
) -> list[str]:
    width = len(chunk.columns)
    numbered = list(trained_on) == unique_names([""] * len(trained_on))
    if not (numbered or options.header is False):
        return unique_names([""] * width)
    if width == len(trained_on) - 1 and target in trained_on:
        return [name for name in trained_on if name != target]
    if width < len(trained_on) or not all(map(_empty, chunk.columns[len(trained_on) :])):
        raise TableError(
            f"{source} has no header and {width} columns, so they cannot be matched with the "
            f"{len(trained_on)} that the model was trained on."
        )
    return list(trained_on)


def _places(wanted: list[str], names: list[str], source: str, has_header: bool) -> dict[str, int]:
    pairs = match(wanted, names)
    if absent := [name for name in wanted if name not in pairs]:
        advice = suggestion(absent[0], [name for name in names if name not in pairs.values()])
        if not has_header:
            advice = " It seems to have no header. To match columns by position, use --no-header."
        noun = "column" if len(absent) == 1 else "columns"
        raise TableError(f"{source} lacks the {noun} {listed(absent)}.{advice}")
    place = {name: at for at, name in enumerate(names)}
    return {name: place[pairs[name]] for name in wanted}
