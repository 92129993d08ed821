"""A `Preparation` to and from its record in a model file."""

import numpy as np

from widemargin.auto.encoding import MISSING, Encoding, Preparation, SparseScaling
from widemargin.io.document import AutoRecord, SparsePreparation, TablePreparation
from widemargin.io.records import require
from widemargin.model import Model
from widemargin.tables.schema import used


def preparation_record(preparation: Preparation) -> TablePreparation | SparsePreparation:
    encoding = preparation.encoding
    if isinstance(encoding, SparseScaling):
        numbers, scales = encoding.numbers.tolist(), encoding.scales.tolist()
        return SparsePreparation(encoding.width, numbers, scales)
    arrays = encoding.fills, encoding.centres, encoding.scales, encoding.indicators
    return TablePreparation(preparation.columns, preparation.named, *(a.tolist() for a in arrays))


def parts_of(record: AutoRecord) -> tuple[Preparation, Model]:
    """Rebuild both, and check that they belong together."""
    saved, model = record.preparation, record.machine.restored()
    preparation = _table(saved) if isinstance(saved, TablePreparation) else _sparse(saved)
    require(preparation.encoding.width == model.n_features, "its parts differ in width")
    return preparation, model


def _table(record: TablePreparation) -> Preparation:
    columns, names = used(record.columns), {column.name for column in record.columns}
    require(len(names) == len(record.columns) and bool(columns), "its columns are not distinct")
    numbers = np.flatnonzero([column.kind != "category" for column in columns])
    fills, centres, scales = map(np.array, (record.fills, record.centres, record.scales))
    sizes = {len(part) for part in (numbers, fills, centres, scales)}
    require(len(sizes) == 1, "its scaling has the wrong size")
    known = all(
        place < len(columns) and MISSING <= code < len(columns[place].levels)
        for place, code in record.indicators
    )
    require(known, "its indicators do not match its columns")
    indicators = np.array(record.indicators, np.intp).reshape(-1, 2)
    encoding = Encoding(numbers, fills, centres, scales, indicators)
    return Preparation(record.columns, record.named, encoding)


def _sparse(record: SparsePreparation) -> Preparation:
    numbers = np.array(record.columns, np.intp)
    rising = bool((np.diff(numbers, append=record.width) > 0).all())
    require(rising and len(record.scales) == len(numbers), "its scaling has the wrong shape")
    return Preparation((), False, SparseScaling(record.width, numbers, np.array(record.scales)))
