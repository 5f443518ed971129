"""Outcomes, forecasts and backtests, against answers worked out in pandas."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from segmentry import InputError
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.outcomes.history import follow
from segmentry.skills.segmentation.settings import FitSettings
from tests.support import agreement, churners, fading_log, features_of, find_segments, read, scratch


@pytest.fixture(scope="module")
def table():
    return churners()


@pytest.fixture(scope="module")
def log():
    return fading_log()


def segments(fitted):
    return fitted.assigned.segment


def test_segments_follow_an_outcome_that_no_straight_border_could(table):
    mid, rng = table.tenure.between(20, 49), np.random.default_rng(1)
    churn = np.where(rng.random(len(table)) < np.where(mid, 0.7, 0.05), "Yes", "No")
    fitted = find_segments(table.assign(churn=churn), outcome="churn")
    truth = pd.Series(np.digitize(table.tenure, [20, 50]), table.customer_id)
    assert agreement(truth, segments(fitted)) > 0.85
    assert not [p.name for p in fitted.personas.values() if "tenure" not in p.name.lower()]
    assert not any("churn" in name for name in fitted.fit.assigner.preprocessor.features)


def test_the_figures_are_held_out_and_near_the_true_risks(table):
    fitted = find_segments(table, outcome="churn")
    outcome, people = fitted.outcomes.outcome, table.set_index("customer_id")
    risk = 0.04 + 0.5 * ((people.contract == "Monthly") & (people.tenure < 20))
    risk = (risk + 0.35 * (people.support_tickets >= 2)).groupby(segments(fitted)).mean()
    assert outcome.related and 3 <= len(risk) <= 8 and outcome.metric == "AUC"
    assert sum(each.n for each in outcome.by_segment.values()) == 0.3 * len(table)
    assert sum(not e.low <= risk[n] <= e.high for n, e in outcome.by_segment.items()) <= 1
    assert outcome.held_out > outcome.unsegmented - 0.03 > 0.75


def test_held_out_outcomes_do_not_move_the_borders(table):
    fitted = find_segments(table, outcome="churn")
    held = table.customer_id.isin(fitted.assigned.index[round(0.7 * len(table)) :])
    shuffled = np.random.default_rng(0).permutation(table.churn[held])
    changed = table.copy()
    changed.loc[held, "churn"] = shuffled
    again = find_segments(changed, outcome="churn")
    assert segments(again).equals(segments(fitted))
    assert again.outcomes.outcome.held_out < 0.6 < fitted.outcomes.outcome.held_out


@pytest.mark.parametrize("seed", range(3))
def test_an_outcome_that_nothing_predicts_is_called_unrelated(table, seed):
    noise = np.random.default_rng(seed).permutation(table.churn)
    fitted = find_segments(table.assign(churn=noise)[:600], outcome="churn")
    outcome = fitted.outcomes.outcome
    assert not outcome.related and fitted.outcomes.at_risk is None
    assert set(outcome.expected.values()) == {outcome.overall.rate}
    assert any("Nothing in the data was shown to foretell" in w for w in fitted.warnings)


def test_a_column_that_gives_it_away_is_left_out_unless_it_is_kept(table):
    leaky = table.assign(exit_fee=25 * (table.churn == "Yes"))[:800]
    fitted = find_segments(leaky, outcome="churn")
    assert any("exit_fee gives churn away" in warning for warning in fitted.warnings)
    assert fitted.outcomes.outcome.unsegmented < 0.92
    kept = find_segments(leaky, outcome="churn", constraints="keep exit_fee")
    assert kept.outcomes.outcome.held_out > 0.99


def test_blank_outcomes_get_a_segment_and_count_in_no_rate(table):
    fitted = find_segments(
        table.assign(churn=table.churn.mask(table.index >= 1000)), outcome="churn"
    )
    assert len(segments(fitted)) == len(table) and fitted.outcomes.outcome.overall.n == 300


def test_a_number_and_a_level_can_be_the_outcome(table):
    rng, table = np.random.default_rng(0), table.drop(columns="churn")[:800]
    score = find_segments(table.assign(nps=rng.normal(table.tenure / 10, 1)), outcome="NPS")
    means = [each.rate for each in score.outcomes.outcome.by_segment.values()]
    assert score.outcomes.outcome.metric == "R²" and np.ptp(means) > 4

    status = np.where(table.tenure < 15, rng.choice(["gone", "paused"], 800), "active")
    status = np.where(rng.random(800) < 0.2, rng.choice(["gone", "paused", "active"], 800), status)
    outcome = find_segments(table.assign(status=status), outcome="status=Gone").outcomes.outcome
    assert outcome.related and outcome.overall.rate == pytest.approx(
        (status == "gone").mean(), abs=0.06
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "chrun"}, "churn"),
        ({"outcome": "churn=Maybe"}, "Maybe"),
        ({"outcome": "tenure=4"}, "holds numbers"),
        ({"outcome": "customer_id"}, "customer_id"),
        ({"forecast": "lapse"}, "needs a log"),
        ({"forecast": "lapse", "outcome": "churn"}, "not both"),
    ],
)
def test_an_outcome_that_cannot_be_used_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        find_segments(table[:300], **options)


def test_too_few_known_outcomes_are_refused(table):
    with pytest.raises(InputError, match="known for 50 customers"):
        find_segments(table[:50], outcome="churn")


def test_a_purpose_names_the_outcome_and_limits_hold(table):
    fitted = find_segments(
        table[:800], purpose="Segments that differ in churn", k=4, max_share=0.45
    )
    shares = segments(fitted).value_counts(normalize=True)
    assert fitted.outcomes.outcome.related and len(shares) == 4 and shares.max() <= 0.45


def test_a_describing_column_gets_its_rate_with_wilsons_interval(table):
    fitted = find_segments(table[:400], describe_only=["churn"])
    (measure,) = fitted.outcomes.described
    left = table.set_index("customer_id").churn[:400].eq("Yes").groupby(segments(fitted))
    for n, own in left:
        found = measure.by_segment[n]
        wanted = (own.mean(), *proportion_confint(own.sum(), len(own), method="wilson"))
        assert (found.rate, found.low, found.high) == pytest.approx(wanted, abs=1e-5)


def past_of(log, plan, built):
    settings = FitSettings(data="log", horizon=60)
    return follow(sql.connect(scratch()), read(log)[0], plan, built.features, settings)[0]


def test_changing_the_future_changes_no_feature_at_the_cut_off(log):
    past = past_of(log, *(planned := features_of(log)))
    later = (log.timestamp > past.cut_off) & (log.timestamp < log.timestamp.max())
    other = log.assign(amount=log.amount.mask(later, 3 * log.amount))
    changed = past_of(other[~later | (log.index % 2 == 0)], *planned)
    pd.testing.assert_frame_equal(changed.features, past.features)
    assert not changed.spent.equals(past.spent)


def test_the_backtest_counts_who_came_back_and_what_they_spent(log):
    (backtest,) = find_segments(log, horizon=60).outcomes.backtests
    later = log.timestamp.dt.date > backtest.cut_off
    spent = log[later].groupby("customer_id").amount.sum().reindex(log[~later].customer_id.unique())
    assert (log.timestamp.max().date() - backtest.cut_off).days == 60
    assert backtest.came_back.overall.n == len(spent)
    assert backtest.came_back.overall.rate == pytest.approx(spent.notna().mean(), abs=1e-5)
    assert backtest.spent.overall.rate == pytest.approx(spent.fillna(0).mean(), rel=1e-5)


def test_rows_after_the_as_of_date_show_what_each_segment_went_on_to_do(log):
    fitted = find_segments(log, as_of="2024-09-30", horizon=60)
    then = log[log.timestamp.between("2024-10-01", "2024-11-29 23:59:59")]
    came = pd.Series(segments(fitted).index.isin(then.customer_id)).groupby(segments(fitted).values)
    rates = {n: each.rate for n, each in fitted.outcomes.backtests[-1].came_back.by_segment.items()}
    assert rates == pytest.approx(came.mean().to_dict(), abs=1e-5)


def test_a_forecast_orders_segments_by_what_they_then_do(log):
    known = log.timestamp < "2024-11-01"
    fitted = find_segments(log[known], forecast="lapse", horizon=60)
    outcome = fitted.outcomes.outcome
    lapsed = pd.Series(
        ~segments(fitted).index.isin(log[~known].customer_id), segments(fitted).index
    )
    said = segments(fitted).map(outcome.expected)
    assert outcome.related and outcome.rfm is not None
    assert said.corr(lapsed.groupby(segments(fitted)).transform("mean")) > 0.9


def test_too_short_a_history_names_the_longest_horizon_that_would_do(log):
    short = log[log.timestamp < "2024-04-10"]
    with pytest.raises(InputError, match=r"longest --horizon that would do is 50\b"):
        find_segments(short, forecast="spend", horizon=51)
    assert find_segments(short, forecast="spend", horizon=50).outcomes.outcome.related
