"""From a raw table to a tuned model.

`frames` reads any frame by its schema, `selection` sets useless columns aside, and
`encoding` imputes, scales and expands the rest. `estimators` tunes a machine on the result.
Prediction needs only a `Preparation` and a `Model`, and neither imports scikit-learn.
"""
