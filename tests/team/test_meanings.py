"""Questions whose words are not the table's own, against the same question put to pandas."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from benchmarks import answers
from segmentry import InputError
from segmentry.skills.reading.dictionary.entries import ColumnEntry
from tests.support import segments_in, table_in
from tests.team import data

RNG = np.random.default_rng(0)
MARKET = pd.DataFrame(
    product(["Leeds", "York", "Hull"], range(2004, 2010), range(1, 13)),
    columns=["city", "year", "month"],
).assign(sales=RNG.integers(500, 4000, 216), listings=RNG.integers(10, 90, 216))
YEARLY, CITIES = MARKET.groupby("year").sales.sum(), MARKET.groupby(["city", "year"]).sales.sum()
GROWTH = CITIES.unstack().pipe(lambda years: years[2008] - years[2007])
SHOP = pd.DataFrame(
    {
        "order_id": [f"O{n}" for n in range(400)],
        "status": RNG.choice(["Paid", "Cancelled"], 400, p=[0.9, 0.1]),
        "colour": RNG.choice(list("DJA"), 400),
        "quantity": RNG.integers(1, 9, 400),
        "unit_price": RNG.uniform(1, 50, 400).round(2),
        "weight_kg": RNG.uniform(0.1, 3, 400).round(2),
    }
)
TAKINGS = (SHOP.quantity * SHOP.unit_price)[SHOP.status == "Paid"]
STAFF = pd.DataFrame(
    {
        "EmployeeID": [f"E{n}" for n in range(500)],
        "Age": RNG.integers(18, 61, 500),
        "Year_Birth": RNG.integers(1960, 2000, 500),
        "OverTime": RNG.choice(["Yes", "No"], 500),
        "Attrition": RNG.choice(["Yes", "No"], 500),
        "Gender": RNG.choice(["Male", "Female"], 500),
        "Income": RNG.uniform(2e4, 9e4, 500).round(),
        "Kidhome": RNG.integers(0, 3, 500),
        "Teenhome": RNG.integers(0, 3, 500),
        "PerfScore": RNG.uniform(0, 5, 500).round(1),
    }
)
LEFT, PAY = STAFF.Attrition == "Yes", STAFF.groupby("Gender").Income.mean()
TABLES = {"market": MARKET, "shop": SHOP, "employees": STAFF}
CASES = {
    "market": {
        "how many sales in York?": MARKET[MARKET.city == "York"].sales.sum(),
        "number of sales by city": MARKET.groupby("city").sales.sum(),
        "sales between 2005 and 2008": YEARLY.loc[2005:2008].sum(),
        "sales over 2005": None,  # an amount: it lists the rows
        "how many homes were sold in Q1 2006": MARKET.query("year==2006 & month<4").sales.sum(),
        "total sales from November through February": MARKET.query(
            "month>10 | month<3"
        ).sales.sum(),
        "total sales in the latest year": YEARLY[2009],
        "total sales in June": MARKET[MARKET.month == 6].sales.sum(),
        "total sales in 2008 or later": YEARLY.loc[2008:].sum(),
        "quarterly sales in 2009": MARKET.query("year == 2009")
        .groupby((MARKET.month - 1) // 3)
        .sales.sum(),
        "average monthly listings in 2004": MARKET.query("year == 2004").listings.mean(),
        "growth in sales from year to year": 100 * YEARLY.pct_change(),
        "year over year growth of sales by city": 100
        * CITIES.groupby("city").pct_change().swaplevel().sort_index(),
        "how much did sales grow from 2007 to 2008?": 100 * (YEARLY[2008] / YEARLY[2007] - 1),
        "compare total sales for York, Hull and Leeds": MARKET.groupby("city").sales.sum(),
    },
    "shop": {
        "total revenue": TAKINGS.sum(),
        "revenue by colour": TAKINGS.groupby(SHOP.colour).sum(),
        "how many orders are colour J": (SHOP.colour == "J").sum(),
        "total quantity of orders between 1 and 2 kg": SHOP.quantity[
            SHOP.weight_kg.between(1, 2)
        ].sum(),
        "how many orders are priced under 10 dollars": (SHOP.unit_price < 10).sum(),
    },
    "employees": {
        "attrition rate by age group": LEFT.groupby(STAFF.Age // 5).mean(),
        "attrition rate by age bands of 10": LEFT.groupby(STAFF.Age // 10).mean(),
        "attrition rate of employees who work overtime": LEFT[STAFF.OverTime == "Yes"].mean(),
        "how many employees were born in 1980 or later": (STAFF.Year_Birth >= 1980).sum(),
        "how many employees earning over 50k have no kids": len(
            STAFF.query("Income > 50000 & Kidhome == 0")
        ),
        "average performance score by gender": STAFF.groupby("Gender").PerfScore.mean(),
        "how much more do men earn than women on average?": 100 * (PAY.Male / PAY.Female - 1),
    },
}


@pytest.fixture(scope="module")
def sheets(box):
    return {name: box.save(rows, name) for name, rows in TABLES.items()}


@pytest.mark.parametrize(("table", "request_"), [(t, r) for t in CASES for r in CASES[t]])
def test_the_last_column_equals_pandas(box, sheets, table, request_):
    found, wanted = answers.answer(box, sheets[table], request_)[0], CASES[table][request_]
    if wanted is None:
        assert len(found) == (MARKET.sales > 2005).sum()
    else:
        assert list(found.iloc[:, -1].astype(float)) == pytest.approx(
            list(np.atleast_1d(wanted)), nan_ok=True
        )


def test_groups_are_ranked_by_their_change(box, sheets):
    request = "which city had the largest increase in sales from 2007 to 2008?"
    found, said = answers.answer(box, sheets["market"], request)
    wanted = GROWTH.sort_values(ascending=False)
    assert dict(zip(found.city, found.increase, strict=True)) == wanted.to_dict()
    assert list(found.city) == list(wanted.index) and said.startswith("The increase in the total")


def test_a_period_with_no_rows_is_not_skipped_over(box):
    sheet = box.save(MARKET[MARKET.year != 2006], "market")
    found = answers.answer(box, sheet, "sales year over year")[0]
    assert list(found.increase.isna()) == [True, False, True, False, False]


@pytest.mark.parametrize(
    ("table", "request_", "cause"),
    [
        ("market", "total sales on Mondays", "tells no weekday"),
        ("market", "total sales since 2005-03-15", "tells no day"),
        ("market", "how many cities grew from 2007 to 2008", "do not count what 'grew'"),
        ("market", "growth in sales", "between which periods"),
        ("market", "which city grew the most from 2007 to 2008", "Say what changes"),
        ("market", "change in sales from 2007 to 2008-03", "one length"),
        ("shop", "how many widgets have a unit price above 20", "cannot read 'widgets', and"),
        ("shop", "total online revenue", "cannot read 'online', and"),
        ("employees", "average income tax", "cannot read 'tax', and"),
    ],
)
def test_what_the_table_cannot_tell_is_refused_for_the_right_word(
    box, sheets, table, request_, cause
):
    with pytest.raises(InputError, match=cause):
        answers.answer(box, sheets[table], request_)


def test_whole_sales_that_may_be_amounts_or_counts_are_asked_about(box):
    sheet = box.save(MARKET[["city", "sales"]], "market")
    with pytest.raises(InputError, match="amounts or counts"):
        answers.answer(box, sheet, "how many sales in York?")


def test_a_word_that_only_resembles_a_column_is_not_taken_for_it(box):
    yes, numbers = RNG.choice(["yes", "no"], (2, 50)), RNG.integers(-5, 90, (4, 50))
    rows = pd.DataFrame(dict(zip(["gdpPercap", "air_time", "delay", "pop"], numbers, strict=True)))
    rows = rows.assign(housing=yes[0], loan=yes[1], delay=rows.delay.mask(rows.index < 7))
    sheet = box.save(rows, "data")
    refused = {
        "total GDP by pop": "cannot read 'GDP'",
        "average delay by airline": "cannot read 'airline'",
        "how many rows have a housing loan": "are two columns",
        "how many rows have no delay": "may be negative",
    }
    for request, cause in refused.items():
        with pytest.raises(InputError, match=cause):
            answers.answer(box, sheet, request)
    assert answers.answer(box, sheet, "how many rows have no delay recorded")[0].iat[0, 0] == 7
    assert answers.answer(box, sheet, "how many people?")[0].iat[0, 0] == rows["pop"].sum()


def test_rows_that_are_payments_stand_for_their_amount_where_that_is_clear(box):
    rows = pd.DataFrame(
        {"amount": RNG.uniform(1, 99, 60), "kind": RNG.choice(["Card", "Cash"], 60)}
    )
    sheet = box.save(rows, "donations")
    wanted = {
        "what is the median donation?": [rows.amount.median()],
        "how much money was raised with and without cash": rows.groupby("kind").amount.sum(),
    }
    for request, figures in wanted.items():
        assert list(answers.answer(box, sheet, request)[0].iloc[:, -1]) == pytest.approx(
            list(figures)
        )
    with pytest.raises(InputError, match="they differ"):
        answers.answer(box, sheet, "total donations by kind")


def test_a_column_in_thousands_is_compared_in_thousands(box):
    sheet = box.save(pd.DataFrame({"Income (k$)": np.arange(15.0, 100)}), "people")
    assert answers.answer(box, sheet, "how many have an income above 70k")[0].iat[0, 0] == 29


def test_the_dictionary_names_a_column_and_the_rows(box, sheets):
    label = ColumnEntry(label="homes on offer")
    columns = [c.but(entry=label) if c.name == "listings" else c for c in sheets["market"].columns]
    sheet = sheets["market"].but(columns=columns, row="report")
    found = answers.answer(box, sheet, "how many reports have more than 50 homes on offer")[0]
    assert found.iat[0, 0] == (MARKET.listings > 50).sum()


def test_a_question_spans_related_tables_and_counts_each_row_once(ask, customers, tmp_path):
    orders = data.orders().rename(columns={"customer_id": "buyer"})
    customers.to_csv(tmp_path / "customers.csv", index=False)
    orders.to_csv(tmp_path / "orders.csv", index=False)
    both = orders.merge(customers, left_on="buyer", right_on="customer_id")
    given = {"data": tmp_path / "orders.csv", "related": [str(tmp_path / "customers.csv")]}
    first = ask("total amount by region", thread="t", **given)
    assert list(table_in(first).iloc[:, -1]) == pytest.approx(
        list(both.groupby("region").amount.sum())
    )
    wanted = {
        "average age by region": customers.groupby("region").age.mean(),
        "how many customers": [len(customers)],
        "how many customers have more than 5 orders": [(orders.buyer.value_counts() > 5).sum()],
    }
    for request, figures in wanted.items():
        assert list(table_in(ask(request, thread="t")).iloc[:, -1]) == pytest.approx(list(figures))
    with pytest.raises(InputError, match="count it many times"):
        ask("total monthly spend where amount is over 20", thread="t")


def test_a_question_about_a_runs_category_gives_every_level(ask, segment, customers):
    run = segment(customers, k=2, describe_only=["region"])
    table = table_in(ask("share of customers by segment and region", run=run.folder))
    own = segments_in(run.folder)[customers.customer_id].to_numpy()
    wanted = pd.crosstab(customers.region, own, normalize="columns").to_numpy()
    found = table.iloc[:, 1:].map(lambda cell: float(cell.rstrip("%")) / 100).to_numpy()
    assert found == pytest.approx(wanted, abs=0.006)


def test_revenue_is_charted_as_it_is_asked_about_and_cleaned_as_its_column(ask):
    rows = SHOP[["status", "colour"]].assign(amount=SHOP.unit_price.mask(SHOP.index < 9))
    answer = ask("chart total revenue by colour, then fill missing revenue with 0", data=rows)
    paid = rows[rows.status == "Paid"].groupby("colour").amount.sum()
    assert all(f"{total:,.2f}" in answer.answer for total in paid)
    assert answer.metrics["cells_changed"] == 9


def test_a_bar_chart_shows_only_the_top_few(ask):
    answer = ask("a bar chart of sales by city, top 2", data=MARKET)
    order = MARKET.groupby("city").sales.sum().sort_values(ascending=False).index
    assert [city in answer.answer for city in order] == [True, True, False]
