"""One self-contained HTML page about a tuned model.

page = render(model, X, y, title="penguins.csv", account=table.account, left_out=table.left_out)
"""

from widemargin.report.page import render

__all__ = ["render"]
