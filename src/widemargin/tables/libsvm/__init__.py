"""LIBSVM's text format for sparse rows, without scikit-learn or pandas."""
