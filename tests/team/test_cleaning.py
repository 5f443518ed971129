"""Cleaning, looking and charting, against pandas."""

import numpy as np
import pandas as pd
import pytest

from segmentry import InputError
from segmentry.skills.team.analysis import exploring
from segmentry.skills.team.analysis.charting import draw
from segmentry.skills.team.analysis.cleaning import Cleaner
from segmentry.skills.team.requests.charts import chart_for
from segmentry.skills.team.requests.cleanups import cleaning_for, take_limits
from segmentry.skills.team.requests.phrase import Phrase


@pytest.fixture(scope="module")
def messy(customers):
    rows = customers[:100].astype({"age": float}).assign(notes=pd.Series(dtype="string"))
    rows.loc[[3, 4, 5], "age"] = np.nan
    rows.loc[[5, 6], "region"] = None
    rows.loc[7, "churn"] = None
    rows.loc[[8, 9], "plan"] = ["BASIC", "plus"]
    rows.loc[10, "monthly_spend"] = 9_000
    return pd.concat([rows, rows[20:24]], ignore_index=True)


@pytest.fixture(scope="module")
def clean(box, messy):
    sheet = box.save(messy, "customers")

    def by(request):
        phrase = Phrase(request, sheet.columns)
        cleaner = Cleaner(box, sheet, take_limits(phrase))
        for step in cleaning_for(phrase, sheet).steps:
            cleaner.apply(step)
        counts = {(change.what, change.column): change.count for change in cleaner.changes}
        return pd.read_parquet(cleaner.sheet.path), counts

    return by


def test_the_usual_cleaning_counts_every_change_and_makes_up_no_outcome(clean, messy):
    rows, counts = clean("clean this")
    assert counts == {
        ("labels respelled", "plan"): 2,
        ("column dropped", "notes"): 1,
        ("duplicate rows dropped", ""): 4,
        ("gaps filled", "age"): 3,
        ("gaps filled", "region"): 2,
    }
    assert list(rows.customer_id) == list(messy.customer_id[:100])
    assert (
        rows.age[3] == messy.age[:100].median() and rows.region[6] == messy.region[:100].mode()[0]
    )
    assert rows.churn.isna().sum() == 1 and rows.monthly_spend.max() == 9_000


@pytest.mark.parametrize(
    "request_, holds",
    [
        (
            "clean this, but don't drop any rows",
            lambda r, m: len(r) == len(m) and r.age.notna().all(),
        ),
        ("clean this without removing rows or columns", lambda r, m: r.shape == m.shape),
        (
            "clean this and leave age alone",
            lambda r, m: r.age.isna().sum() == 3 and r.region.notna().all(),
        ),
        ("tidy up, but do not impute", lambda r, m: r.age.isna().sum() == 3 and len(r) == 100),
        (
            "fill the gaps except region",
            lambda r, m: r.region.isna().sum() == 2 and r.age.notna().all(),
        ),
        (
            "fill missing age with the mean and region with 'n/a'",
            lambda r, m: r.age[3] == pytest.approx(m.age.mean()) and r.region[6] == "n/a",
        ),
        (
            "replace missing age with 0",
            lambda r, m: (r.age == 0).sum() == 3 and r.region.isna().any(),
        ),
        (
            "drop rows with missing age or region",
            lambda r, m: len(r) == len(m.dropna(subset=["age", "region"])),
        ),
        (
            "remove outliers in spend",
            lambda r, m: 9_000 not in set(r.monthly_spend) and len(r) < len(m),
        ),
        (
            "cap the outliers in spend",
            lambda r, m: len(r) == len(m) and r.monthly_spend.max() < 200,
        ),
        ("remove duplicates and rows with missing age", lambda r, m: len(r) == 97),
        ("drop columns with missing values", lambda r, m: r.shape == m.dropna(axis=1).shape),
    ],
)
def test_a_request_is_carried_out_within_its_limits(clean, messy, request_, holds):
    assert holds(clean(request_)[0], messy)


@pytest.mark.parametrize(
    "request_",
    [
        "fill age with the mean for women",
        "fill missing age with 'old'",
        "clean this but spare the big ones",
    ],
)
def test_what_cannot_be_done_as_asked_is_refused(clean, request_):
    with pytest.raises(InputError):
        clean(request_)


def test_what_is_seen_equals_pandas(box, messy):
    sheet = box.save(messy, "customers")
    gaps = exploring.missing(box, sheet, sheet.columns).table.set_index("column").missing
    assert gaps.to_dict() == messy.isna().sum()[lambda counts: counts > 0].to_dict()
    assert (
        f"{messy.duplicated().sum()} repeat"
        in exploring.duplicates(box, sheet, sheet.columns).sentence
    )
    pairs = exploring.correlations(box, sheet, [sheet.column("churn")]).table.set_index("with")
    assert pairs.correlation["tenure_months"] == pytest.approx(
        messy.churn.map({"Yes": 1, "No": 0}).corr(messy.tenure_months)
    )
    summary = exploring.summary(box, sheet, sheet.columns).table.set_index("column")
    assert list(summary.loc["age", ["mean", "median", "std"]]) == pytest.approx(
        list(messy.age.agg(["mean", "median", "std"]))
    )


CHARTS = {
    "chart spend by region": ("bar", lambda c: c.groupby("region").monthly_spend.sum()),
    "plot average age by plan, coloured by gender": (
        "bar",
        lambda c: c.groupby(["plan", "gender"]).age.mean(),
    ),
    "graph signups over time": (
        "line",
        lambda c: c.groupby(c.signup_date.dt.to_period("M")).size(),
    ),
    "pie chart of plan": ("pie", lambda c: c.plan.value_counts()),
    "plot age against spend": ("scatter", lambda c: c.age),
    "box plot of age by churn": ("box", lambda c: c.age),
    "heatmap of churn rate by plan and region": (
        "heatmap",
        lambda c: (c.churn == "Yes").groupby([c.plan, c.region]).mean(),
    ),
}


@pytest.mark.parametrize("request_", CHARTS)
def test_a_chart_holds_the_figures_that_pandas_gives(box, sheet, customers, tmp_path, request_):
    kind, figures = CHARTS[request_]
    chart = chart_for(Phrase(request_, sheet.columns), sheet)
    points = draw(box, sheet, chart, tmp_path / "chart.html").points
    assert chart.kind == kind and sorted(points.y) == pytest.approx(sorted(figures(customers)))
