import numpy as np
import pytest

from widemargin.optimize.search import Compass, Genetic, Grid, ParticleSwarm

SEARCHES = [Genetic(random_state=0), ParticleSwarm(random_state=0), Grid(), Compass(halvings=5)]
CENTRE = np.array([0.3, 0.65, 0.42, 0.77])


def bowl(point):
    return np.square(point - CENTRE[: len(point)]).sum()


def rastrigin(points):
    x = 10.24 * (points - CENTRE)
    return (10 + x * x - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def rosenbrock(points):
    x = 1 + 4.096 * (points - CENTRE)
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
class TestEverySearch:
    @pytest.mark.parametrize("budget", [1, 2, 7, 100])
    def test_keeps_to_the_budget_and_the_cube(self, search, budget):
        seen = []
        found = search.minimize(lambda x: seen.append(x) or bowl(x), 3, budget)
        assert 1 <= len(seen) <= budget
        assert 0 <= np.min(seen) <= np.max(seen) <= 1
        assert found.value == bowl(found.x) == min(map(bowl, seen))
        assert found.history.tolist() == np.minimum.accumulate([bowl(x) for x in seen]).tolist()

    def test_finds_the_bottom_and_repeats(self, search):
        first, second = (search.minimize(bowl, 2, 900) for _ in range(2))
        assert first.x == pytest.approx(CENTRE[:2], abs=0.02)
        assert first.history.tolist() == second.history.tolist()

    def test_tries_the_start(self, search):
        assert search.minimize(bowl, 4, 5, start=CENTRE).value == 0

    def test_avoids_nan(self, search):
        found = search.minimize(lambda x: np.nan if x[0] > 0.4 else bowl(x), 2, 400)
        assert found.value < 0.01


@pytest.mark.parametrize("kind", [Genetic, ParticleSwarm])
@pytest.mark.parametrize("function", [rastrigin, rosenbrock])
def test_beats_random_search(kind, function):
    seeds = range(7)
    ours = [kind(random_state=s).minimize_batches(function, [None] * 4, 3000).value for s in seeds]
    blind = [function(np.random.default_rng(s).random((3000, 4))).min() for s in seeds]
    assert 3 * np.median(ours) < np.median(blind)


def test_a_grid_visits_each_cell_once_and_spends_the_rest_on_free_axes():
    batches = []
    Grid().minimize_batches(lambda p: batches.append(p) or p[:, 0], [3, None], 31)
    (points,) = batches
    assert [len(np.unique(axis)) for axis in points.T] == [3, 10]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grid().minimize(bowl, 0, 5), "dimensions"),
        (lambda: Grid().minimize(bowl, 2, 0), "budget"),
        (lambda: Grid().minimize(bowl, 2, 5, start=[0.5, 2]), "start"),
        (lambda: Genetic(population=1), "population"),
        (lambda: ParticleSwarm(inertia=2), "inertia"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
