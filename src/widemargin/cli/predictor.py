"""A model file, opened for prediction. Only a multiclass wrapper needs scikit-learn for that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import Array, is_sparse
from widemargin.auto.encoding import Preparation, SparseScaling
from widemargin.auto.summary import Summary
from widemargin.cli.options import PlaceOptions, Task
from widemargin.io import document
from widemargin.io.document import AutoRecord, MachineRecord, WrapperRecord
from widemargin.io.exports import widened
from widemargin.io.preparations import parts_of
from widemargin.kernels import Precomputed
from widemargin.linear_model import LinearModel
from widemargin.matrix.binding import Placement
from widemargin.model import Model


@dataclass(frozen=True)
class Predictor:
    model: Model | LinearModel
    """For a wrapper, that of its first member."""
    record: MachineRecord | None = None
    preparation: Preparation | None = None
    summary: Summary | None = None
    wrapper: Any = None

    @classmethod
    def open(cls, path: str, place: PlaceOptions | None = None) -> Predictor:
        place = place or PlaceOptions()
        placement = Placement(place.threads, place.device, place.scheduler)
        found = document.read_file(path)
        with document.reported_as_damage(path):
            opened = cls(found) if isinstance(found, Model) else cls._of(found, placement)
        return replace(opened, model=replace(opened.model, placement=placement))

    @classmethod
    def _of(cls, record: document.LearnerRecord, placement: Placement) -> Predictor:
        if isinstance(record, WrapperRecord):
            from widemargin.io.models import learner_of

            wrapper = learner_of(record)
            for member in wrapper.estimators_:
                machine = getattr(member, "machine_", member)
                machine.set_params(
                    **{k: v for k, v in vars(placement).items() if k in vars(machine)}
                )
            return replace(cls._of(record.members[0], placement), wrapper=wrapper)
        if isinstance(record, AutoRecord):
            preparation, model = parts_of(record)
            return cls(model, record.machine, preparation, record.summary)
        return cls(record.restored(), record)

    @property
    def classes(self) -> Array | None:
        return self.model.classes if self.wrapper is None else self.wrapper.classes_

    @property
    def task(self) -> Task:
        if self.model.purpose == "novelty":
            return "novelty"
        return "regression" if self.classes is None else "classification"

    @property
    def n_features(self) -> int:
        return self.preparation.n_features if self.preparation else self.model.n_features

    @property
    def names(self) -> list[str] | None:
        """The columns that it was trained on, if they had names."""
        if self.preparation is None:
            return self.record.feature_names if self.record else None
        return [c.name for c in self.preparation.columns] if self.preparation.named else None

    @property
    def may_lack_index_0(self) -> bool:
        """Tell whether its LIBSVM text may have counted from 0, with nothing in that column."""
        if isinstance(self.model, LinearModel):
            return False
        assumed = self.model.first_index == 1 and not self.model.first_index_given
        return assumed and not isinstance(self.model.kernel, Precomputed)

    @property
    def takes_wider_rows(self) -> bool:
        """Tell whether an index that training never saw adds to distances, as it does in LIBSVM.

        Scaling drops such an index, as svm-scale does, and a linear model has no weight for it.
        """
        encoding = self.preparation and self.preparation.encoding
        raw = encoding is None or (
            isinstance(encoding, SparseScaling) and not len(encoding.numbers)
        )
        by_vectors = isinstance(self.model, Model) and not isinstance(
            self.model.kernel, Precomputed
        )
        return raw and self.wrapper is None and by_vectors

    def predict(self, X: Any) -> Array:
        if self.wrapper is not None:
            return self.wrapper.predict(X)
        model, rows = self._prepared(X)
        return model.predict(rows)

    def probabilities(self, X: Any) -> tuple[Array, Array]:
        """Give the predictions too, from one pass over the support vectors."""
        if self.wrapper is not None:
            return self.wrapper.predict(X), self.wrapper.predict_proba(X)
        model, rows = self._prepared(X)
        probabilities = model.probabilities(rows)
        return np.asarray(model.classes)[probabilities.argmax(axis=1)], probabilities

    def _prepared(self, X: Any) -> tuple[Model | LinearModel, Any]:
        if is_sparse(X) and X.shape[1] > self.n_features and self.takes_wider_rows:
            assert isinstance(self.model, Model)
            return widened(self.model, np.arange(self.n_features), X.shape[1]), X
        if self.preparation is not None:
            return self.model, self.preparation.transform(X)
        return self.model, X if is_sparse(X) else np.ascontiguousarray(X, float)
