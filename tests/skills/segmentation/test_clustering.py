import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_blobs, make_circles

from benchmarks import noise
from benchmarks.cases import LOGS, NOISE
from segmentry.skills.segmentation.evidence.valley_test import valley_between
from segmentry.skills.segmentation.features.resample import smooth_counts
from segmentry.skills.segmentation.models.discriminant import telling_columns
from segmentry.skills.segmentation.runs.identity import merged_before, number_segments
from segmentry.skills.segmentation.simulate import Kind, simulate_log
from segmentry.skills.segmentation.strategies.algorithms import METHODS, Clusterer
from tests.support import agreement, find_segments


def table(points):
    return pd.DataFrame(points).add_prefix("m")


def truth_of(labels):
    return pd.Series(labels, [str(n + 1) for n in range(len(labels))])


@pytest.mark.parametrize("name", ["life cycle", "another measure", "many levels", "one small"])
def test_planted_segments_are_found_wherever_they_live(name):
    log, truth = LOGS[name](700, 0)
    found = find_segments(log)
    assert agreement(truth, found.assigned.segment) > 0.9 and found.verdict.structure == "natural"


@pytest.mark.parametrize("name", NOISE)
def test_noise_is_not_called_natural(name):
    assert find_segments(NOISE[name](500, 1)).verdict.structure != "natural"


def test_a_very_sharp_feature_does_not_hide_those_that_part_the_closest_groups():
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    points = rng.normal(size=(600, 3)) + np.array([[0, 0, 0], [0, 5, 0], [200, 0, 0]])[labels]
    assert {0, 1} <= set(telling_columns(points, labels))


def test_a_round_cloud_cut_in_five_is_constructive():
    verdict = find_segments(table(np.random.default_rng(0).normal(size=(400, 10))), k=5).verdict
    assert verdict.structure == "constructive" and len(verdict.segments) == 5
    assert not any(evidence.trusted for evidence in verdict.segments.values())


def test_curved_groups():
    points, labels = make_circles(500, noise=0.04, factor=0.45, random_state=0)
    assert agreement(truth_of(labels), find_segments(table(points)).assigned.segment) > 0.98


def test_a_lopsided_pair_of_bells_stays_a_pair_and_says_why():
    points, labels = make_blobs([520, 80], centers=[[0, 0, 0, 0], [9, 9, 0, 9]], random_state=0)
    found = find_segments(table(points * [3, 1, 1, 1]))
    assert agreement(truth_of(labels), found.assigned.segment) > 0.98
    assert "--max-share" in found.fit.notes[0]


def test_the_users_size_limit_deepens_with_lineage():
    points, _ = make_blobs([400, 100], centers=[[0, 0], [15, 15]], random_state=0)
    found = find_segments(table(points), max_share=0.35)
    assert found.assigned.segment.value_counts(normalize=True).max() <= 0.35
    assert {(part.depth, part.natural) for part in found.fit.lineage.values()} >= {
        (0, True),
        (1, False),
    }


def test_a_few_extremes_are_flagged_and_do_not_become_a_segment():
    points, labels = make_blobs(600, centers=[[10, 10], [20, 10], [15, 20]], random_state=0)
    points[:4] *= 400
    found = find_segments(table(points))
    assert (
        found.assigned.segment.nunique() == 3
        and agreement(truth_of(labels)[4:], found.assigned.segment) > 0.98
    )
    assert set(found.assigned.index[found.assigned.outlier]) == {"1", "2", "3", "4"}


def test_mixed_columns_with_gaps():
    rng = np.random.default_rng(0)
    points, labels = make_blobs(450, centers=[[0, 0, 0], [7, 7, 0], [0, 7, 7]], random_state=0)
    frame = table(points).mask(rng.random(points.shape) < 0.05)
    frame["plan"] = np.where(rng.random(450) < 0.8, np.array(["a", "b", "c"])[labels], "d")
    frame["sex"] = rng.choice(["f", "m"], 450)
    assert agreement(truth_of(labels), find_segments(frame).assigned.segment) > 0.9


@pytest.mark.parametrize("k", [2, 3, 5])
def test_a_requested_k_is_exact(blobs, k):
    assert find_segments(blobs, k=k).assigned.segment.nunique() == k


def test_the_literal_rule_takes_the_best_silhouette(cloud):
    found = find_segments(cloud, k_selection="silhouette")
    assert found.assigned.segment.nunique() == max(found.fit.k_scores, key=found.fit.k_scores.get)


def test_row_order_changes_no_label(cloud):
    order = np.random.default_rng(1).permutation(len(cloud))
    first, second = (
        find_segments(rows.reset_index(drop=True)).assigned.segment
        for rows in (cloud, cloud.iloc[order])
    )
    assert (
        second[[str(n + 1) for n in range(len(cloud))]].tolist()
        == first[[str(n + 1) for n in order]].tolist()
    )


def test_confidence_is_low_on_a_border_and_high_in_the_heart():
    points, _ = make_blobs(600, centers=[[0, 0], [6, 0]], random_state=0)
    points[:2] = [[3, 0], [0, 0]]
    confidence = find_segments(table(points)).assigned.confidence
    assert confidence["1"] < 0.9 < 0.99 < confidence["2"]


@pytest.mark.parametrize("method", METHODS)
def test_every_algorithm_recovers_plain_blobs(method):
    points, labels = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    assert metrics.adjusted_rand_score(labels, Clusterer(points, 0).propose(method, 3)) > 0.95


@given(st.integers(0, 1000), st.integers(1, 30))
def test_the_halves_of_one_bell_have_no_valley(seed, width):
    points = np.random.default_rng(seed).normal(size=(300, width))
    halves = Clusterer(points, seed).propose("kmeans", 2)
    assert not valley_between(points[halves == 0], points[halves == 1], curved=width <= 3).is_real
    points[:150, 0] += 8
    assert valley_between(points[:150], points[150:]).is_real


def test_numbers_persist_merges_are_repeated_and_new_ones_are_never_reused():
    old_parts = pd.Series(np.repeat([1, 2, 3, 4, 3], [30, 30, 40, 5, 15]))
    parts = pd.Series(np.repeat([9, 8, 7, 7, 6], [30, 30, 40, 5, 15]))
    before = pd.DataFrame({"part": old_parts, "segment": old_parts.map({1: 4, 2: 4, 3: 0, 4: 2})})
    assert merged_before(parts.to_numpy(), before) == {9: 4, 8: 4, 7: 0}
    assert number_segments(parts.replace(8, 9), [before.segment], 5) == {9: 4, 7: 0, 6: 5}


@pytest.mark.parametrize(("each", "seed"), [(1.5, 0), (1.5, 1), (2, 2), (2, 3)])
@pytest.mark.parametrize("shop", [noise.steady, noise.coming_and_going])
def test_those_who_came_once_are_no_natural_group(shop, each, seed):
    log = shop(2_000, each, seed)[lambda rows: rows.columns.drop("department", errors="ignore")]
    verdict = find_segments(log).verdict
    assert not any(evidence.natural for evidence in verdict.segments.values())


def test_a_valley_that_the_reference_shows_too_is_no_evidence():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, (400, 2)), rng.normal([5, 0], 1, (400, 2))
    alike = np.vstack([rng.normal(0, 1, (1500, 2)), rng.normal([5, 0], 1, (1500, 2))])
    assert not valley_between(a, b, reference=alike).is_real
    assert valley_between(a, b, reference=rng.normal([2.5, 0], 2, (3000, 2))).is_real


def test_few_events_still_show_groups_that_differ_in_amount():
    log, truth = simulate_log([Kind(1), Kind(1, ticket=600)], 1_500, 3_000, seed=0)
    found = find_segments(log)
    assert found.verdict.structure == "natural"
    assert agreement(truth, found.assigned.segment) > 0.85


@pytest.mark.parametrize("least", [0, 1])
def test_the_references_counts_have_one_peak_and_the_datas_mean(least):
    rng = np.random.default_rng(0)
    counts = least + rng.poisson(rng.choice([8, 40], 3_000))
    drawn = smooth_counts(counts, 20_000, rng)
    assert drawn.min() >= least and drawn.mean() == pytest.approx(counts.mean(), rel=0.15)
    low, middle, high = np.histogram(drawn - least, [5, 11, 17, 23, 37, 43])[0][[0, 2, 4]]
    assert middle > min(low, high)
