import numpy as np
import pytest

from real2sim.scenario.sweeps.search import TOLERANCE, Search


def searched(passes, dimensions, budget):
    search = Search(dimensions, budget, 0)
    while points := search.ask():
        search.verdicts += map(passes, points)
    return search, np.array([(search.points[a], search.points[b]) for a, b in search.gaps()])


@pytest.mark.parametrize("edge", np.random.default_rng(0).uniform(0.02, 0.98, 4))
def test_one_value_is_bracketed_to_a_hundredth_in_nine_runs(edge):
    search, ((passed, failed),) = searched(lambda point: bool(point[0] < edge), 1, 40)
    assert passed < edge <= failed and failed - passed <= TOLERANCE and len(search.points) == 9


def test_a_curved_boundary_is_traced_more_closely_than_by_a_grid_of_as_many_runs():
    _, gaps = searched(lambda point: bool(np.hypot(*point) < 0.8), 2, 64)
    middles = gaps.mean(axis=1)
    assert np.abs(np.hypot(*middles.T) - 0.8).mean() < 0.5 / 7 / 4
    assert np.diff(np.sort([0, np.pi / 2, *np.arctan2(*middles.T)])).max() < 0.3


def test_an_island_is_found_and_invalid_runs_are_no_side_of_a_boundary():
    _, gaps = searched(lambda point: None if point[0] > 0.9 else bool(not 0.15 < point[0] < 0.35), 1, 40)
    assert sorted(gaps.mean(axis=1).ravel()) == pytest.approx([0.15, 0.35], abs=TOLERANCE)


def test_it_ends_early_where_everything_passes():
    search, gaps = searched(lambda _: True, 2, 500)
    assert len(search.points) < 20 and not len(gaps)
