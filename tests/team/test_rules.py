"""The rules' reading of a request, against the same question put to pandas."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentry import InputError
from segmentry.skills.errors import NotUnderstood
from segmentry.skills.team.requests.clauses import sql_in
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.queries import query_for
from segmentry.skills.team.requests.routes import parts_of
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.work import Slots
from segmentry.tasks.team.routing import route


@pytest.fixture(scope="module")
def answer(box, sheet):
    def to(request, table=sheet, **others):
        query = query_for(Phrase(request, table.columns, table.name), table, others)
        return pd.read_parquet(box.derive(query.sql, table, others).path)

    return to


@pytest.mark.parametrize("name", ["requests.json", "more_requests.json"])
def test_the_rules_route_nine_in_ten_model_labelled_requests(name, sheet):
    """A model wrote and labelled both sets blind: the first, before there were any rules."""
    given_as = {
        "data": (Slots(table=sheet), AskSettings(data="customers.csv")),
        "db": (Slots(), AskSettings(db="sqlite:///shop.db")),
        "run": (Slots(run=Path("run")), AskSettings()),
    }
    cases = json.loads(Path(__file__).with_name(name).read_text())
    missed = [
        case
        for case in cases
        if [route(part, *given_as[case["given"]]) for part in parts_of(case["request"])]
        != case["route"]
    ]
    assert len(cases) == 60 and len(missed) <= 6, missed


ROWS = {
    "rows where signup date is older than 2023": "signup_date < '2023-01-01'",
    "customers where age > 60 and region is north": "age > 60 and region == 'North'",
    "women on the Premium plan": "gender == 'Female' and plan == 'Premium'",
    "show customers in the North or "
    "South who churned": "region in ('North', 'South') and churn == 'Yes'",
    "customers who didn't churn": "churn == 'No'",
    "customers not in the West with at "
    "least 3 support calls": "region != 'West' and support_calls >= 3",
    "tenure between 12 and 24": "12 <= tenure_months <= 24",
    "age over 30 but under 40": "30 < age < 40",
    "customers older than 70 or spend below $18.5": "age > 70 or monthly_spend < 18.5",
    "customers with no support calls": "support_calls == 0",
    "customers who signed up in 2023": "signup_date.dt.year == 2023",
    "signup date after March 2024": "signup_date >= '2024-04-01'",
    "customer_id is c0042": "customer_id == 'C0042'",
    "drop rows where plan is Basic or Plus": "plan == 'Premium'",
    "customers with above average spend": "monthly_spend > monthly_spend.mean()",
}


@pytest.mark.parametrize("request_", ROWS)
def test_a_filter_keeps_the_rows_that_pandas_does(answer, customers, request_):
    wanted = customers.query(ROWS[request_], engine="python").customer_id
    assert len(wanted) and list(answer(request_).customer_id) == list(wanted)


FIGURES = {
    "share of total spend by plan": lambda c: (
        100 * c.groupby("plan").monthly_spend.sum() / c.monthly_spend.sum()
    ),
    "top 2 regions by spend in each plan": lambda c: (
        c.groupby(["plan", "region"]).monthly_spend.sum().groupby("plan").nlargest(2)
    ),
    "total spend by customer_id in 2023": lambda c: c[c.signup_date.dt.year == 2023].monthly_spend,
    "average monthly spend by region": lambda c: c.groupby("region").monthly_spend.mean(),
    "spend by plan": lambda c: c.groupby("plan").monthly_spend.sum(),
    "median age per plan and gender": lambda c: c.groupby(["plan", "gender"]).age.median(),
    "how many customers churned?": lambda c: [(c.churn == "Yes").sum()],
    "churn rate for each plan in the East": lambda c: (
        (c.churn == "Yes")[c.region == "East"].groupby(c.plan).mean()
    ),
    "what percentage of customers are over 50": lambda c: [100 * (c.age > 50).mean()],
    "top 2 regions by total support calls": lambda c: (
        c.groupby("region").support_calls.sum().nlargest(2)
    ),
    "which plan has the fewest customers?": lambda c: c.plan.value_counts(ascending=True),
    "signups by year": lambda c: c.groupby(c.signup_date.dt.year).size(),
    "number of distinct regions": lambda c: [4],
    "total tenure * spend by gender": lambda c: (
        (c.tenure_months * c.monthly_spend).groupby(c.gender).sum()
    ),
    "compare age for men vs women": lambda c: c.groupby("gender").age.mean(),
    "pivot average age by region and plan": lambda c: (
        c[c.plan == "Premium"].groupby("region").age.mean()
    ),
    "add a column per_call = monthly_spend / support_calls": lambda c: (
        c.monthly_spend / c.support_calls.replace(0, np.nan)
    ),
}


@pytest.mark.parametrize("request_", FIGURES)
def test_a_figure_equals_pandas(answer, customers, request_):
    assert np.allclose(answer(request_).iloc[:, -1], FIGURES[request_](customers), equal_nan=True)


def test_rows_are_ranked_reshaped_and_joined(answer, box, customers):
    top = answer("top 3 customers by spend")
    assert list(top.customer_id) == list(customers.nlargest(3, "monthly_spend").customer_id)
    long = answer("unpivot age and support calls")
    assert (
        long.groupby("variable").value.sum().to_dict()
        == customers[["age", "support_calls"]].sum().to_dict()
    )
    managers = pd.DataFrame({"Region": ["North", "South"], "depot": ["A", "B"]})
    joined = answer("join with depots on region", depots=box.save(managers, "depots"))
    wanted = customers.merge(managers, "left", left_on="region", right_on="Region")
    assert list(joined.depot.fillna("")) == list(wanted.depot.fillna(""))


@pytest.mark.parametrize(
    "request_, cause",
    [
        ("average spend for loyal customers", "'loyal'"),
        ("average spend by region last year", "'last'"),
        ("count customers where plan is gold", "no value 'gold'"),
        ("customers with tenure over 2 weeks", "'weeks'"),
        ("count customers where age > 30 and churn is yes or plan is Plus", "mixes"),
        ("average spend except the big ones", "'big'"),
        ("count by plan with churn as the target", "'churn'"),
        ("remove the top 5 customers by spend", "by a condition"),
        ("top 5 customers", "what to rank by"),
        ("customers with a region", "what 'region' should be"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(answer, request_, cause):
    with pytest.raises(NotUnderstood, match=cause):
        answer(request_)


@given(st.sampled_from(sorted(FIGURES)), st.sampled_from(["for", "among", "where", "excluding"]))
def test_an_unknown_filter_is_never_dropped(answer, request_, link):
    with pytest.raises(InputError):
        answer(f"{request_} {link} zorbish customers")


@given(
    st.lists(
        st.sampled_from(
            (
                "average by where not is or and > 5 2024 age plan Plus churn top , customers "
                'signup_date month drop sort " ( between'
            ).split()
        ),
        min_size=1,
        max_size=8,
    )
)
def test_any_words_give_an_answer_or_a_refusal(answer, words):
    try:
        assert len(answer(" ".join(words)).columns)
    except InputError as refusal:
        assert "query failed" not in str(refusal)


def test_the_datas_own_words_win_over_ours_only_where_they_are_meant(answer, box):
    odd = pd.DataFrame(
        {
            "Total": [1.0, 2, 4],
            "Quantity": [10, 20, 40],
            "grade": ["A+", "A-", "A+"],
            'it"s': ["x", "y", "y"],
        }
    )
    table = box.save(odd, "odd")
    assert list(answer("total quantity by grade", table).iloc[:, 1]) == [50, 20]
    assert list(answer("average total by grade", table).iloc[:, 1]) == [2.5, 2]
    assert list(answer("rows where grade is A-", table).Total) == [2]
    assert list(answer('count by it"s', table)["count"]) == [1, 2]


@pytest.mark.parametrize(
    "request_, parts",
    [
        ("clean this, then chart spend by region, then predict churn", 3),
        ("fill the gaps and drop duplicates. Don't touch age.", 1),
        ("average spend by region and segment", 1),
        ("load a.csv and plot age", 2),
        ("SELECT CASE WHEN a THEN 1 END FROM t; DROP TABLE t", 1),
        ("SELECT a, b FROM t, then chart it", 2),
        ("rows where plan is 'wait, then see'", 1),
        ("Delete rows where age is missing. Chart spend by plan.", 2),
        ("This file is new to me. Summarise it.", 1),
    ],
)
def test_a_request_is_split_into_its_steps(request_, parts):
    assert len(parts_of(request_)) == parts


def test_background_is_dropped_unless_it_may_narrow_the_rows(answer, customers):
    (harmless,) = parts_of("It's for a review. Count the customers.")
    assert answer(harmless).iat[0, 0] == len(customers)
    (narrowing,) = parts_of("Our concern is the North. Count the customers.")
    with pytest.raises(NotUnderstood):
        answer(narrowing)


def test_a_level_that_is_also_a_filler_word_is_not_dropped(answer, box):
    table = box.save(pd.DataFrame({"status": ["Current", "Former"], "age": [1, 2]}), "customers")
    with pytest.raises(NotUnderstood, match="'current'"):
        answer("how many current customers", table)
    assert answer("count where status is current", table).iat[0, 0] == 1


def test_sql_is_told_from_english():
    assert sql_in("run this: select 1") == "select 1"
    assert not any(
        map(sql_in, ["select the customers from France", "delete duplicates", "with gaps"])
    )
