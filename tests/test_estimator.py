"""The estimator, and DataFrames that come back with the caller's own ids."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import segmentry
from segmentry import InputError, Segmenter
from tests.support import ROOT, agreement, saved, segments_in

TRUTH = np.repeat([0, 1, 2], [70, 50, 30])


def test_it_gives_the_flows_segments_and_predicts_them_again(shop, shop_run):
    fitted = Segmenter().fit(shop[0])
    assert fitted.labels_.to_dict() == segments_in(shop_run.folder).to_dict()
    assert (fitted.structure_, fitted.personas_) == (shop_run.structure, shop_run.personas)
    assert pickle.loads(pickle.dumps(fitted)).predict(shop[0]).equals(fitted.labels_)


def test_it_keeps_scikit_learns_conventions(blobs):
    model = Segmenter(k=2, exclude=["member_id"])
    assert repr(model) == "Segmenter(exclude=['member_id'], k=2)"
    assert clone(model).set_params(k=4).fit_predict(blobs).nunique() == 4
    with pytest.raises(NotFittedError):
        model.predict(blobs)
    with pytest.raises(InputError, match="--k 1"):
        Segmenter(k=1).fit(blobs)
    with pytest.raises(TypeError, match="Did you mean 'purpose'"):
        Segmenter(purpse="x")


@parametrize_with_checks([Segmenter()], legacy=False)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_an_array_is_a_table_and_the_last_step_of_a_pipeline(blobs):
    points = blobs.select_dtypes("number").to_numpy()
    pipeline = make_pipeline(StandardScaler(), Segmenter()).fit(points)
    assert agreement(pd.Series(TRUTH), pipeline.predict(points)) == 1


def test_chances_sum_to_one_in_the_rows_of_predict(shop):
    fitted = Segmenter().fit(shop[0])
    chances, labels = fitted.predict_proba(shop[0]), fitted.predict(shop[0])
    assert list(chances) == list(fitted.personas_) and chances.index.equals(labels.index)
    assert np.allclose(chances.sum(axis=1), 1) and (chances.idxmax(axis=1) == labels).all()


def test_it_imports_neither_prefect_nor_litellm(blobs):
    code = "import segmentry, sys; segmentry.Segmenter().fit(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, saved(blobs)], text=True).split()
    assert "sklearn" in loaded and not {"prefect", "litellm"} & set(loaded)


@pytest.mark.parametrize(
    "ids",
    [np.arange(150) * 7 + 10**17, np.arange(150) * 3.0, [f" {n:04}" for n in range(150)]],
    ids=["long", "float", "padded"],
)
def test_labels_have_the_callers_ids(blobs, ids):
    frame = blobs.assign(member_id=ids)
    labels = Segmenter().fit_predict(frame)
    assert labels.index.dtype == frame.member_id.dtype
    assert frame.member_id.map(labels).tolist() == TRUTH.tolist()


def test_rows_with_no_id_keep_the_callers_index(blobs):
    frame = blobs.drop(columns="member_id").sample(frac=0.9, random_state=0)
    labels = Segmenter().fit_predict(frame)
    assert labels.index.equals(frame.index) and agreement(labels, pd.Series(TRUTH)) == 1


def test_it_continues_a_stored_run_and_warns_as_the_flow_would():
    stored = ROOT / "tests/formats/1"
    log = pd.read_parquet(stored / "log.parquet")
    with pytest.warns(UserWarning, match="no entity"):
        fitted = Segmenter(previous=stored / "run").fit(
            pd.concat([log, log[:1].assign(customer_id=None)])
        )
    assert fitted.labels_.to_dict() == segments_in(stored / "run").to_dict()


def test_a_results_tables_merge_with_the_callers_frame(segment, blobs):
    frame = blobs.assign(member_id=np.arange(150) * 3)
    result = segment(frame)
    joined = frame.merge(result.assignments, left_on="member_id", right_on="entity")
    assert joined.segment.tolist() == TRUTH.tolist()
    assert result.features.set_index("entity").income.equals(frame.set_index("member_id").income)
    assert segmentry.score(result.folder, frame).assignments.entity[0] == "0"


@pytest.mark.parametrize("rows", [50_000, 150_000])
def test_labels_of_a_large_file_with_no_id_join_back_to_its_rows(rows, tmp_path):
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(0, 3, rows), pd.RangeIndex(1, rows + 1).astype(str))
    table = pd.DataFrame(rng.normal(np.c_[8 * truth, 8 * (truth == 1)]).round(3), columns=[*"ab"])
    table["zone"] = rng.choice(["Urban", "Rural", "Suburban"], rows)
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    model = segmentry.Segmenter().fit(path)
    assert agreement(truth, model.labels_) > 0.99
    assert agreement(truth, model.predict(path)) > 0.99


def test_a_table_called_data_may_stand_beside_its_log(tmp_path):
    from tests.team import data

    people = data.customers(200)
    data.orders().to_csv(tmp_path / "orders.csv", index=False)
    labels = []
    for name in ("data", "customers"):
        people.to_csv(path := tmp_path / f"{name}.csv", index=False)
        related = [str(tmp_path / "orders.csv")]
        model = Segmenter(k=3, related=related, join=[f"orders.customer_id={name}.customer_id"])
        labels.append(model.fit(str(path)).labels_)
        assert model.predict(str(path)).sort_index().equals(labels[-1].sort_index())
    assert labels[0].sort_index().equals(labels[1].sort_index())
