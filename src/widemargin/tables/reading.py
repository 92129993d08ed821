"""Read a table whole, to train on it, or in chunks, to predict."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from widemargin.tables.delimited import RowBatch, joined
from widemargin.tables.formats import Contents, contents
from widemargin.tables.inference import Origin
from widemargin.tables.names import match, missing_columns, unique_names
from widemargin.tables.options import Kind, ReadOptions, TableError
from widemargin.tables.parsing import Cells, distinct
from widemargin.tables.schema import Column
from widemargin.tables.source import Location, Source, opened
from widemargin.tables.table import Table, columns_of, read_cells

if TYPE_CHECKING:
    from widemargin.tables.libsvm.data import LibsvmData

CHUNK_CELLS = 1_000_000
_LIBSVM_CELL = 8  # characters
_NO_LABEL = re.compile(r"^(?=[ \t]*+(\d++|qid):)", re.MULTILINE)


def read_table(
    location: Location, options: ReadOptions | None = None, types: Mapping[str, Kind] | None = None
) -> Table | LibsvmData:
    """Read a whole file as a `Table`, or LIBSVM text as sparse rows.

    Parameters
    ----------
    location : str or path-like
        The file, or "-" for standard input. Its content decides the format.
    options : ReadOptions, optional
        Whatever the file itself does not settle.
    types : dict, optional
        The kind of some columns: "number", "category", "date" or "text". The rest are inferred.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "birds.csv")).write_text("mass;sex\\n3,5;m\\n4,25;f\\n")
    ...     read_table(path).frame["mass"].tolist()
    [3.5, 4.25]
    """
    (whole,) = read_chunks(location, None, options, types=types, chunk_cells=None)
    return whole


def read_chunks(
    location: Location,
    kinds: Mapping[str, Kind | Column] | None,
    options: ReadOptions | None = None,
    *,
    types: Mapping[str, Kind] | None = None,
    trained_on: Sequence[str] = (),
    target: str | None = None,
    chunk_cells: int | None = CHUNK_CELLS,
) -> Iterator[Table | LibsvmData]:
    """Read some columns of a file, a chunk at a time. Each chunk's `notes` hold only what is new.

    Parameters
    ----------
    location : str or path-like
        The file, or "-" for standard input. Its content decides the format.
    kinds : dict or None
        The kind or the schema of each column to read. With None, the first chunk settles them all.
    options : ReadOptions, optional
        Whatever the file itself does not settle.
    types : dict, optional
        The kind of some columns: "number", "category", "date" or "text". The rest are inferred.
    trained_on : list of str, optional
        All the columns of the training table. A file without a header is matched by position.
    target : str, optional
        The one of those that such a file may lack, unless it is in `kinds`.
    chunk_cells : int or None, default=1_000_000
        The rough size of a chunk, or None for the whole file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "birds.csv")).write_text("mass;sex\\n3,5;m\\n4,25;f\\n")
    ...     [chunk.names for chunk in read_chunks(path, {"mass": "number"})]
    [['mass']]
    """
    options = options or ReadOptions()
    with opened(location, options) as source:
        if source.format == "libsvm":
            yield from _sparse(source, chunk_cells)
            return
        found = contents(source, options, expected=list(kinds or ()))
        header, typed = found.layout.header, source.format in ("parquet", "arff")
        said: set[str] = set()
        for chunk in _chunks(found, chunk_cells, source.name):
            if not said:
                names = unique_names(header or [""] * found.layout.width)
                if not header and trained_on:
                    names = _names_by_position(chunk, trained_on, target, options, source.name)
                places = _places(chunk, names, kinds, header, source.name)
                schema = columns_of(kinds or types or {}, [*places], source.name)
                schema = schema if kinds else _with_declared(schema, found, places)
            cells = {name: chunk.cells.column(at) for name, at in places.items()}
            origin = Origin(source.name, chunk.lines, found.delimiter, typed, options=options)
            table = read_cells(cells, schema, origin, strict=not said)
            notes = [f"Read {Path(source.name).name} as {found.how}.", *found.notes, *table.notes]
            notes, schema = [note for note in notes if note not in said], table.schema
            said.update(notes if len(said) < 1000 else ())
            marked = None if found.target is None else names[found.target]
            yield replace(table, notes=notes, left_out=chunk.left_out, target=marked)


def _sparse(source: Source, chunk_cells: int | None) -> Iterator[LibsvmData]:
    """A row with no label gets NaN for one."""
    from widemargin.tables.libsvm.data import read_rows  # It loads Numba, which no table needs.

    line, empty, bare = 1, True, bool(_NO_LABEL.search(next(source.blocks(), "")))
    for block in source.blocks(_LIBSVM_CELL * chunk_cells if chunk_cells else -1):
        text = _NO_LABEL.sub("0 ", block) if bare else block
        if len((data := read_rows(text.encode(), source.name, 1, line)).labels):
            if bare:
                absent = np.array([bool(_NO_LABEL.match(row)) for row in block.split("\n")])
                data.labels[absent[data.lines - line]] = np.nan
            empty = False
            yield data
        line += block.count("\n")
    if empty:
        raise TableError(f"{source.name} has no rows of data.")


def _chunks(found: Contents, chunk_cells: int | None, source: str) -> Iterator[RowBatch]:
    held: list[RowBatch] = []
    rows, fits = 0, False
    for batch in found.batches:
        if fits and chunk_cells and rows * found.layout.width >= chunk_cells:
            yield joined(held)
            held, rows = [], 0
        held.append(batch)
        rows, fits = rows + len(batch.lines) + len(batch.left_out), fits or len(batch.lines) > 0
    if rows and not fits:
        line, reason = joined(held).left_out[0]
        problem = f"No row of {source} fits its header: line {line} {reason}."
        raise TableError(problem, ("delimiter", ...), ("skip_lines", ...))
    if not fits:
        raise TableError(f"{source} has a header and no rows. Is that a row?", ("header", False))
    yield joined(held)


def _with_declared(
    given: dict[str, Column], found: Contents, places: Mapping[str, int]
) -> dict[str, Column]:
    """Believe what a file declares, unless the user has given a column another kind."""
    schema = dict(given)
    for name, at in places.items():
        if (own := found.declared.get(at)) and given.get(name, own).kind == own.kind:
            schema[name] = replace(own, name=name)
    return schema


def _empty(cells: Cells) -> bool:
    return not any(distinct(cells)[1])


def _names_by_position(
    chunk: RowBatch,
    trained_on: Sequence[str],
    target: str | None,
    options: ReadOptions,
    source: str,
) -> list[str]:
    width = chunk.cells.num_columns
    numbered = list(trained_on) == unique_names([""] * len(trained_on))
    if not (numbered or options.header is False):
        return unique_names([""] * width)
    if width == len(trained_on) - 1 and target in trained_on:
        return [name for name in trained_on if name != target]
    if width < len(trained_on) or not all(map(_empty, chunk.cells.columns[len(trained_on) :])):
        raise TableError(
            f"{source} has no header and {width} columns, so they cannot be matched with the "
            f"{len(trained_on)} that the model was trained on."
        )
    return list(trained_on)


def _places(
    chunk: RowBatch,
    names: list[str],
    wanted: Mapping[str, object] | None,
    header: object,
    source: str,
) -> dict[str, int]:
    places = {name: at for at, name in enumerate(names)}
    if wanted is None:
        # A margin, or a delimiter at the end of each line, makes a column with no name or values.
        for name, at in reversed(places.copy().items()):
            if name == f"column {at + 1}" and at + bool(header) and _empty(chunk.cells[at]):
                del places[name]
            elif not header:
                break
        return places
    if len(pairs := match(wanted, names)) == len(wanted):
        return {name: places[pairs[name]] for name in wanted}
    problem = missing_columns(wanted, names, source)
    if header:
        raise TableError(problem)
    raise TableError(f"{problem} It has no header. Are its columns in order?", ("header", False))
