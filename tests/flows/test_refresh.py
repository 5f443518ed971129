"""Next month: scoring, drift and refits."""

import warnings
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import segmentry
from benchmarks.cases import SHORT, SURVEYS, TABLES
from segmentry import InputError
from segmentry.flows.events import DRIFT
from segmentry.flows.score import score
from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.features import population
from segmentry.skills.segmentation.runs import lists
from segmentry.skills.segmentation.simulate import Kind, simulate_log
from segmentry.tasks.settings import ScoreSettings
from tests.conftest import THREE_KINDS
from tests.support import ROOT, agreement, load, saved, segments_in, until


@pytest.fixture(scope="module")
def strangers():
    log, truth = simulate_log(THREE_KINDS, entities=240, events=9_000, seed=2)
    return log.astype({"customer_id": str, "department": str}), truth


def labels(scored):
    return scored.assignments.set_index("entity").segment


def test_unseen_entities_get_their_kinds_segment_with_no_drift(shop_run, strangers):
    scored = segmentry.score(shop_run.folder, strangers[0])
    assert (labels(scored).loc[strangers[1].index] == strangers[1]).mean() > 0.97
    assert not scored.drift.drifted and not scored.warnings


def test_one_entity_alone_gets_what_it_gets_in_a_batch(shop_run, strangers):
    log, as_of = strangers[0], strangers[0].timestamp.max().isoformat()
    batch = segmentry.score(shop_run.folder, log).assignments.set_index("entity")
    for entity in batch.confidence.nsmallest(2).index:
        alone = segmentry.score(shop_run.folder, log[log.customer_id == entity], as_of=as_of)
        pd.testing.assert_frame_equal(alone.assignments.set_index("entity"), batch.loc[[entity]])
        assert "not measured" in alone.drift.summary


def test_drift_is_written_shown_and_announced(shop_run, strangers, client, tmp_path):
    dearer = saved(strangers[0].assign(amount=strangers[0].amount * 4))
    score(
        ScoreSettings(
            run="latest", outputs=shop_run.folder.parent, data=dearer, out=tmp_path / "scored"
        )
    )
    drift = load(tmp_path / "scored", "drift.json")
    assert (
        drift["drifted"]
        and "amount" in drift["features"][0]["name"]
        and len(segments_in(tmp_path / "scored")) == 240
    )
    assert any(
        artifact.key == "drift" and "Drift:" in artifact.data
        for artifact in client.read_artifacts(sort="CREATED_DESC")
    )
    wanted = {
        "filter": {
            "event": {"name": [DRIFT]},
            "resource": {"labels": {"prefect.resource.name": "scored"}},
        }
    }
    events = until(lambda: client._client.post("/events/filter", json=wanted).json()["events"])
    assert events[0]["payload"]["summary"] == drift["summary"]


def test_what_differs_in_new_data_is_named(shop_run, strangers):
    log = strangers[0]
    with pytest.raises(InputError, match=r"'amount'.*Did you mean 'amounts'"):
        segmentry.score(shop_run.folder, log.rename(columns={"amount": "amounts"}))
    late = log[log.timestamp > "2025-12-01"].replace(
        {"department": {"toys": "crypto", "wine": "WINE"}}
    )
    warnings = " ".join(segmentry.score(shop_run.folder, late.rename(columns=str.upper)).warnings)
    assert (
        "'crypto'" in warnings
        and "WINE" not in warnings
        and "score with as much history" in warnings
    )


@pytest.mark.parametrize("algorithm", get_args(Algorithm))
def test_every_algorithm_scores_its_own_data_alike(segment, blobs, algorithm):
    result = segment(blobs, algorithm=algorithm)
    assert (result.algorithm, result.n_segments) == (algorithm, 3)
    assert labels(segmentry.score(result.folder, blobs)).equals(segments_in(result.folder))
    between = segmentry.score(
        result.folder, pd.DataFrame({"member_id": ["x"], "income": [60], "savings": [40]})
    )
    assert (between.assignments.segment[0] == -1) == (algorithm == "dbscan")


def test_a_refit_keeps_numbers_and_names_and_never_reuses_a_number(shop_run, segment):
    kinds = (
        Kind(0.1, ticket=12, favourites=(0,), hour=9),
        Kind(0.5, ticket=30, favourites=(7,), hour=2),
        THREE_KINDS[2],
    )
    log, truth = simulate_log(kinds, entities=300, events=11_000, seed=3)
    result = segment(
        log.assign(customer_id="n" + log.customer_id.astype(str)), previous=shop_run.folder
    )
    found = segments_in(result.folder).rename(lambda entity: entity[1:])
    assert agreement(truth, found) > 0.95
    assert found.groupby(truth).median().tolist() == [0, 3, 2]
    assert [result.personas[n].name for n in (0, 2)] == [shop_run.personas[n].name for n in (0, 2)]
    assert (result.changes.appeared, result.changes.vanished) == ([3], [1])
    assert "vanished" in (result.folder / "report.html").read_text("utf-8")


def test_a_continuum_keeps_its_borders_and_its_settings(segment):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 8, (330, 1)) + rng.normal(size=(330, 3)) / 2
    rows = pd.DataFrame(points, columns=list("abc")).rename_axis("user_id")
    first = segment(rows[:300], k=4)
    second = segment(rows[30:].assign(a=rows.a + 0.02), previous="latest")
    assert (
        second.settings["k"] == 4
        and second.changes.moved_share < 0.1
        and not second.changes.material
    )
    assert (second.changes.joined, second.changes.left) == (30, 30)
    moves = pd.crosstab(*segments_in(first.folder).align(segments_in(second.folder), join="inner"))
    assert second.changes.moves == moves.to_dict("index")


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_each_format_is_continued_by_the_whole_flow(segment, version):
    stored = ROOT / "tests/formats" / version
    log = pd.read_parquet(stored / "log.parquet")
    assert labels(segmentry.score(stored / "run", log)).equals(segments_in(stored / "run"))
    assert segments_in(segment(log, previous=stored / "run").folder).equals(
        segments_in(stored / "run")
    )


def test_a_previous_run_of_other_data_lends_no_numbers_or_names(shop_run, segment, blobs):
    result = segment(blobs, previous=shop_run.folder)
    assert (list(result.personas), result.changes.vanished) == ([3, 4, 5], [0, 1, 2])


@pytest.mark.parametrize(
    "make", [SHORT["tastes, 10 events"], SURVEYS["three kinds, 10 questions"], TABLES["tilted"]]
)
def test_a_mixture_scores_and_refits_as_the_same_segments(segment, make):
    data = make(700, 0)[0]
    key = "customer_id"
    data = data if key in data else data.assign(customer_id=[f"c{n}" for n in range(700)])
    first = segment(data)
    assert load(first.folder, "model/assigner.json")["strategy"]
    assert labels(segmentry.score(first.folder, data)).equals(segments_in(first.folder))
    stayed = data[key].drop_duplicates().sample(frac=0.85, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        again = segmentry.Segmenter(previous=first.folder).fit(data[data[key].isin(stayed)])
    assert (again.labels_ == segments_in(first.folder)[again.labels_.index]).mean() > 0.93


def test_the_lists_and_changes_cover_those_whom_a_fit_does_not_hold(segment, blobs, monkeypatch):
    monkeypatch.setattr(population, "HELD", 90)
    monkeypatch.setattr(lists, "CHUNK", 64)
    first = segment(blobs)
    again = segment(blobs[10:], previous="latest")
    assert [persona.n_entities for persona in again.personas.values()] == [60, 50, 30]
    assert (again.changes.left, again.changes.joined, again.changes.moves[1][1]) == (10, 0, 50)
    listed = pd.read_csv(again.folder / "members.csv")
    assert listed.entity.tolist() == blobs.member_id[10:].tolist()
    assert listed.previous_segment.tolist() == first.assignments.segment[10:].tolist()
