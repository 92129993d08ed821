"""One self-contained HTML page about a tuned model."""

from widemargin.report.page import render

__all__ = ["render"]
