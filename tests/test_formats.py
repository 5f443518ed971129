"""Runs that earlier releases stored: one of each kind of model."""

import pandas as pd
import pytest

import segmentry
from tests.support import ROOT, find_segments, load, segments_in

STORED = [
    folder
    for folder in sorted((ROOT / "tests/formats").iterdir())
    if not folder.name.endswith("pending")
]
each_stored_run = pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)


def data_of(stored):
    return pd.read_parquet(next(stored.glob("*.parquet")))


@each_stored_run
def test_it_scores_as_it_did(stored):
    scored = segmentry.score(stored / "run", data_of(stored))
    then = pd.read_parquet(stored / "run/assignments.parquet")
    pd.testing.assert_frame_equal(scored.assignments[["entity", "segment"]], then.iloc[:, :2])
    assert not scored.drift.drifted and not scored.faults


@each_stored_run
def test_a_refit_keeps_its_numbers_and_names(stored):
    refit = find_segments(data_of(stored), previous=stored / "run")
    names = {
        int(n): persona["name"] for n, persona in load(stored / "run", "personas.json").items()
    }
    assert {n: persona.name for n, persona in refit.personas.items()} == names
    then = segments_in(stored / "run")
    assert (refit.assigned.segment[then.index] == then).mean() > 0.95


def test_a_refit_says_that_its_shares_still_leave_out_the_blanks():
    stored = ROOT / "tests/formats/2-blank-category"
    refit = find_segments(data_of(stored), previous=stored / "run")
    shares = [t for p in refit.personas.values() for t in p.traits if "with department" in t]
    assert shares and all("where department is filled in" in trait for trait in shares)
