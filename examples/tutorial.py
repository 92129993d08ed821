"""Draw the pictures in docs/tutorial.md: `python examples/tutorial.py docs/images`."""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import make_circles

from widemargin import SVC, plot
from widemargin.kernels import RBF

X, y = make_circles(300, noise=0.14, factor=0.5, random_state=0)
X_new, y_new = make_circles(2000, noise=0.14, factor=0.5, random_state=1)


def rings() -> Figure:
    figure = Figure(figsize=(4.8, 4), layout="constrained")
    plot.data(X, y, ax=figure.add_subplot()).set_aspect("equal")
    return figure


def side_by_side(models: dict[str, SVC]) -> Figure:
    figure = Figure(figsize=(3.5 * len(models) + 1.2, 3.9), layout="constrained")
    panels = figure.subplots(1, len(models))
    for ax, (name, model) in zip(panels, models.items(), strict=True):
        plot.boundary(model.fit(X, y), X, y, ax=ax)
        facts = f"{len(model.support_)} support vectors, {model.score(X_new, y_new):.1%} right"
        ax.set(title=f"{name}\n{facts}", xlabel="", ylabel="", xticks=[], yticks=[])
        ax.get_legend().set_visible(ax is panels[-1])
    return figure


def solvers() -> Figure:
    names = ["smo", "simple-smo", "gd", "sgd"]
    # Each is fitted twice, so that the time on show holds no compiling.
    models = [SVC(kernel=RBF(sigma=0.5), solver=name, random_state=0) for name in names]
    models = [model.fit(X, y).fit(X, y) for model in models]
    figure = Figure(figsize=(8.5, 4.4), layout="constrained")
    plot.convergence(models, against="time", ax=figure.add_subplot())
    return figure


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    costs = {f"C = {C}": SVC(C=C, kernel=RBF(sigma=0.5)) for C in (0.1, 1, 1000)}
    widths = {f"sigma = {sigma}": SVC(kernel=RBF(sigma=sigma)) for sigma in (0.05, 0.5, 2)}
    kernels = {"linear": SVC(kernel="linear"), "RBF": SVC(kernel=RBF(sigma=0.5))}
    pictures = {
        "rings": rings(),
        "kernels": side_by_side(kernels),
        "cost": side_by_side(costs),
        "sigma": side_by_side(widths),
        "solvers": solvers(),
    }
    for name, figure in pictures.items():
        figure.savefig(folder / f"{name}.png", dpi=80)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "images"))
