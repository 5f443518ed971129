"""What may replace `latest`, the table and the history; and the way back."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import segmentry
from segmentry import InputError
from segmentry.cli.commands import app
from segmentry.flows.review import review
from segmentry.flows.segment import segment as segment_flow
from segmentry.skills.segmentation.decision import Decision
from tests.support import ROOT, saved, segments_in

APPROVE = [Decision(action="approve", by="command")]


@dataclass
class Live:
    home: Path

    @property
    def where(self):
        return {
            "outputs": self.home / "outputs",
            "write_db": f"sqlite:///{self.home / 'crm.db'}",
            "write_table": "segments",
            "history_table": "memberships",
        }

    @property
    def latest(self):
        return (self.home / "outputs/latest").resolve()

    def table(self, name):
        with closing(sqlite3.connect(self.home / "crm.db")) as connection:
            rows = pd.read_sql(f"SELECT * FROM {name}", connection)
        return rows.sort_values(list(rows), ignore_index=True)

    def state(self):
        return self.latest, *(self.table(name).to_csv() for name in ("segments", "memberships"))

    def run(self, data, **options):
        return segmentry.segment(data, **self.where | options)

    def score(self, data, **options):
        return segmentry.score("latest", data, **self.where | options)

    def pending(self, data, **options):
        given = {"data": saved(data), "checkpoint": "form", "review_timeout": 1}
        return segment_flow(segmentry.Settings(**self.where | given | options))


@pytest.fixture
def live(shop_run, tmp_path):
    """The shop's run, as `latest` and in both tables."""
    live = Live(tmp_path)
    segmentry.rollback(shutil.copytree(shop_run.folder, tmp_path / "outputs/first"), **live.where)
    return live


def a_fifth(log):
    return log[log.customer_id.str[-1].isin(["0", "1"])]


def until_june(log):
    return log[log.timestamp < "2025-07-01"]


def blank_since(day):
    return lambda log: log.assign(amount=log.amount.where(log.timestamp < day))


def weeks_later(log, weeks=1):
    return log.assign(timestamp=log.timestamp + pd.Timedelta(weeks=weeks))


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (a_fifth, "has 48 entities, and 240 are live"),
        (until_june, "ends on 2025-06-30, and what is live on 2026-01-04"),
        (blank_since("2025-03-01"), r"'amount' has gone blank, in \d+% of the rows"),
        (blank_since("2025-12-20"), "'amount' has gone blank, in 100% of the newest rows"),
    ],
)
def test_a_scoring_that_falls_short_fills_no_table_unless_forced(live, shop, spoil, why):
    before, data, out = live.state(), spoil(shop[0]), live.home / "scored"
    with pytest.raises(InputError, match=f"{why}.*--force"):
        live.score(data, out=out)
    assert live.state() == before and len(segments_in(out)) == data.customer_id.nunique()
    live.score(data, force=True)
    assert live.table("segments").set_index("entity").segment.equals(segments_in(out))


def test_a_table_with_no_history_knows_how_new_its_last_scoring_was(live, shop):
    live.score(weeks_later(shop[0], 2), history_table=None)
    with pytest.raises(InputError, match="ends on 2026-01-11, and what is live on 2026-01-18"):
        live.score(weeks_later(shop[0]), history_table=None)


def test_scoring_an_earlier_month_leaves_a_history_alone_with_a_warning(live, shop):
    before = live.state()
    scored = live.score(weeks_later(shop[0], -4), write_table=None)
    assert "--history-table was left as it was" in scored.warnings[-1] and live.state() == before


def test_a_refit_as_of_an_earlier_month_is_held_back_unless_forced(live, shop, client):
    before = live.state()
    held = live.run(shop[0], previous="latest", as_of="2025-09-30")
    assert held.status == "approved" and live.state() == before
    assert len(held.held_back) == 2 and all("ends on 2025-09-30" in m for m in held.held_back)
    assert "held back" in (held.folder / "report.html").read_text("utf-8")
    assert "Held back" in [run.state_name for run in client.read_flow_runs(sort="END_TIME_DESC")]

    forced = live.run(shop[0], previous="latest", as_of="2025-09-30", force=True)
    assert live.latest == forced.folder and not forced.held_back
    assert live.state()[2] == before[2] and "segmentry rollback" in forced.warnings[-1]


def test_a_reviewer_is_told_beforehand_and_may_force(live, shop):
    before, first = live.state(), live.pending(a_fifth(shop[0]))
    assert first.warnings[0].startswith("Approving will leave 'latest' as it is")
    second = shutil.copytree(first.folder, first.folder.with_name("second"))
    assert review(str(first.folder), APPROVE).held_back and live.state() == before
    assert not review(str(second), APPROVE, force=True).held_back
    assert live.latest == second and len(live.table("segments")) == 48


def test_a_refit_that_scoring_has_overtaken_still_becomes_latest(live, shop):
    waiting = live.pending(shop[0], previous="latest")
    live.score(weeks_later(shop[0]))
    tables, done = live.state()[1:], review(str(waiting.folder), APPROVE)
    assert live.latest == done.folder and live.state()[1:] == tables and not done.held_back
    assert any("was left as it was: this data ends on" in text for text in done.warnings)


def test_other_data_in_the_same_outputs_becomes_latest(live, blobs):
    done = segmentry.segment(blobs[:100], outputs=live.where["outputs"])
    assert live.latest == done.folder


def test_a_fresh_run_relabels_no_history_and_a_renaming_does(live, shop):
    past = live.table("memberships")
    waiting = live.pending(weeks_later(shop[0]), previous="latest")
    rename = Decision(action="rename", segment=0, name="Early birds", by="command")
    review(str(waiting.folder), [rename, *APPROVE])
    renamed = past.assign(persona=past.persona.mask(past.segment == 0, "Early birds"))
    assert live.table("memberships").equals(renamed)

    live.run(weeks_later(shop[0], 2), k=2)
    then = live.table("memberships").query("valid_from < '2026-01-05'")
    assert then.persona.tolist() == renamed.persona.tolist()


def test_a_rollback_undoes_a_mistyped_date_in_all_three(live, shop):
    log = shop[0]
    good = live.score(weeks_later(log), out=live.home / "outputs/good")
    before = live.state()
    stray = log[-1:].assign(timestamp=log.timestamp.max() + pd.Timedelta(days=31))
    fewer = weeks_later(log[~log.customer_id.str.endswith("0")])
    assert live.run(pd.concat([fewer, stray], ignore_index=True)).status == "approved"
    spoilt = live.table("memberships")
    with pytest.raises(InputError, match="what is live on 2026-02-04"):
        live.score(weeks_later(log, 2))

    words = ["rollback", str(good.folder), "--out", str(live.home / "undone")]
    said = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    assert live.state() == before and "memberships ends on 2026-01-11" in said
    removed = pd.read_csv(live.home / "undone/history_before.csv")
    assert len(removed) == ((spoilt.valid_from > "2026-01-11") | spoilt.valid_to.notna()).sum()
    assert not live.score(weeks_later(log, 2)).warnings


def test_a_date_in_the_future_enters_no_history(live, shop):
    ahead = (pd.Timestamp.now() - shop[0].timestamp.max()).days // 7 + 3
    with pytest.raises(InputError, match="ends in the future"):
        live.score(weeks_later(shop[0], ahead))


def test_a_rollback_refuses_what_was_never_approved(live, shop, tmp_path):
    with pytest.raises(InputError, match="is pending, not approved"):
        segmentry.rollback(live.pending(shop[0]).folder)
    with pytest.raises(InputError, match="was not found"):
        segmentry.rollback(tmp_path / "nowhere")


@pytest.mark.parametrize("column", ["date_of_birth", "geboren"])
def test_a_birth_date_is_not_the_datas_time(prefect_url, blobs, tmp_path, column):
    days = np.random.default_rng(0).integers(0, 50 * 365, len(blobs))
    table = blobs.assign(**{column: pd.Timestamp("1950-01-01") + pd.to_timedelta(days, "D")})
    live = Live(tmp_path)
    with pytest.raises(InputError, match="Give --as-of"):
        live.run(table)
    done = live.run(table, history_table=None)
    ages = (pd.Timestamp(date.today()) - table[column]).dt.days
    assert done.input.as_of is None
    assert (done.features[f"days_since_{column}"] - ages).abs().max() <= 1  # it may be midnight
    with pytest.raises(InputError, match="Give --as-of"):
        live.score(table)
    live.score(table, as_of="2026-03-31")
    assert set(live.table("memberships").valid_from.str[:10]) == {"2026-03-31"}


def test_a_failed_upload_writes_no_table_and_a_bucket_rolls_back(
    prefect_url, bucket, blobs, tmp_path
):
    live, runs = Live(tmp_path), "s3://shop/runs"
    where = {"outputs": runs, "history_table": None}
    first = live.run(blobs, **where)
    before = live.table("segments")
    bucket.refuses = lambda method, path: method == "PUT" and path.endswith("report.html")
    with pytest.raises(InputError, match="could not be used"):
        live.run(blobs, k=2, **where)
    assert live.table("segments").equals(before)

    bucket.refuses = lambda *_: False
    live.run(blobs, k=2, **where)
    assert segmentry.rollback(first.location, outputs=runs).latest == first.location
    assert live.table("segments").equals(before)
    assert bucket.get("runs/latest").decode() == first.folder.name


def test_an_older_run_whose_rows_may_be_misnumbered_is_held_back(prefect_url, tmp_path):
    run = shutil.copytree(ROOT / "tests/formats/2-rows-pending/run", tmp_path / "run")
    done = review(str(run), APPROVE)
    assert "could mix up the numbers" in done.held_back[0] and not (tmp_path / "latest").exists()
    with pytest.raises(InputError, match="cannot fill a table"):
        segmentry.rollback(run, **Live(tmp_path).where | {"history_table": None})
