"""From a raw table to a tuned model.

`survey` decides what each column is, `frames` turns the table into numbers, and `encoding`
imputes, scales and expands them. `estimators` tunes a machine on the result. Prediction needs only
a `Preparation` and a `Model`, and neither imports scikit-learn.
"""
