"""Cross-validation, tuning and multiclass wrappers, for any learner with `fit` and `predict`."""
