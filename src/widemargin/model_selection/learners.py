"""What any learner is, and which weights, groups and other metadata it is given."""

from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import has_fit_parameter

from widemargin.model_selection.spaces import prefixed

Metadata = dict[str, Any]


def tags_of(learner: Any) -> Tags:
    return get_tags(learner if hasattr(learner, "__sklearn_tags__") else BaseEstimator())


def is_pairwise(learner: Any) -> bool:
    """Tell whether the learner takes a square matrix, with a column for each training row."""
    return bool(tags_of(learner).input_tags.pairwise)


def kind_of(learner: Any, y: Any) -> str | None:
    """Give "classifier", "regressor" or another type. Failing a tag, go by the targets."""
    kind = tags_of(learner).estimator_type
    if kind is not None or y is None:
        return kind
    return "regressor" if type_of_target(y).startswith("continuous") else "classifier"


def unfitted(learner: Any) -> Any:
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise TypeError(f"A learner is an object with fit and predict methods, not {learner!r}.")
    return clone(learner, safe=False)


def default_space(learner: Any, X: Any, y: Any) -> dict[str, Any]:
    """Ask a learner, or the last step of a pipeline, for a space that suits the data."""
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        rows = clone(learner[:-1]).fit_transform(X, y) if len(learner) > 1 else X
        return prefixed(name, default_space(last, rows, y))
    if not hasattr(learner, "default_space"):
        raise ValueError(
            f"{type(learner).__name__} has no default space. "
            "Give one, such as space={'C': LogRange(0.01, 100)}."
        )
    return learner.default_space(X, y)


def routing_is_on() -> bool:
    return get_config()["enable_metadata_routing"]


def follows_requests(consumer: Any) -> bool:
    """Tell whether scikit-learn's metadata routing decides what this object is given."""
    return routing_is_on() and hasattr(consumer, "get_metadata_routing")


def router(owner: Any, **consumers: tuple[Any, str]) -> MetadataRouter:
    """Describe a `fit` that calls the named method of each consumer."""
    routes = MetadataRouter(owner=owner)
    for name, (consumer, method) in consumers.items():
        mapping = MethodMapping().add(caller="fit", callee=method)
        routes.add(method_mapping=mapping, **{name: consumer})
    return routes


def search_router(owner: Any, learner: Any, cv: Any, metric: Any) -> MetadataRouter:
    """Describe a cross-validation."""
    return router(
        owner, estimator=(learner, "fit"), splitter=(cv, "split"), scorer=(metric, "score")
    )


def requested(consumer: Any, method: str, metadata: Metadata) -> Metadata:
    """Give the arguments that a method requests, under its own names for them."""
    if not metadata:
        return {}
    routes = router("widemargin", consumer=(consumer, method))
    return dict(routes.route_params(caller="fit", params=metadata)["consumer"][method])


def require_routed(routes: Any, params: Metadata) -> None:
    """Refuse metadata that would reach nothing. `routes` is a router, or an object that has one."""
    if params and not routing_is_on():
        raise TypeError(
            f"Cannot pass on {', '.join(params)}: that needs "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    process_routing(routes, "fit", **params)


def fit_arguments(learner: Any, metadata: Metadata) -> Metadata:
    """Without routing, `fit` gets the weights, and the groups if it takes them.

    In a pipeline, that is the last step's.
    """
    if follows_requests(learner):
        return requested(learner, "fit", metadata)
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return prefixed(name, fit_arguments(last, metadata))
    grouped = "groups" in metadata and has_fit_parameter(learner, "groups")
    names = ("sample_weight", "groups") if grouped else ("sample_weight",)
    return {name: metadata[name] for name in names if name in metadata}
