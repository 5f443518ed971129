"""From a run to an audience, and from its results to an effect."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from prefect.client.schemas.filters import ArtifactFilter

import segmentry
from segmentry import InputError
from tests.support import ROOT, load, run_page, saved

TABLE_RUN = ROOT / "tests/formats/3-revised"


def test_the_docs_lead_from_a_churn_table_to_the_next_list(prefect_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page("campaigns.md") == 5
    today = pd.read_csv("today.csv").set_index("customer_id")
    is_new = (today.contract == "Monthly") & (today.tenure < 24)
    spring, summer = (
        pd.read_csv(f"{n}/audience.csv").set_index("entity") for n in ("spring", "summer")
    )
    found, truth = load("effect", "measure.json"), -0.3 * is_new[spring.index].mean()
    assert found["overall"]["low"] < truth < found["overall"]["high"]
    assert found["profit"]["gain"] == pytest.approx(2500 * (-300 * found["overall"]["effect"] - 20))
    assert (
        is_new[summer.index].mean() > 0.6 and is_new[is_new].index.isin(summer.index).mean() > 0.9
    )
    assert set(summer.action) == {"contact"}
    assert spring.score.is_monotonic_decreasing and spring.reasons.str.startswith("Higher").iloc[0]


def test_an_audience_on_a_bucket_and_in_a_database_keeps_its_groups(prefect_url, bucket, tmp_path):
    table, url = pd.read_parquet(TABLE_RUN / "data.parquet"), f"sqlite:///{tmp_path}/crm.db"
    never = saved("M000\r\nm001\r\nm002\r\n", "never.csv")  # with no heading
    options = {"name": "spring", "outputs": "s3://shop/runs", "write_table": "audiences"}
    options |= {"write_db": url, "segment": [0, 1], "where": "plan <> 'free'", "never": never}
    first = segmentry.campaign(TABLE_RUN / "run", table, holdout=0.3, **options).audience
    members = pd.read_parquet(TABLE_RUN / "run/assignments.parquet").query("segment < 2").entity
    wanted = {*members} & {*table.member_id[table.plan != "F"]} - {"m000", "m001", "m002"}
    assert {*first.entity} == wanted and 0.15 < (first.group == "control").mean() < 0.45
    again = segmentry.campaign(TABLE_RUN / "run", table[::-1], holdout=0.6, **options)
    assert (
        again.audience.group.equals(first.group) and "drawn before" in again.campaign.warnings[-1]
    )
    stored = pd.read_sql("SELECT * FROM audiences", sqlite3.connect(tmp_path / "crm.db"))
    assert (
        stored[["entity", "group"]].to_numpy().tolist()
        == first[["entity", "group"]].to_numpy().tolist()
    )

    for mistake, said in [
        ({"never": saved("id\nx1\nx2\n")}, "No id in --never"),
        ({"top": 5}, "this run has none"),
        ({"segment": 9}, "no segment '9'"),
        ({"name": " "}, "needs a --name"),
    ]:
        with pytest.raises(InputError, match=said):
            segmentry.campaign(
                TABLE_RUN / "run", table, **{"name": "x", "outputs": tmp_path} | mistake
            )


@pytest.fixture(scope="module")
def drawn(shop, shop_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("campaign") / "spring"
    return segmentry.campaign(shop_run.folder, shop[0], name="<spring>", holdout=0.5, out=out)


def test_in_a_later_log_no_event_means_zero(client, shop, drawn, tmp_path):
    log, group = shop[0], drawn.audience.set_index("entity").group
    time = log.select_dtypes("datetime").columns[0]
    rng, end = np.random.default_rng(0), log[time].max()
    back = group.index[rng.random(len(group)) < np.where(group == "contact", 0.8, 0.3)]
    later = log.drop_duplicates("customer_id").query("customer_id in @back").assign(amount=50.0)
    later[time] = end + pd.to_timedelta(rng.integers(1, 30, len(later)), "D")
    whole = pd.concat([log, later])
    found = segmentry.measure(drawn.folder, whole, outputs=tmp_path).measurement
    means = pd.Series(50.0 * group.index.isin(back), group.index).groupby(group).mean()
    assert (found.overall.treated, found.overall.control) == pytest.approx(means.tolist(), rel=1e-5)
    assert found.overall.low < 25 < found.overall.high and found.also[0].overall.is_clear
    (page,) = tmp_path.glob("measure-*/report.html")
    assert "&lt;spring&gt;" in page.read_text() and "data:image/png" in page.read_text()
    artifacts = client.read_artifacts(artifact_filter=ArtifactFilter(key={"any_": ["effect"]}))
    assert any("raised spend" in artifact.data for artifact in artifacts)

    early = segmentry.measure(drawn.folder, whole, days=60, outputs=tmp_path).measurement
    assert any("It is early" in warning for warning in early.warnings)
    with pytest.raises(InputError, match="too early"):
        segmentry.measure(drawn.folder, log, outputs=tmp_path)


def test_those_whom_the_results_lack_are_never_passed_over(drawn, tmp_path):
    rng, audience = np.random.default_rng(0), drawn.audience
    results = audience[["entity"]].assign(
        bought=np.where(rng.random(len(audience)) < 0.6, "Yes", "No")
    )

    def measure(rows, **options):
        given = {"outcome": "bought", "outputs": tmp_path, **options}
        return segmentry.measure(drawn.folder, rows, **given).measurement

    buyers = results[results.bought == "Yes"]
    with pytest.raises(InputError, match="--absent zero"):
        measure(buyers)
    assert measure(buyers, absent="zero").overall == measure(results).overall
    reached = (audience.group == "control") | (rng.random(len(audience)) < 0.5)
    found = measure(results[reached])
    assert found.missing == {"contact": (~reached).sum(), "control": 0}
    assert any("sizes are off" in warning for warning in found.warnings)
    with pytest.raises(InputError, match="needs both groups"):
        measure(results[audience.group == "contact"], absent="unknown")
