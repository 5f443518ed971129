"""One contract for every kind of model, on the models that stored runs have."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sqlglot import exp

from segmentry import InputError
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.export.assigning import add_assigner
from segmentry.skills.segmentation.export.chain import RAW, Chain
from segmentry.skills.segmentation.features.matrix import feature_matrix
from segmentry.skills.segmentation.models.base import NOISE, UNMOVED
from segmentry.skills.segmentation.runs.stored import open_run
from segmentry.skills.segmentation.strategies.table import model_kinds
from tests.support import ROOT

RUNS = [
    open_run(folder / "run")
    for folder in sorted((ROOT / "tests/formats").iterdir())
    if not folder.name.endswith("pending")
]


@pytest.fixture(scope="module", params=model_kinds())
def case(request):
    """A kind with no stored run fails here: add one to tests/formats."""
    run, model = next((r, m) for r in RUNS for m in r.assigner.steps if m.kind == request.param)
    preprocessor = run.assigner.preprocessor
    names, sure = preprocessor.features, dict.fromkeys(preprocessor.features, 1.0)
    return run, model, feature_matrix(run.plan, run.features, preprocessor, names, sure, 0)


def test_its_chances_are_chances_and_the_likeliest_is_predicted(case):
    _, model, matrix = case
    chances, labels = model.predict_proba(matrix), model.predict(matrix)
    assert chances.shape == (len(matrix), len(model.parts)) and chances.min() >= 0
    moved = labels != UNMOVED
    np.testing.assert_allclose(chances.sum(axis=1), moved, atol=1e-9)
    placed = moved & (labels != NOISE)
    assert placed.any() and (np.take(model.parts, chances.argmax(axis=1)) == labels)[placed].all()


def test_an_entity_gets_the_same_alone_as_among_others(case):
    _, model, matrix = case
    alone = model.predict_proba(matrix.of(slice(7, 8)))
    np.testing.assert_allclose(alone[0], model.predict_proba(matrix)[7], atol=1e-9)


def test_it_is_stored_whole_and_reads_only_what_it_says(case):
    run, model, _ = case
    again = Assigner.model_validate_json(run.assigner.model_dump_json())
    assert again == run.assigner and model in again.steps
    assert {*model.features} <= {*model.needs} <= {*run.assigner.preprocessor.features}


def test_a_refit_on_the_same_entities_keeps_them_where_they_are(case):
    _, model, matrix = case
    matrix = matrix.of(model.predict(matrix) != NOISE)
    labels = np.unique(model.predict(matrix), return_inverse=True)[1]
    again = model.refit(matrix, labels)
    assert again.parts == list(range(len(model.parts)))
    assert adjusted_rand_score(labels, again.predict(matrix)) > 0.9


def test_its_sql_gives_what_it_predicts_or_is_refused(case):
    run, model, _ = case
    chain, features = Chain("duckdb"), run.features[run.assigner.preprocessor.features]
    cells = ", ".join(f"{RAW}.{sql.name(name)} AS {sql.name(name)}" for name in features)
    chain.add("features", f"SELECT entity, {cells} FROM stored AS {RAW}")
    if model.kind == "dense regions":
        with pytest.raises(InputError, match="segmentry score"):
            add_assigner(chain, run.assigner, run.plan)
        return
    last = f"SELECT * FROM {add_assigner(chain, run.assigner, run.plan)}"
    with duckdb.connect() as db:
        db.register("stored", features.reset_index())
        found = db.sql(chain.rendered(last, {"stored": exp.table_("stored")})).df()
    assert found.set_index("entity").segment.to_dict() == run.segments.to_dict()


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.folder.parent.name)
def test_a_whole_assigner_gives_the_stored_confidence_as_its_chance(run):
    chances = run.assigner.predict_proba(run.features)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    stored = pd.read_parquet(run.folder / "assignments.parquet").set_index("entity")
    stored = stored[stored.segment >= 0]
    own = [chances.at[entity, segment] for entity, segment in stored.segment.items()]
    np.testing.assert_allclose(own, stored.confidence, atol=1e-3)
