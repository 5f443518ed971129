"""The evidence, the ranking, and the solutions that are kept."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_moons

from benchmarks.cases import SHORT
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.evidence.select import select
from segmentry.skills.segmentation.evidence.stability import (
    Halves,
    adjusted_rand,
    mutual_information,
    refitted_stability,
)
from segmentry.skills.segmentation.fit import search
from segmentry.skills.segmentation.simulate import Kind, simulate_log
from segmentry.skills.segmentation.strategies.algorithms import Clusterer
from segmentry.skills.segmentation.strategies.recommender import recommend
from tests.support import agreement, churners, find_segments, load


@given(st.integers(0, 1000), st.integers(2, 6))
def test_the_measures_equal_scikit_learns(seed, k):
    a, b = np.random.default_rng(seed).integers(0, k, (2, 40))
    assert adjusted_rand(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))
    assert mutual_information(a, b) == pytest.approx(metrics.mutual_info_score(a, b), abs=1e-12)


def test_a_segment_that_both_halves_lack_is_not_stable():
    whole, halves = np.repeat([0, 1, 2], [100, 90, 10]), Halves.drawn(200, 0)
    coarser = whole.clip(max=1)
    first, _, small = halves.stability(whole, [coarser, coarser])
    assert first == 1 and small < 0.2
    assert halves.stability(whole, [whole, None]).max() < 0.6


def test_a_cut_that_could_lie_anywhere_is_not_called_stable():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 2_000)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    thirds = (angle // (2 * np.pi / 3)).astype(int)

    def cut(points, rows):
        labels = Clusterer(points[rows], 0).labels("graded", 3)
        return labels[metrics.pairwise_distances_argmin(points, points[rows])]

    assert refitted_stability(thirds, partial(cut, ring), 0).mean() < 0.75
    assert refitted_stability(thirds, partial(cut, ring + 5 * np.eye(3)[thirds, :2]), 0).min() == 1


DATA = {
    "a table": lambda: (churners(300).drop(columns="churn"), {}),
    "short histories": lambda: (SHORT["tastes, 10 events"](400, 0)[0], {}),
    "an outcome": lambda: (churners(600), {"outcome": "churn"}),
}


@pytest.mark.parametrize("name", DATA)
def test_the_order_of_the_candidates_changes_no_rank(name, monkeypatch):
    pools = []
    monkeypatch.setattr(search, "select", lambda pool, *_: pools.append(pool) or select(pool))
    data, options = DATA[name]()
    found = find_segments(data, **options)
    ranked = [each.evidence for each in select(pools[0])]
    for seed in range(3):
        shuffled = [pools[0][n] for n in np.random.default_rng(seed).permutation(len(ranked))]
        assert [each.evidence for each in select(shuffled)] == ranked
    assert len(found.fit.solutions) >= 2 and all(each.why for each in found.fit.solutions)


def test_a_choice_between_two_sizes_that_are_as_good_lowers_the_stability(monkeypatch):
    """Each cut of a line comes out again. Which of them is chosen does not."""
    rng = np.random.default_rng(0)
    line = pd.DataFrame(rng.uniform(0, 9, (600, 1)) + rng.normal(size=(600, 2)) / 9).add_prefix("m")

    def fickle(pool, preferred=None):
        wanted = 6 if pool[0].problem.whole else 3
        return [e for e in select(pool) if (e.evidence.k, e.evidence.candidate.k) == (wanted,) * 2]

    assert find_segments(line, k=3).verdict.stability > 0.85
    monkeypatch.setattr(search, "select", fickle)
    assert find_segments(line).verdict.stability < 0.7


def test_the_losers_differ_in_view_and_their_models_are_stored(segment):
    kinds = [Kind(1, favourites=(n % 2,), hour=7 + 6.5 * (n // 2)) for n in range(6)]
    log, truth = simulate_log(kinds, 600, 45_000)
    result = segment(log)
    features, found = result.features.set_index("entity"), {}
    models = load(result.folder, "model/solutions.json")
    for solution, model in zip(result.solutions, models, strict=True):
        segments = Assigner.model_validate(model).assign(features).segment
        shares = segments.value_counts(normalize=True).sort_index()
        assert solution.shares == pytest.approx(shares.tolist(), abs=0.02)
        found[solution.view] = segments
    assert result.solutions[0].n_segments == result.n_segments == 6
    assert agreement(truth // 2, found["timing"]) > 0.95
    assert agreement(truth % 2, found["department mix"]) > 0.95
    assert "by “timing”: 3 segments, natural groups" in (result.folder / "report.html").read_text()


def test_the_recommended_algorithm_depends_on_the_data():
    moons = make_moons(500, noise=0.05, random_state=0)[0]
    ball = np.random.default_rng(0).normal(size=(500, 6))
    first, second = (next(iter(recommend(points, 0))) for points in (moons, ball))
    assert first == "dbscan" != second
