"""Class labels, in one type and with one spelling for each class."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from widemargin.tables.names import listed
from widemargin.tables.schema.spellings import canonical


def as_labels(y: Any) -> Any:
    """Give labels as a NumPy array of their own type, whatever dtype or library held them."""
    if y is None:
        return None
    labels = np.asarray(y)
    if (blank := np.asarray(pd.isna(np.asarray(y, object)))).any():
        raise ValueError(f"y has no value in row {blank.argmax()}. Leave such rows out.")
    held = pd.api.types.infer_dtype(labels.ravel()) if labels.dtype == object else None
    if held in ("integer", "boolean", "floating", "mixed-integer-float"):
        return np.array(labels.tolist())
    if held == "date":
        return labels.astype("datetime64[D]")
    if held not in (None, "string", "empty"):
        kinds = sorted({type(label).__name__ for label in labels.ravel()})
        raise ValueError(
            f"Labels must be all numbers, all text or all dates, but y holds {listed(kinds)}. "
            "Convert them, as y.astype(str) does."
        )
    return labels


def spelt_alike(labels: Any, classes: Iterable[Any] = ()) -> Any:
    """Give True and TRUE, or 1 and +1, one spelling: a known class's, or else the commonest."""
    if labels is None or pd.api.types.infer_dtype(labels.ravel()) != "string":
        return labels
    counts, known = Counter(labels.ravel().tolist()), [c for c in classes if isinstance(c, str)]
    rarest_first = [word for word, _ in reversed(counts.most_common())]
    usual = {canonical(word): word for word in [*rarest_first, *known]}
    meant = {word: word if word in known else usual[canonical(word)] for word in counts}
    words = np.array([meant[word] for word in labels.ravel().tolist()], object)
    return words.astype(str if labels.dtype.kind == "U" else labels.dtype).reshape(labels.shape)
