"""LIBSVM's model and range files, without scikit-learn or pandas."""
