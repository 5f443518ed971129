"""Work that is cut into jobs, and a fit that holds only some entities, change no one's segment."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from segmentry import Segmenter
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features import population
from segmentry.skills.segmentation.features.partitioned import build_partitioned
from segmentry.skills.segmentation.features.planner import usual_recipes
from segmentry.skills.segmentation.fit import features as stages
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.runs import lists
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.workers import offering
from tests.support import agreement, find_segments, scratch
from tests.tables import as_files, five_tables


class Elsewhere:
    """Runs each job as a worker does: unpickled, on copies of its inputs, in a new database."""

    def __init__(self):
        self.did = []

    def run(self, doing, jobs, progress=None, fetch=True):
        self.did.append(doing)
        return [self.perform(pickle.loads(pickle.dumps(job))) for job in jobs]

    def perform(self, job):
        folder = scratch()
        copies = {path: Path(folder, "in", *path.parts[1:]) for path in job.inputs}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            path.rename(copy)  # so that a job that reads the original fails
        job.out.mkdir(parents=True, exist_ok=True)
        try:
            found = job.work(sql.connect(folder), copies, job.out)
        finally:
            for path, copy in copies.items():
                shutil.move(copy, path)
        return found, sorted(path for path in job.out.rglob("*") if path.is_file())


def built(data, **options):
    folder, precedent = scratch(), Precedent(FitSettings.parse({"data": data, **options}), None)
    with sql.connect(folder) as db:
        table = stages.read_source(db, precedent, folder, None)
        surveyed = stages.with_text(db, stages.profile_table(db, table, precedent), precedent)
        plan = stages.plan_features(surveyed, precedent, usual_recipes(surveyed))
        everyone = build_partitioned(db, plan, table, plan.as_of, folder)
    account = table.set_aside, table.warnings, everyone.built.rows_used, sorted(everyone.warnings)
    return pd.read_parquet(everyone.path), account


def in_files(table, count=3):
    folder = scratch()
    for n, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        table.iloc[rows].to_csv(folder / f"{n}.csv", index=False)
    return folder


def messy_log(shop):
    log = shop[0].astype({"amount": str})
    log.loc[5, "customer_id"], log.loc[7::400, "timestamp"] = None, None
    log.loc[8_500, "amount"] = "$1,234.50"  # past the rows that are sampled
    folder = in_files(log)
    with (folder / "2.csv").open("a") as stream:
        stream.write("Total" + "," * (log.shape[1] - 1) + "\n")
    return folder, {}


def hive(shop):
    folder, log = scratch(), shop[0]
    for code, rows in log.groupby(log.index % 3):
        (part := folder / f"store={['01', '7', 'web'][code]}").mkdir()
        rows.drop(columns=["amount"] * (code == 1)).to_parquet(part / "0.parquet", index=False)
    return folder, {}


def numbered(shop):
    return in_files(
        pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["a", "b"])
    ), {}


def lines_of_orders(shop):
    log = shop[0][:900].assign(order_id=lambda log: log.index % 800)  # some numbers come twice
    return in_files(pd.concat([log, log.assign(department="bags")])), {"order_column": "order_id"}


def related(shop):
    tables, _ = five_tables(120)
    tables["orders"] = tables["orders"][tables["orders"].customer_id % 25 > 0]
    folder = as_files(tables, scratch())
    return folder / "orders.csv", {"related": folder}


def written(shop):
    log = shop[0][:600].astype({"channel": str})
    notes = ("I came for " + log.department + " and left happy, " + log.channel).mask(
        log.index % 3 > 0
    )
    return in_files(log.assign(note=notes)), {"text_column": "note"}


@pytest.mark.parametrize("case", [messy_log, hive, numbered, lines_of_orders, related, written])
def test_workers_build_what_one_process_does(case, shop):
    data, options = case(shop)
    expected, account = built(data, **options)
    with offering(workers := Elsewhere()):
        features, theirs = built(data, **options)
    pd.testing.assert_frame_equal(features, expected, check_exact=True)
    assert theirs == account
    assert {*workers.did} == {"Build features", *["Read", "Shuffle"] * (case is not related)}


def test_a_fit_on_some_entities_counts_and_labels_all(shop, monkeypatch):
    log, truth = shop
    monkeypatch.setattr(population, "HELD", 150)
    monkeypatch.setattr(population, "ROWS_PER_GROUP", 64)
    monkeypatch.setattr(lists, "CHUNK", 100)
    fitted = find_segments(log)
    with offering(Elsewhere()):
        labels = Segmenter().fit(log).labels_
    assert len(fitted.features) == 150 and agreement(truth, labels) > 0.95
    sizes = {segment: persona.n_entities for segment, persona in fitted.personas.items()}
    assert sizes == labels.value_counts().to_dict()
    spend = log.amount.groupby(log.customer_id.map(labels)).sum()
    assert fitted.segment_counts.values == pytest.approx(spend.to_dict())
