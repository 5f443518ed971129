"""Files in the forms that shops, payment services, survey tools and banks export."""

import numpy as np
import pandas as pd
import pytest

import segmentry
from segmentry import InputError
from segmentry.skills.errors import UnclearInput
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.planner import profile_data
from tests.support import features_of, find_segments, read, roles_of, saved, scratch

rng = np.random.default_rng(0)


def make_lines():
    orders = pd.DataFrame({"customer_id": np.repeat(np.arange(1, 61), rng.integers(2, 8, 60))})
    orders["order_id"] = [f"A{n:04}" for n in range(len(orders))]
    seconds = rng.integers(0, 300 * 86_400, len(orders))
    orders["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    lines = orders.loc[orders.index.repeat(rng.integers(1, 5, len(orders)))].reset_index(drop=True)
    lines["amount"] = rng.integers(200, 9_000, len(lines)) / 100
    return lines


LINES = make_lines()
TOTALS = LINES.groupby("order_id").amount.transform("sum")
ORDERS = LINES.assign(amount=TOTALS).drop_duplicates("order_id", ignore_index=True)
ANSWERS = pd.DataFrame(rng.integers(1, 6, (120, 4)), columns=["q1", "q2", "q3", "q4"])


def built(table, **choices):
    """The features of a CSV file of the table, and every warning on the way."""
    path = saved(table if isinstance(table, str) else table.to_csv(index=False))
    plan, made = features_of(path, **choices)
    known = read(path)[0]
    said = known.warnings + profile_data(sql.connect(scratch()), known, plan.roles, None).warnings
    return plan, made.features, " ".join(said)


def same(found, rows, values):
    expected = pd.Series(values).groupby(rows.customer_id.astype(str)).sum()
    pd.testing.assert_series_equal(
        found.sort_index(), expected, check_names=False, check_dtype=False, check_index_type=False
    )


@pytest.mark.parametrize(
    "total", [TOTALS, TOTALS.mask(LINES.order_id.duplicated())], ids=["each", "first"]
)
def test_an_orders_total_counts_once_and_a_line_is_called_a_line(total):
    plan, features, _ = built(
        LINES.drop(columns="amount").assign(total=total).sample(frac=1, random_state=0)
    )
    same(features.sum_total, LINES, LINES.amount)
    same(features.order_count, ORDERS, np.ones(len(ORDERS)))
    assert np.allclose(features.mean_order_value, features.sum_total / features.order_count)
    assert np.allclose(features.basket_size, features.event_count / features.order_count)
    assert plan.by_name["event_count"].label == "number of lines"
    assert plan.by_name["typical_total"].label == "typical spend per order"


def test_lines_with_amounts_of_their_own_add_up_and_the_user_can_overrule():
    same(built(LINES)[1].sum_amount, LINES, LINES.amount)
    tickets = LINES.drop(columns="amount").assign(price=TOTALS)
    same(built(tickets)[1].sum_price, LINES, TOTALS)
    same(built(LINES.assign(amount=TOTALS), order_column="none")[1].sum_amount, LINES, TOTALS)


@pytest.mark.parametrize("stray", ["2000-01-01", "2026-03-01", "2099-12-31"])
def test_an_isolated_date_sets_neither_end_and_is_named(stray):
    clean, features, _ = built(ORDERS)
    odd = ORDERS[:1].assign(date=pd.Timestamp(stray), order_id="Z")
    plan, found, said = built(pd.concat([ORDERS, odd]))
    assert (plan.as_of, plan.history_days) == (clean.as_of, clean.history_days) and stray in said
    pd.testing.assert_frame_equal(found, features)


def test_a_new_season_after_a_pause_is_no_stray():
    later = ORDERS[:10].assign(
        date=pd.date_range("2025-02-01", periods=10), order_id=list("abcdefghij")
    )
    assert built(pd.concat([ORDERS, later]))[0].as_of == pd.Timestamp("2025-02-10")


@pytest.mark.parametrize("guest", ["0", "-1", "Guest", "999999"])
def test_guests_under_one_id_are_nobody(guest):
    known = ORDERS.customer_id % 3 > 0
    _, features, said = built(
        ORDERS.assign(customer_id=ORDERS.customer_id.astype(str).where(known, guest))
    )
    same(features.sum_amount, ORDERS[known], ORDERS.amount[known])
    assert repr(guest) in said


def test_an_ordinary_customer_0_stays():
    assert "0" in built(ORDERS.assign(customer_id=ORDERS.customer_id - 1))[1].index


def test_the_advice_on_codes_names_its_column_and_spares_the_others():
    table = ANSWERS.assign(
        customer_id=range(1, 121), score=range(120), q2=[-77, -88] * 5 + [*ANSWERS.q2[10:]]
    )
    assert "--missing 'q2=-88' --missing 'q2=-77'" in built(table)[2]
    frame = read(table, missing=("Q2=-77", "q2=-88"))[1]
    assert frame.isna().sum().to_dict() == dict.fromkeys(table, 0) | {"q2": 10}
    frame = read(table.assign(q1=99), missing=("99",))[1]
    assert frame.q1.isna().all() and frame.customer_id.notna().all()
    assert "Did you mean 'score'" in read(table, missing=("scor=5",))[0].warnings[0]


def test_a_date_that_means_never_is_a_trait_and_no_gap():
    ends = np.where(
        ANSWERS.index % 3, "9999-12-31", "2024-01-" + (ANSWERS.index % 19 + 10).astype(str)
    )
    plan, features, said = built(ANSWERS.assign(end=ends))
    assert features.no_end.sum() == 80 and "9999-12-31" in said
    assert "days_since_end" not in [feature.name for feature in plan.forming]


@pytest.mark.parametrize(
    "column, levels, signs",
    [
        ("Status", ["Paid", "Failed", "refunded", "Partially refunded"], [1, 0, 0, 1]),
        ("type", ["charge", "Refund"], [1, -1]),
        ("is_cancelled", [0, 1], [1, 0]),
        ("paid", ["TRUE", "FALSE"], [1, 0]),
        ("card", ["debit", "credit"], [1, 1]),
    ],
)
def test_only_what_was_paid_is_spend(column, levels, signs):
    which = ORDERS.index % len(levels)
    _, features, said = built(ORDERS.assign(**{column: np.take(levels, which)}))
    same(features.sum_amount, ORDERS, ORDERS.amount * np.take(signs, which))
    assert (repr(column) in said) == (min(signs) < 1)


def test_currencies_are_named():
    codes = np.where(ORDERS.customer_id % 4, "usd", "jpy")
    assert "several currencies ('ccy'" in built(ORDERS.assign(ccy=codes))[2]
    signs = np.where(ORDERS.customer_id % 4, "$", "€")
    assert (
        "mixes currencies"
        in built(ORDERS.assign(amount=signs + ORDERS.amount.round(2).astype(str)))[2]
    )
    plan, _, said = built(ORDERS.assign(ccy=codes, amount_usd=ORDERS.amount / 2))
    assert plan.roles.value == ("amount_usd",) and not said


def test_a_bank_statements_value_is_what_goes_out():
    out = pd.Series(ORDERS.index % 4 > 0)
    columns = {"Paid in": ORDERS.amount.mask(out), "Paid out": ORDERS.amount.where(out)}
    same(
        built(ORDERS.drop(columns="amount").assign(**columns))[1]["sum_Paid out"],
        ORDERS,
        ORDERS.amount * out,
    )
    signed = ORDERS.assign(amount=ORDERS.amount.mask(out, -ORDERS.amount))
    same(built(signed)[1].sum_amount, ORDERS, ORDERS.amount * out)


def test_the_fuller_key_and_the_finer_time_win_or_it_is_a_question():
    who = ORDERS.customer_id
    log = pd.DataFrame(
        {
            "event_date": ORDERS.date.dt.strftime("%Y%m%d"),
            "logged": ORDERS.date,
            "user_id": ("u" + who.astype(str)).where(who % 4 == 0),
            "device_id": (who + 10**9).astype(str) + ".1735000010",
            "amount": ORDERS.amount,
        }
    )
    plan, features, _ = built(log)
    assert (plan.roles.entity, plan.roles.time) == ("device_id", "logged")
    assert set(features.index) == set(log.device_id)
    with pytest.raises(UnclearInput, match="'user_id', 'device_id'"):
        roles_of(log.assign(user_id=("u" + (who // 8).astype(str)).where(who % 4 == 0)))


@pytest.mark.parametrize(
    "choices, joint", [(["1", "2", "3", "4"], ","), (["Shop", "App", "Web", "Phone"], "; ")]
)
def test_a_multiple_choice_is_a_set(choices, joint):
    ticks = rng.random((120, 4)) < 0.4
    ticks[~ticks.any(axis=1), 0] = True
    features = built(
        ANSWERS.assign(where=[joint.join(np.compress(row, choices)) for row in ticks])
    )[1]
    rows = [str(n + 1) for n in range(120)]
    assert np.array_equal(features.loc[rows, [f"where={choice}" for choice in choices]], ticks)


def test_further_headings_do_not_make_choices_into_decimals():
    ticked = ["1", "1,2", "3", "2,4", "1,3", "4", "2", "3,4"] * 15
    head = pd.DataFrame([["Price?"] * 4 + ["In town, where?"], ['{"Id": "Q"}'] * 5])
    rows = ANSWERS.assign(where=ticked)
    table = read(pd.concat([head.set_axis(rows.columns, axis=1), rows]).to_csv(index=False))[0]
    assert table.column("where").choices and table.rows == 120


@pytest.mark.parametrize(
    "cells", [["1,5", "2", "2,5", "3,5", "4", "1"], ["2,6", "2", "1,2", "-200", "6,1", "1,6", "6"]]
)
def test_decimal_commas_are_no_choices(cells):
    assert (
        read(pd.DataFrame({"x": cells * 5, "y": 1}).to_csv(sep=";", index=False))[0]
        .column("x")
        .type
        == "number"
    )


def test_two_header_rows_are_joined_and_bookkeeping_only_describes():
    head = "Respondent ID,Duration (seconds),Latitude,What matters?,,,,Age\n"
    head += ",,,Price,Taste,Range,Service,Response\n"
    rows = ANSWERS.assign(
        age=rng.integers(18, 80, 120), latitude=rng.random(120), seconds=rng.integers(9, 900, 120)
    )
    body = (
        rows[["seconds", "latitude", *ANSWERS, "age"]]
        .set_axis(np.arange(120) * 7 + 500)
        .to_csv(header=False)
    )
    plan, features, said = built(head + body)
    items = [f"What matters?: {item}" for item in ("Price", "Taste", "Range", "Service")]
    assert [feature.name for feature in plan.forming] == [*items, "Age"]
    assert "Latitude" not in features and "Duration (seconds)" in features and "'Latitude'" in said


def test_a_pivots_blanks_are_zeros_in_scoring_too():
    pivot = ORDERS.pivot_table("amount", "customer_id", ORDERS.date.dt.strftime("%b %Y"), "sum")
    with pytest.warns(UserWarning, match="--blanks missing"):
        fitted = segmentry.Segmenter(k=3).fit(pivot)
    assert fitted.labels_.equals(segmentry.Segmenter(k=3).fit_predict(pivot.fillna(0)))
    assert fitted.predict(pivot).equals(fitted.labels_)
    assert read(pivot.to_csv(), blanks="missing")[1].isna().any(axis=None)


def test_rows_keep_their_numbers_after_a_blank_or_a_broken_one():
    lines = (
        ANSWERS.assign(row=np.arange(120) + 0.5)
        .rename(columns={"row": "mark"})
        .to_csv(index=False)
        .split("\n")
    )
    lines[4], lines[9] = ",,,,", "1,2,3,4,5,6,7"
    _, features, said = built("\n".join(lines))
    assert len(features) == 118 and (features.mark + 0.5 == features.index.astype(int)).all()
    assert "2 blank or unused row(s)" in said


def test_nearly_empty_columns_form_nothing_and_a_code_taken_for_an_id_is_named():
    plan, _, said = built(ANSWERS.assign(rare=ANSWERS.q1[:4] + np.arange(4)))
    assert (
        "rare" not in [feature.name for feature in plan.forming]
        and "'rare' is over 90% empty" in said
    )
    log = pd.DataFrame({"user_id": np.arange(3000) % 50, "amount": rng.random(3000)})
    assert (
        "--category-column 'style'"
        in built(log.assign(style=[f"s{n % 701}" for n in log.index]))[2]
    )


@pytest.mark.parametrize(
    "column", ["Billing Name", "ship_to_name", "Name of guardian", "Vorname", "zzz name"]
)
def test_peoples_names_are_never_features(column):
    log = ORDERS.assign(
        **{column: "Buyer " + (ORDERS.index % 90).astype(str), "Store name": ORDERS.index % 3 * 5}
    )
    features = " ".join(
        built(log.astype({"Store name": str}).replace({"0": "North", "5": "South", "10": "East"}))[
            1
        ]
    )
    assert "Buyer" not in features and "North" in features


def test_a_fit_on_a_sample_says_so():
    table = pd.DataFrame({"x": np.r_[rng.normal(0, 1, 2_100), rng.normal(20, 1, 2_100)]})
    assert "random 4,000 of the 4,200" in " ".join(find_segments(table).fit.notes)


def test_scoring_passes_over_a_stray_date_and_fills_no_table_from_unsound_data(
    shop_run, shop, tmp_path
):
    log, database = shop[0], tmp_path / "shop.db"
    database.touch()
    odd = pd.concat([log, log[:1].assign(timestamp=pd.Timestamp("2031-01-01"))], ignore_index=True)
    scored = segmentry.score(shop_run.folder, odd)
    assert scored.assignments.equals(shop_run.assignments) and "2031-01-01" in scored.warnings[0]

    table = {"write_table": "segments", "write_db": f"sqlite:///{database}"}
    few = log[log.customer_id.isin(log.customer_id.unique()[:15])]
    with pytest.raises(InputError, match=r"left as it was.*far outside.*spend"):
        segmentry.score(shop_run.folder, few.assign(amount=100 * few.amount), **table)
    with pytest.raises(InputError, match=r"left as it was.*set aside \(no entity"):
        segmentry.score(
            shop_run.folder,
            log.assign(customer_id=log.customer_id.where(log.customer_id < "C00001")),
            **table,
        )
    assert database.stat().st_size == 0
