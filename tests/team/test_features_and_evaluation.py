"""Columns that are made for a model, and the views of its held-out rows."""

import numpy as np
import pandas as pd
import pytest

from segmentry import InputError
from segmentry.skills.team.analysis.engineering import engineered
from segmentry.skills.team.prediction.evaluation import evaluate, held_out_rows
from segmentry.skills.team.prediction.tracking import open_store
from segmentry.skills.team.requests.makings import take_makings
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.routes import worker_for
from tests.support import table_in
from tests.team import data

PEOPLE = data.customers()
SINCE = PEOPLE.signup_date.dt
MADE = {
    "take the log of monthly spend and support calls": [
        np.log(PEOPLE.monthly_spend),
        np.log1p(PEOPLE.support_calls),
    ],
    "extract the month and weekday from signup date": [SINCE.month, SINCE.day_of_week + 1],
    "add an interaction between age and tenure": [PEOPLE.age * PEOPLE.tenure_months],
    "add a plan by region interaction": [PEOPLE.plan + " / " + PEOPLE.region],
    "bin age at 30 and 50": [
        pd.cut(PEOPLE.age, [0, 30, 50, 99], right=False).cat.rename_categories(
            ["under 30", "30 to under 50", "50 and over"]
        )
    ],
    "create features: age squared, and the square root of tenure": [
        np.sqrt(PEOPLE.tenure_months),
        PEOPLE.age**2,
    ],
}


def made(box, sheet, request):
    assert worker_for(request, sheet.columns) == "features"
    after = engineered(box, sheet, take_makings(Phrase.about(request, sheet)))
    return box.frame("FROM data", after).iloc[:, len(sheet.columns) :]


@pytest.mark.parametrize("request_", MADE)
def test_a_made_column_equals_pandas(box, sheet, request_):
    found = [list(values) for _, values in made(box, sheet, request_).items()]
    assert found == [pytest.approx(list(values)) for values in MADE[request_]]


def test_bins_hold_equal_numbers_unless_widths_are_asked_for(box, sheet):
    sizes = made(box, sheet, "bin monthly spend into quartiles").iloc[:, 0].value_counts()
    assert list(sizes) == pytest.approx([150] * 4, abs=2)
    sizes = made(box, sheet, "bin monthly spend into 3 equal-width bins").iloc[:, 0].value_counts()
    assert list(sizes) == list(pd.cut(PEOPLE.monthly_spend, 3).value_counts())


def test_the_views_give_the_figures_of_a_known_case(tmp_path):
    chance = np.array([0.1, 0.4, 0.35, 0.8, 0.7])
    rows = held_out_rows(np.array([0, 0, 1, 1, 0]), np.column_stack([1 - chance, chance]))
    views = ["confusion matrix", "ROC curve", "precision-recall curve", "calibration"]
    tables = evaluate(rows, ["No", "$Yes$"], views, tmp_path / "views.png")
    assert tables["confusion matrix"].iloc[:, 1:3].to_numpy().tolist() == [[2, 1], [1, 1]]
    assert tables["ROC curve"].iat[0, -1] == pytest.approx(4 / 6)
    assert tables["precision-recall curve"].iat[0, -1] == pytest.approx((1 + 2 / 4) / 2)
    with pytest.raises(InputError, match="predicts a class, so it has no residuals"):
        evaluate(rows, ["No", "Yes"], ["residuals"], tmp_path / "views.png")


def test_a_model_of_made_columns_is_evaluated_scored_and_promoted(ask, customers_file, tmp_path):
    request = "bin age into 4 groups and take the log of tenure, then what drives churn?"
    trained = ask(request, data=customers_file, thread="t")
    assert trained.route == ["loader", "features", "modeler"]
    row = next(line for line in trained.answer.splitlines() if line.startswith("| support"))
    assert "The chance of Yes rises with it" in row and "falls with it" in trained.answer

    seen = ask("show the confusion matrix and the ROC curve", thread="t")
    counts = table_in(seen).iloc[:, 1:3].to_numpy()
    assert counts.trace() / counts.sum() == pytest.approx(trained.metrics["accuracy"], abs=1e-4)
    assert (seen.folder / seen.artifacts["evaluation"]).read_bytes().startswith(b"\x89PNG")

    PEOPLE.to_csv(tmp_path / "new.csv", index=False)
    as_given = table_in(ask(f"predict churn for {tmp_path / 'new.csv'}", thread="t"))
    as_made = table_in(ask("score the rows with the model", thread="t"))
    assert list(as_given.probability) == list(as_made.probability)

    uri = f"sqlite:///{tmp_path / 'store.db'}"
    for _ in range(2):  # the second time, there is no new version
        ask("promote it to production", thread="t", mlflow=uri)
    with open_store(uri, tmp_path) as store:
        assert store.versions().iloc[:, :3].to_numpy().tolist() == [["churn", 1, "production"]]


def test_the_cleaner_makes_up_no_value_of_what_is_predicted(ask):
    gappy = PEOPLE.assign(monthly_spend=PEOPLE.monthly_spend.mask(PEOPLE.index % 5 == 0))
    request = "clean this, then chart total monthly spend by plan, then predict monthly spend"
    answer = ask(f"{request} with residuals", data=gappy)
    assert table_in(answer, "table_2").monthly_spend.isna().sum() == 120
    assert "120 row(s) with no monthly" in answer.answer and "evaluation" in answer.artifacts

    charted = ask("clean this, then chart total monthly spend by plan", data=gappy, thread="t")
    assert "120 value(s) of monthly" in charted.answer
    with pytest.raises(InputError, match="cleaner made up 120"):
        ask("predict monthly spend", thread="t")
