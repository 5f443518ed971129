"""Questions about a log of order lines, against the same question put to pandas."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import answers
from segmentry import InputError
from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading.database import connected
from segmentry.skills.team.analysis import sheet as sheets
from segmentry.skills.team.analysis.compiling import compiled
from segmentry.skills.team.analysis.querying import Database
from segmentry.skills.team.analysis.question import Query
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.queries import query_for
from tests.support import PASSWORD

LINES, PEOPLE = answers.order_lines(), answers.subscribers()
CUSTOMERS, ORDERS = LINES.groupby("customer_id"), LINES.groupby("order_id")
YEAR = LINES.order_date.dt.year
FIRST = LINES.sort_values(["order_date", "order_id"]).groupby("customer_id").order_id.first()
OF_FIRST = LINES[LINES.order_id.isin(FIRST)]
KINDS, YEARS = CUSTOMERS.category.agg(set), YEAR.groupby(LINES.customer_id).agg(set)
YES = PEOPLE[["autopay", "roaming", "insurance", "churn"]] == "Yes"


@pytest.fixture(scope="module")
def log(box):
    return box.save(LINES, "order_lines")


@pytest.fixture(scope="module")
def people(box):
    return box.save(PEOPLE, "subscribers")


def by(column, rows=LINES):
    return rows.groupby(column).revenue.sum()


OF_THE_LOG = {
    "total revenue of first orders": OF_FIRST.revenue.sum(),
    "number of new customers by year": CUSTOMERS.order_date.min()
    .dt.year.value_counts()
    .sort_index(),
    "average revenue per customer": by("customer_id").mean(),
    "average order value by channel": by(["channel", "order_id"]).groupby("channel").mean(),
    "average revenue per order by channel": by(["channel", "order_id"]).groupby("channel").mean(),
    "average monthly revenue in 2023": by(LINES.order_date.dt.month, LINES[YEAR == 2023]).mean(),
    "average number of orders per customer": CUSTOMERS.order_id.nunique().mean(),
    "how many customers have no Toys orders?": sum("Toys" not in own for own in KINDS),
    "how many customers bought Toys and Books": sum({"Toys", "Books"} <= own for own in KINDS),
    "how many customers have only Toys orders": sum(own == {"Toys"} for own in KINDS),
    "how many customers ordered in 2023 but not in 2024": sum(
        2023 in own and 2024 not in own for own in YEARS
    ),
    "how many customers ordered again?": (CUSTOMERS.order_id.nunique() > 1).sum(),
    "how many orders over 1000 in revenue?": (by("order_id") > 1000).sum(),
    "how many orders have no discount": (ORDERS.discount.max() == 0).sum(),
    "how many order lines lost money": (LINES.profit < 0).sum(),
    "countries with total revenue over 190k": by("country")[lambda total: total > 190_000],
    "total revenue for Toys and Books": by("category")[["Toys", "Books"]].sum(),
    "revenue after 2023": by(YEAR)[2024],
    "revenue in Q4 2023": by(LINES.order_date.dt.to_period("Q"))["2023Q4"],
    "revenue on weekends": by(LINES.order_date.dt.day_of_week)[[5, 6]].sum(),
    "revenue by day of the week": by(LINES.order_date.dt.day_of_week),
    "revenue of orders delivered in 2025": by(LINES.delivery_date.dt.year)[2025],
    "profit margin by category": LINES.groupby("category").profit.sum() / by("category"),
    "revenue per unit": LINES.revenue.sum() / LINES.quantity.sum(),
    "what percent of revenue comes from Toys in 2023?": (
        100 * by([YEAR, "category"])[2023, "Toys"] / by(YEAR)[2023]
    ),
    "share of customers by channel": 100
    * LINES.groupby("channel").customer_id.nunique()
    / len(KINDS),
    "top product in each category by revenue": by(["category", "product_id"])
    .groupby("category")
    .max(),
    "what percentage of customers ordered more than once": (
        100 * (CUSTOMERS.order_id.nunique() > 1).mean()
    ),
}
OF_THE_PEOPLE = {
    "how many subscribers have autopay or roaming": (YES.autopay | YES.roaming).sum(),
    "how many subscribers have both autopay and roaming": (YES.autopay & YES.roaming).sum(),
    "how many subscribers have neither autopay nor roaming": (~YES.autopay & ~YES.roaming).sum(),
    "what percentage of subscribers with autopay churned": 100 * YES.churn[YES.autopay].mean(),
    "average age of churned vs retained subscribers": PEOPLE.groupby("churn").age.mean(),
    "how many subscribers have tenure over 2 years": (PEOPLE.tenure_months > 24).sum(),
    "how many subscribers have tenure under 12 months": (PEOPLE.tenure_months < 12).sum(),
    "which plan has the worst churn rate": YES.churn.groupby(PEOPLE.plan).mean().nlargest(3),
}


@pytest.mark.parametrize("request_", OF_THE_LOG | OF_THE_PEOPLE)
def test_an_answer_equals_pandas(box, log, people, request_):
    table, _ = answers.answer(box, log if request_ in OF_THE_LOG else people, request_)
    wanted = np.ravel((OF_THE_LOG | OF_THE_PEOPLE)[request_])
    assert wanted.any() and list(table.iloc[:, -1]) == pytest.approx(list(wanted))


@pytest.mark.parametrize(
    "request_, cause",
    [
        ("how many returns by country", "'returns'"),
        ("how many current customers", "'current'"),
        ("how many customers only in France", "'only'"),
        ("how many customers will order", "'will'"),
        ("how many orders had no discounted items", "'no'"),
        ("customers who bought from every category", "'every'"),
        ("total revenue of the top 10 customers", "Ask for the ranking"),
        ("average profit for orders in 2023", "'per order' or 'per row'"),
        ("how many customers ordered again by year", "each period"),
        ("which channel has the best discount", "highest"),
        ("rows with quantity under 12 months", "'months'"),
    ],
)
def test_another_question_is_never_answered_instead(box, log, request_, cause):
    with pytest.raises(NotUnderstood, match=cause):
        answers.answer(box, log, request_)


@given(
    st.sampled_from(sorted(OF_THE_LOG)),
    st.sampled_from(["current", "returns", "next", "same", "cancelled", "should"]),
    st.integers(1, 9),
)
def test_a_word_with_a_meaning_stops_the_answer_wherever_it_stands(box, log, request_, word, at):
    said = request_.split()
    with pytest.raises(InputError):
        answers.answer(box, log, " ".join([*said[:at], word, *said[at:]]))


def test_the_sentence_tells_the_grain_the_date_and_the_condition(box, log):
    _, said = answers.answer(box, log, "average revenue per customer by country after 2022")
    assert said == (
        "The average of each customer_id's total revenue, for each country, from the rows where "
        "order_date is after 2022."
    )


@pytest.mark.parametrize(
    "question, cause",
    [
        ({"columns": ["price"]}, "price"),
        ({"groups": [{"column": "country"}]}, "what to measure"),
        (
            {"rows": {"filters": [{"any_of": [{"column": "country", "values": ["Frence"]}]}]}},
            "France",
        ),
        (
            {"rows": {"filters": [{"any_of": [{"column": "profit", "values": ["1; --"]}]}]}},
            "number",
        ),
        ({"rows": {"filters": [{"any_of": [{"column": "profit", "sign": "between"}]}]}}, "2 value"),
    ],
)
def test_a_question_that_does_not_fit_the_table_is_refused(log, question, cause):
    with pytest.raises(InputError, match=cause):
        compiled(Query(question=question), log)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_database_gives_the_same_answers(box, log, request, tmp_path, kind):
    if kind == "sqlite":
        with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
            LINES.to_sql("lines", connection, index=False)
        database = Database(f"sqlite:///{tmp_path}/a.db", None, 500, 60)
    else:
        with connected(url := request.getfixturevalue("postgres"), PASSWORD) as connection:
            LINES.to_sql("lines", connection, index=False, if_exists="replace")
            connection.commit()
        database = Database(url, PASSWORD, 500, 60)
    for request_, wanted in OF_THE_LOG.items():
        query = query_for(Phrase(request_, log.columns), log, {})
        if kind == "sqlite" and "_date" in query.sql:
            continue  # its dates are text, so the wrangler takes such a question
        found, _ = database.ask(database.translate(query.sql, "lines"), box)
        figures = pd.read_parquet(found.path).iloc[:, -1]
        assert list(figures) == pytest.approx(list(np.ravel(wanted))), request_


def test_a_long_column_is_unique_only_if_it_is(box):
    ids = np.arange(sheets.EXACT_ROWS + 1) * 9 // 10
    table = box.save(pd.DataFrame({"customer_id": ids}), "log")
    assert answers.answer(box, table, "how many customers")[0].iat[0, 0] == len(np.unique(ids))
