"""Erasing a person, and keeping only the newest runs."""

import sqlite3

import pandas as pd
import pytest

import segmentry
from segmentry import InputError
from tests.support import saved


def holding(folder, text):
    """The files in which a text stands, found without the product's help."""
    read = {".parquet": lambda path: pd.read_parquet(path).to_csv().encode()}
    files = (path for path in folder.rglob("*") if path.is_file())
    return {p.name for p in files if text.encode() in read.get(p.suffix, type(p).read_bytes)(p)}


def test_an_erased_person_is_nowhere_and_the_run_still_serves(segment, shop, tmp_path):
    log, outputs, database = shop[0], tmp_path / "outputs", saved(b"", "crm.db")
    tables = {"write_db": f"sqlite:///{database}", "write_table": "now", "history_table": "past"}
    first, who = segment(log, **tables), log.customer_id[0]
    before = segmentry.score("latest", log, outputs=outputs, out=outputs / "scored").assignments
    drawn = segmentry.campaign("latest", log, name="spring", holdout=0.3, outputs=outputs)
    results = pd.DataFrame({"customer_id": shop[1].index, "bought": shop[1].to_numpy() % 2})
    segmentry.measure(drawn.folder, results, outcome="bought", outputs=outputs)
    assert {"features.parquet", "members.csv", "audience.csv"} <= holding(outputs, who)

    done = segmentry.erase(who, outputs=outputs)
    assert not holding(outputs, who) and done.rows["the table past"] == 1
    with sqlite3.connect(database) as db:
        assert who not in "".join(db.iterdump()) and "'C0" in "".join(db.iterdump())
    assert len(pd.read_csv(first.folder / "assignments.csv")) == 239
    assert segmentry.score(first.folder, log).assignments.equals(before)
    segmentry.measure(drawn.folder, results, outcome="bought", outputs=outputs)
    refit = segment(log[log.customer_id != who], previous="latest")
    assert [p.name for p in refit.personas.values()] == [p.name for p in first.personas.values()]
    with pytest.raises(InputError, match="Nothing in"):
        segmentry.erase(who, outputs=outputs)


def test_only_the_newest_stay_and_whatever_is_live_or_needed(segment, blobs, tmp_path):
    outputs = tmp_path / "outputs"
    old, used, live = (segment(blobs).folder for _ in range(3))
    newest = segment(blobs, experiment=True).folder
    (outputs / "mine").mkdir()
    for name in ("z", "a"):
        segmentry.score(used, blobs, out=outputs / name)
    assert segmentry.prune(keep_runs=1, outputs=outputs) == [str(old), str(outputs / "z")]
    assert all(folder.exists() for folder in (used, live, newest))
    last = segment(blobs, keep_runs=1).folder
    assert {path.name for path in outputs.iterdir()} == {
        "latest",
        "mine",
        "a",
        used.name,
        last.name,
    }
