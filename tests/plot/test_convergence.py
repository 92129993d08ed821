import pytest
from oracle import blobs

from widemargin import SVC, load, plot, save

X, Y = blobs(0, [30, 30, 30], 1.5)


@pytest.mark.parametrize("against", ["iteration", "time"])
def test_lines_end_at_each_models_objective_and_gap(ax, against):
    models = [SVC(solver=solver).fit(X, Y) for solver in ("smo", "gd")]
    assert plot.convergence(models, against=against, ax=ax) is ax
    objectives, gaps = ([line.get_ydata()[-1] for line in side.lines] for side in ax.figure.axes)
    assert objectives == pytest.approx([model.objective_ for model in models])
    assert gaps == [model.gap_ for model in models]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["smo", "gd"]


def test_one_model_shows_its_whole_history(ax):
    model = SVC(solver="gd").fit(X, Y > 0)
    (line,) = plot.convergence(model, ax=ax).lines
    assert line.get_ydata().tolist() == model.history_["objective"].tolist()
    assert line.get_xdata()[-1] == model.n_iter_[0]


def test_models_may_be_named(ax):
    model = SVC().fit(X, Y)
    plot.convergence({"$_$": model, "_b": model}, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$_$", "_b"]


def test_a_loaded_model_has_no_history(tmp_path):
    save(SVC().fit(X, Y), tmp_path / "model.json")
    with pytest.raises(ValueError, match="a model file does not keep it"):
        plot.convergence(load(tmp_path / "model.json"))
