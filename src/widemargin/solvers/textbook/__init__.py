"""Solvers for teaching and comparison."""
