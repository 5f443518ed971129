"""Encodings, leaks and saved models, against scikit-learn's own answers."""

import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from segmentry import InputError
from segmentry.skills.team.prediction import leaderboard
from segmentry.skills.team.prediction.encoding import fit_encoding, split_rows
from segmentry.skills.team.prediction.leaks import choose_inputs
from segmentry.skills.team.prediction.predictor import Card, Predictor, save_model
from tests.team import data

STORED = Path(__file__).with_name("stored")  # as each format wrote them; never rewritten


def prepared(box, rows, target, trust=()):
    sheet = box.save(rows, "rows")
    split = split_rows(rows, sheet, target, None, 0)
    inputs = choose_inputs(sheet, split, (), (), trust, 0)
    return split, inputs, fit_encoding(split.train, inputs.columns)


def test_held_out_rows_do_not_shape_the_encoding(box, customers):
    split, inputs, encoding = prepared(box, customers, "churn")
    changed = customers.copy()
    changed.loc[~split.is_train, ["age", "region"]] = [999, "Mars"]
    assert prepared(box, changed, "churn")[2] == encoding
    encoded = encoding.apply(changed)
    assert encoded.age[split.is_train].mean() == pytest.approx(0, abs=1e-9)
    assert not encoded.filter(like="region=")[~split.is_train].any(axis=None)
    assert "customer_id" not in [column.name for column in inputs.columns] and not inputs.leaks


def test_rows_of_one_customer_stay_on_one_side(box):
    orders = data.orders()
    split = prepared(box, orders, "amount")[0]
    assert not set(orders.customer_id[split.is_train]) & set(orders.customer_id[~split.is_train])


@pytest.mark.parametrize(
    "target, leak",
    [
        ("churn", lambda c: np.where(c.churn == "Yes", 25, 0)),
        ("churn", lambda c: np.where((c.churn == "Yes") ^ (c.index % 30 == 0), "closed", "open")),
        ("churn", lambda c: c.signup_date.where(c.churn == "Yes")),
        ("age", lambda c: 2025 - c.age),
    ],
)
def test_a_column_that_gives_the_target_away_is_left_out_unless_trusted(
    box, customers, target, leak
):
    rows = customers.assign(extra=leak)
    assert list(prepared(box, rows, target)[1].leaks) == ["extra"]
    assert not prepared(box, rows, target, trust=["extra"])[1].leaks


def test_a_strong_honest_column_stays(box):
    assert not prepared(box, load_iris(as_frame=True).frame, "target")[1].leaks


@pytest.mark.parametrize("target", ["churn", "region", "support_calls"])
def test_a_saved_model_predicts_as_the_fitted_one(box, customers, tmp_path, target, monkeypatch):
    monkeypatch.setattr(leaderboard, "FOLDS", 2)
    split, _, encoding = prepared(box, customers[:200], target)
    x = encoding.matrix(split.rows)
    *entries, baseline = leaderboard.compete(split, x, 0)
    assert baseline.held_out[leaderboard.main_metric(split)] <= 0.5 and len(entries) == 3
    for entry in entries:
        about = {"target": target, "task": split.task, "classes": split.classes, "training_rows": 0}
        card = Card(family=entry.family, name="", encoding=encoding, metrics={}, **about)
        saved = save_model(tmp_path / entry.family, card, entry.fitted)
        assert np.allclose(saved.outputs(x), leaderboard.outputs_of(entry.fitted, x), atol=1e-5)
    with pytest.raises(InputError, match="'age'"):
        saved.predict(customers.drop(columns="age"))


@pytest.mark.parametrize("logged", ["forest-1", "forest-2"])
def test_a_forest_logged_in_any_format_predicts_as_it_did(logged, monkeypatch):
    """Both hold one forest. If a newer scikit-learn fails this, format 2 needs its own reader."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.pyfunc

    then = pd.read_csv(STORED / "predictions.csv")
    now = mlflow.pyfunc.load_model(str(STORED / logged)).predict(then.iloc[:, :-2])
    assert now.to_dict("list") == then[["prediction", "probability"]].to_dict("list")


def test_a_forest_file_that_holds_another_type_is_refused(tmp_path):
    import skops.io

    folder = shutil.copytree(STORED / "forest-2/data/model", tmp_path / "model")
    skops.io.dump(Namespace(trees=3), folder / "forest.skops")
    with pytest.raises(InputError, match=r"Untrusted types.*Namespace"):
        Predictor(folder).predict(pd.read_csv(STORED / "predictions.csv"))


@pytest.mark.parametrize(
    "rows, cause",
    [
        (pd.DataFrame({"a": range(50), "y": "same"}), "does not vary"),
        (pd.DataFrame({"a": range(20), "y": np.arange(20) / 3}), "20 usable rows"),
        (pd.DataFrame({"a": range(50), "y": ["rare"] + 49 * ["usual"]}), "a classifier takes"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(box, rows, cause):
    with pytest.raises(InputError, match=cause):
        prepared(box, rows, "y")
