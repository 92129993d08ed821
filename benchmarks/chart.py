"""Draw the README's speed chart from the table in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (\S+) \| `SVC\((C=\d+), gamma=[\d.]+\)` \|(?:[^|]*\|){3} ([\d.]+)x", re.M)

rows = sorted(ROW.findall((DOCS / "performance.md").read_text("utf-8")), key=lambda r: float(r[2]))
figure = Figure(figsize=(7, 4.4), layout="constrained")
ax = figure.subplots()
bars = ax.barh(
    [f"{name}, {C}" for name, C, _ in rows], [float(r[2]) for r in rows], color="#0072b2"
)
ax.bar_label(bars, [f"{ratio}x" for *_, ratio in rows], padding=3)
ax.axvline(1, color="black", linewidth=1)
ax.set(xlabel="the fastest peer's time over widemargin's", title="SVC.fit, RBF kernel, two cores")
ax.spines[["top", "right"]].set_visible(False)
ax.margins(y=0.01)
figure.savefig(DOCS / "images" / "speed.png", dpi=110)
