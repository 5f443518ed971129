"""What the data is guessed to mean, against the totals that pandas gives for the right rows."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.meanings import cases, orders, spend, survey, understood, versions
from tests.support import agreement, find_segments, saved, scratch

RNG = np.random.default_rng(0)
LOG = orders()
MARKED = (RNG.random(len(LOG)) < 0.2) & LOG.customer_id.duplicated()
AGENTS = ["Mozilla/5.0 (X11; Linux) Firefox/127.0", "Mozilla/5.0 (compatible; AhrefsBot/7.0)"]


@pytest.mark.parametrize(
    "column, cells",
    [
        ("IsDeleted", MARKED),
        ("del_flag", np.where(MARKED, "Y", None)),
        ("_sdc_deleted_at", LOG.placed.where(MARKED)),
        ("record_status", np.where(MARKED, "Deleted", "Live")),
        ("is_test_order", MARKED.astype(int)),
        ("environment", np.where(MARKED, "sandbox", "production")),
        ("livemode", ~MARKED),
        ("is_bot", MARKED),
        ("ua", np.take(AGENTS, MARKED.astype(int))),
    ],
)
def test_marked_rows_are_left_out_and_the_told_line_brings_them_back(column, cells):
    log = LOG.assign(**{column: cells})
    read = understood(log)
    assert read.totals() == spend(LOG[~MARKED])
    assert sum(read.table.set_aside.values()) == MARKED.sum()
    question = next(q for q in read.table.interpretation.told if "left out" in q.sentence)
    lower = 1 - LOG.amount[~MARKED].sum() / LOG.amount.sum()
    assert f"{MARKED.sum()} rows of {len(LOG)}" in question.text and f"{lower:.0%}" in question.text
    assert understood(log, dictionary=question.answers["they count"]).totals() == spend(LOG)


@pytest.mark.parametrize("column", ["test", "is_archived"])
def test_a_mark_that_may_mean_something_else_is_asked_about_once(column):
    log = LOG.assign(**{column: MARKED})
    read = understood(log)
    (question,) = read.asked
    assert read.totals() == spend(LOG) and question.sentence in read.table.warnings
    for words, rows in (("they count", LOG), ("they are left out", LOG[~MARKED])):
        answered = understood(log, dictionary=question.answers[words])
        assert answered.totals() == spend(rows) and not answered.asked


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_log_and_a_plain_table_raise_no_question(seed):
    rng, log = np.random.default_rng(seed), orders(seed=seed)
    lines = log.loc[log.index.repeat(rng.integers(1, 4, len(log)))].reset_index(drop=True)
    lines = lines.assign(
        amount=rng.lognormal(3, 1, len(lines)).round(2),
        shipped=lines.placed + pd.Timedelta(days=2),
        updated_at=lines.placed + pd.to_timedelta(rng.integers(0, 1e6, len(lines)), "s"),
        card_type=rng.choice(["debit", "credit"], len(lines)),
        channel=rng.choice(["in store", "take out", "web"], len(lines), p=[0.6, 0.39, 0.01]),
        arm=rng.choice(["test", "control"], len(lines)),
    )
    people = pd.DataFrame(
        {
            "height": rng.normal(170, 9, 300),
            "weight": rng.normal(75, 9, 300),
            "children": rng.poisson(1, 300),
            "test_result": rng.random(300) < 0.3,
            "plan": rng.choice(["monthly", "yearly"], 300),
            "fee": rng.normal(30, 4, 300),
        }
    )
    for data in (log, lines, people):
        read = understood(data)
        assert [q.sentence for q in read.table.interpretation.told if q.taken] == []
        assert read.table.rows == len(data)
    assert not understood(log).asked and not understood(people).asked


@pytest.mark.parametrize("stamp", ["dwh_loaded_at", "x7", None])
def test_copies_from_several_syncs_count_once(stamp):
    copies = LOG.loc[LOG.index.repeat(RNG.integers(1, 4, len(LOG)))]
    turn = pd.to_timedelta(copies.groupby("order_id").cumcount(), "h")
    copies = copies.assign(**{stamp: pd.Timestamp("2026-02-01") + turn} if stamp else {})
    read = understood(copies.sample(frac=1, random_state=0))
    assert read.totals() == spend(LOG) and read.plan.roles.time == "placed"


def test_the_newest_state_of_a_row_stands_even_if_that_is_its_deletion():
    first = LOG.assign(is_deleted=False, synced_at=pd.Timestamp("2026-01-01"))
    again = first.assign(is_deleted=MARKED, synced_at=pd.Timestamp("2026-01-02"))[::2]
    gone = again.order_id[again.is_deleted]
    assert understood(pd.concat([first, again])).totals() == spend(LOG[~LOG.order_id.isin(gone)])


@pytest.mark.parametrize("as_of", [None, "2025-02-01"])
def test_a_versioned_table_is_joined_as_of_the_time(as_of):
    terms, when = versions(), pd.Timestamp(as_of or "2100-01-01")
    holding = terms[(terms.ab <= when) & ~(terms.bis <= when)].set_index("customer_id")
    path = scratch() / "terms.csv"
    terms.to_csv(path, index=False)
    joined = understood(LOG, related=path, as_of=as_of).features.credit.dropna()
    assert len(joined) > 30 and joined.to_dict() == holding.credit[joined.index].to_dict()
    alone = understood(path, as_of=as_of)
    assert alone.plan.roles.kind == "table" and alone.totals("credit") == holding.credit.to_dict()


def test_a_balance_shows_which_rows_are_money_in_whatever_they_are_called():
    log = LOG.sort_values("placed").assign(kierunek=RNG.choice(["WPLYW", "OBC"], len(LOG)))
    signed = log.amount * np.where(log.kierunek == "WPLYW", 1, -1)
    log["saldo"] = (5000 + signed.groupby(log.customer_id).cumsum()).round(2)
    out = log.assign(amount=log.amount * (log.kierunek == "OBC"))
    assert understood(log).totals() == spend(out)
    unsure = log.drop(columns="saldo").replace({"WPLYW": "credit", "OBC": "debit"})
    (question,) = understood(unsure).asked
    line = question.answers["only the money that goes out is spending"]
    assert understood(unsure, dictionary=line).totals() == spend(out)


def test_only_won_deals_count_but_a_lost_bet_is_asked_about():
    state = RNG.choice(["Won", "Lost", "Open"], len(LOG))
    won = LOG.assign(amount=LOG.amount * (state == "Won"))
    assert understood(LOG.assign(deal_stage=state)).totals() == spend(won)
    bets = understood(LOG.assign(result=state))
    assert bets.totals() == spend(LOG) and len(bets.asked) == 1


def test_amounts_for_unlike_periods_are_brought_to_a_month():
    monthly, months = RNG.normal(50, 5, 300).round(), RNG.choice([1, 3, 12], 300)
    billing = pd.Series(months).map({1: "Monthly", 3: "Quarterly", 12: "Annual"})
    table = pd.DataFrame({"price": monthly * months, "billing": billing})
    prices = understood(table).features.price.rename(int).sort_index()
    assert np.allclose(prices, monthly)


def test_a_snapshot_at_zero_is_no_activity():
    months = pd.date_range("2024-01-01", periods=12, freq="MS")
    rows = [
        (f"c{n:04}", m, 30.0 * (at <= n % 12) + n) for n in range(60) for at, m in enumerate(months)
    ]
    log = pd.DataFrame(rows, columns=["customer_id", "period", "amount"])
    log["amount"] *= log.amount >= 30 + log.customer_id.str[1:].astype(int)
    last = log[log.amount > 0].groupby("customer_id").period.max()
    assert understood(log).totals("days_since_last") == (months[-1] - last).dt.days.to_dict()


def test_addresses_ignore_case_and_other_ids_are_asked_about():
    typed = LOG.customer_id.where(~MARKED, LOG.customer_id.str.upper())
    mailed = understood(LOG.assign(customer_id=typed + "@example.org")).totals()
    assert mailed == {f"{who}@example.org": total for who, total in spend(LOG).items()}
    coded = understood(LOG.assign(customer_id=typed))
    assert len(coded.features) == typed.nunique() and "case" in coded.asked[0].text


def test_rows_with_only_a_device_can_be_given_to_its_one_user():
    log = LOG.assign(device_id="d-" + LOG.customer_id, customer_id=LOG.customer_id.mask(MARKED))
    (question,) = understood(log).asked
    assert understood(log, dictionary=question.answers["they are that one's"]).totals() == spend(
        LOG
    )


def test_json_in_a_cell_is_read_even_where_a_key_first_comes_late():
    log = orders(customers=700)
    cells = [json.dumps({"page": {"kind": "a"}})] * 5_200
    cells += [json.dumps({"revenue": amount}) for amount in log.amount[5_200:]]
    read = understood(saved(log.drop(columns="amount").assign(props=cells).to_csv(index=False)))
    totals = {who: total for who, total in read.totals("sum_props.revenue").items() if total}
    assert totals == spend(log[5_200:])


@pytest.mark.parametrize("column", ["wave", "quarter", "month", "__index_level_0__"])
def test_a_batch_or_an_index_is_no_feature(column):
    table, _ = survey()
    batch = np.arange(len(table)) * 3 // len(table)
    cells = {
        "wave": batch + 11,
        "quarter": np.take(["2023 Q4", "2024 Q1", "2024 Q2"], batch),
        "month": np.take(["2024-01-01", "2024-02-01", "2024-03-01"], batch),
        "__index_level_0__": np.arange(len(table)) * 2,
    }
    read = understood(saved(table.assign(**{column: cells[column]}).to_csv(index=False)))
    assert list(read.features) == list(table) and column in read.table.warnings[0]


def test_a_column_that_restates_the_date_is_no_feature():
    drive = "drive " + LOG.placed.dt.quarter.map(dict(enumerate("ABCD", 1)))
    read = understood(LOG.assign(drive=drive, aisle=RNG.choice(["tea", "jam"], len(LOG))))
    assert {feature.column for feature in read.plan.features} >= {"aisle"}
    assert "drive" not in {feature.column for feature in read.plan.features}


@pytest.mark.parametrize("code", [-1, 9, 99])
def test_a_code_outside_a_scale_is_no_answer(code):
    table, _ = survey()
    skipped = np.random.default_rng(1).random(table.shape) < 0.05
    features = understood(table.mask(skipped, code)).features.rename(int).sort_index()
    assert np.array_equal(features, table.mask(skipped), equal_nan=True)


def test_tick_boxes_and_choices_that_hold_commas():
    options = ["Tea", "Pens, paper and ink", "Jam (red, green)", "Figs"]
    ticks = pd.DataFrame(np.random.default_rng(2).random((200, 4)) < 0.5, columns=options)
    ticks = ticks[ticks.any(axis=1)].reset_index(drop=True)
    age = np.random.default_rng(2).normal(40, 9, len(ticks))
    boxes = ticks.replace({True: "x", False: None}).assign(age=age)
    joined = pd.DataFrame({"buys": [", ".join(ticks.columns[r]) for r in ticks.values], "age": age})
    for table, prefix in ((boxes, ""), (joined, "buys=")):
        features = understood(table).features.rename(int).sort_index()
        assert len(features.columns) == 5
        assert np.array_equal(features[[prefix + name for name in options]], ticks)


def test_short_lives_are_measured_from_their_own_start():
    log, truth = cases()
    fitted = find_segments(log)
    times = log.groupby("claimant_id")["at"]
    days = (times.max() - times.min()).dt.total_seconds() / 86_400
    assert np.allclose(fitted.features.duration_days[days.index], days)
    assert agreement(truth, fitted.assigned.segment) == 1
    names = " ".join(persona.name for persona in fitted.personas.values())
    assert "Reject" in names and "Pay" in names and "days_since_last" not in fitted.features


def test_guesses_hold_on_more_rows_than_are_sampled():
    log = orders(customers=30_000)
    gone = (np.random.default_rng(0).random(len(log)) < 0.1) & log.customer_id.duplicated()
    log = log.assign(is_deleted=gone, etl_time=pd.Timestamp("2026-01-01"))
    twice = pd.concat([log, log[::3].assign(etl_time=pd.Timestamp("2026-01-02"))])
    assert understood(saved(twice.to_csv(index=False))).totals() == spend(log[~gone])
