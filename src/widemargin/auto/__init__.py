"""From a raw table to a tuned model.

`frames` reads any frame by its schema, `selection` sets useless columns aside, and `encoding`
imputes, scales and expands the rest. `search` chooses the settings that `estimators` train with.
Prediction needs only a `Preparation` and a `Model`, and neither imports scikit-learn.
"""
