from widemargin.progress import search_bar, shown
from widemargin.watch import Watch


def test_a_finished_fit_shows_no_stale_gap(capsys):
    with shown(watch := Watch(), tol=1e-3):
        watch.report(problem := object(), 1.3)
        watch.report(problem, 0)
    text = capsys.readouterr().err
    assert "100%" in text
    assert "gap" not in text


def test_a_search_that_ends_early_shows_a_full_bar(capsys):
    with search_bar(60, "[red]") as update:
        update(18, 0.5)
    assert "18/18 best [red] 0.5" in capsys.readouterr().err
