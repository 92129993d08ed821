"""Decide which weights, groups and other metadata a learner, a splitter or a scorer is given."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from widemargin.model_selection.spaces import prefixed

Metadata = dict[str, Any]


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
