"""DuckDB's features against the same figures worked out in pandas."""

from datetime import datetime
from typing import get_args
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.outliers_influence import variance_inflation_factor

from segmentry.skills.segmentation.features import gates, scores
from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.preprocessing import fit_preprocessor, fit_scalers
from segmentry.skills.segmentation.features.statistics import Builder
from segmentry.skills.segmentation.scoring.drift import holm
from tests.support import features_of

AS_OF = datetime(2025, 11, 30, 12)


@pytest.fixture(scope="module")
def built(shop):
    log = shop[0].assign(age=lambda rows: rows.customer_id.str[-2:].astype(int) + 18)
    plan, built = features_of(log, AS_OF, detailed=True)
    past = log[log.timestamp <= AS_OF].copy()
    past["ago"] = (pd.Timestamp(AS_OF).normalize() - past.timestamp.dt.normalize()).dt.days
    return plan, built, past


def longest_run(periods):
    best = run = 0
    for period in range(max(periods, default=0) + 1):
        run = run + 1 if period in set(periods) else 0
        best = max(best, run)
    return best


def wine(rows):
    return rows[rows.department == "wine"]


def gaps(rows):
    return pd.Series(np.diff(np.unique(rows.ago)))


BY_HAND = {
    "event_count": len,
    "active_days_90d": lambda rows: rows.ago[rows.ago < 90].nunique(),
    "days_since_last": lambda rows: rows.ago.min(),
    "days_since_first": lambda rows: rows.ago.max(),
    "mean_gap_days": lambda rows: gaps(rows).mean(),
    "gap_irregularity": lambda rows: gaps(rows).std() / gaps(rows).mean(),
    "pct_events_30d": lambda rows: (rows.ago < 30).mean(),
    "sum_amount_30d": lambda rows: rows.amount[rows.ago < 30].sum(),
    "typical_amount": lambda rows: np.exp(np.log(rows.amount[rows.amount > 0]).mean()),
    "std_amount": lambda rows: rows.amount.std(),
    "pct_negative_amount": lambda rows: (rows.amount < 0).mean(),
    "pct_count_department_wine": lambda rows: len(wine(rows)) / len(rows),
    "pct_sum_department_wine": lambda rows: (
        wine(rows).amount.clip(0).sum() / rows.amount.clip(0).sum()
    ),
    "sum_department_wine": lambda rows: wine(rows).amount.sum(),
    "max_department_wine": lambda rows: wine(rows).amount.max(),
    "freq_department_wine": lambda rows: wine(rows).ago.nunique(),
    "trend_count_department_wine": lambda rows: (
        np.where(wine(rows).ago < 164, 1, -1).sum() / len(rows)
    ),
    "streak_department_wine": lambda rows: longest_run(list(wine(rows).ago // 30)),
    "n_unique_department": lambda rows: rows.department.nunique(),
    "pct_morning": lambda rows: rows.timestamp.dt.hour.between(5, 11).mean(),
    "pct_night": lambda rows: 1 - rows.timestamp.dt.hour.between(5, 21).mean(),
    "pct_weekend": lambda rows: (rows.timestamp.dt.day_of_week >= 5).mean(),
    "peak_hour": lambda rows: rows.timestamp.dt.hour.mode().min(),
    "age": lambda rows: rows.age.iloc[0],
}


@pytest.mark.parametrize("name", BY_HAND)
def test_feature_equals_pandas(built, name):
    _, made, past = built
    expected = {key: BY_HAND[name](rows) for key, rows in list(past.groupby("customer_id"))[:60]}
    np.testing.assert_allclose(
        made.features.loc[list(expected), name], list(expected.values()), atol=1e-6
    )


def test_all_eight_builders_run_and_every_row_is_accounted_for(built, shop):
    plan, made, past = built
    assert {feature.builder for feature in plan.features} == {*get_args(Builder)} - {
        "own_aggregate",
        "text_meaning",
    }
    assert (made.rows_used, made.set_aside) == (
        len(past),
        {"after the as-of time": len(shop[0]) - len(past)},
    )


def test_row_order_changes_nothing(shop):
    shuffled = shop[0].sample(frac=1, random_state=0).reset_index(drop=True)
    pd.testing.assert_frame_equal(
        features_of(shop[0])[1].features, features_of(shuffled)[1].features, check_exact=True
    )


def test_refunds_that_cancel_out_odd_labels_and_missing_cells():
    plan, made = features_of(
        'user_id,date,amount,"it\'s ""kind"""\n'
        "a,2024-01-01,6.46,Tea\na,2024-01-20,-6.46, tea \nb,2024-01-02,-1,{x}');--\n"
        "b,2024-01-03,2,TEA\nb,2024-01-04,2,Tea\n,2024-01-03,5,Tea\nc,,5,Tea\n"
    )
    features = made.features
    assert made.set_aside == {"no entity": 1, "no time": 1}
    assert not np.isinf(features.to_numpy()).any()
    assert features.sum_amount.sort_index().tolist() == [0, 3, 0]
    assert features['pct_count_it\'s "kind"_Tea']["a"] == 1
    assert not any(feature.statistic == "day_part" for feature in plan.features)  # dates alone


def test_a_log_of_one_day_has_no_life_cycle(shop):
    log = shop[0].assign(
        timestamp=lambda rows: (
            rows.timestamp - rows.timestamp.dt.normalize() + AS_OF.replace(hour=0)
        )
    )
    plan, _ = features_of(log)
    assert "life cycle" not in plan.views and {"value", "timing"} <= set(plan.views)


def test_repeated_rows_of_a_table_are_counted_once(blobs):
    _, made = features_of(pd.concat([blobs, blobs.head(3)], ignore_index=True))
    assert (len(made.features), made.set_aside) == (150, {"repeats an entity's row": 3})


def attributes(table):
    return [
        Feature(name=name, label=name, view="attributes", statistic="attribute") for name in table
    ]


@given(st.lists(st.floats(-1e12, 1e12) | st.none(), min_size=12, max_size=60))
def test_taming_is_finite_and_keeps_order(values):
    table = pd.DataFrame({"x": values, "y": range(len(values))}, dtype=float)
    points = fit_preprocessor(fit_scalers(attributes(table), table), table).points(table)
    assert np.isfinite(points).all()
    assert (np.diff(points[table.x.dropna().sort_values().index, 0]) >= 0).all()


def test_a_gap_is_filled_from_the_other_features_and_extremes_are_flagged():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(np.repeat([[0, 0], [9, 9]], 200, axis=0)), columns=["x", "y"])
    table.loc[399, "y"], table.loc[0, "x"] = np.nan, -500
    space = fit_preprocessor(fit_scalers(attributes(table), table), table)
    points = space.points(table)
    assert abs(points[399, 1] - points[200:399, 1].mean()) < 0.6
    assert np.flatnonzero(space.extreme(table)).tolist() == [0]


def test_gates_remove_a_copy_but_not_what_the_segments_correlate():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 3)) + np.repeat([[0, 0, 0], [12, 12, 0]], 300, axis=0)
    points = np.column_stack([points, points[:, 2] + rng.normal(0, 0.05, 600)])
    assert np.corrcoef(points.T)[0, 1] > 0.95
    residuals, worth = gates.within_clusters(points, 0), np.array([1, 1, 0.5, 0.9])
    assert gates.remove_correlated(residuals, worth) == {2: 3}
    assert gates.remove_high_vif(residuals, worth, 10) == [2]
    design = np.column_stack([np.ones(len(residuals)), residuals])
    np.testing.assert_allclose(
        gates.vif_table(residuals),
        [variance_inflation_factor(design, n + 1) for n in range(residuals.shape[1])],
        rtol=1e-2,
    )


def test_both_scores_prefer_features_that_share_a_pattern():
    rng = np.random.default_rng(0)
    points = np.column_stack(
        [rng.normal(size=(600, 1)) + rng.normal(0, 0.3, (600, 4)), rng.normal(0, 0.9, 600)]
    )
    for score in (scores.pca_scores(points), scores.autoencoder_scores(points, 0)):
        assert score[:4].min() > 0.7 > 0.3 > score[4]


def test_a_category_with_thousands_of_levels_equals_pandas(shop):
    rng = np.random.default_rng(0)
    rare = pd.Series(rng.integers(0, 50_000, len(shop[0]))).astype(str).radd("b")
    log = shop[0].assign(brand=rare.mask(rng.random(len(rare)) < 0.2, "Acme").to_numpy())
    plan, built = features_of(log, category_column=["brand"])
    assert "brand" not in plan.main.levels
    by_customer = log.groupby("customer_id").brand
    found = built.features.sort_index()
    assert np.allclose(found.pct_count_brand_Acme, by_customer.agg(lambda b: (b == "Acme").mean()))
    assert np.array_equal(found.n_unique_brand, by_customer.nunique())


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holms_correction_is_statsmodels(p_values):
    from statsmodels.stats.multitest import multipletests

    with patch("gc.collect"):
        assert holm(np.array(p_values)) == pytest.approx(multipletests(p_values, method="holm")[1])
