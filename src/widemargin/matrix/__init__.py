"""Kernel matrices. Only this layer knows where and how kernel values are computed."""
