"""LIBSVM's data, model and range files, without scikit-learn or pandas."""
