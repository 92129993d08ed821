"""Solvers for linear models, which keep a vector of weights and form no kernel values."""
