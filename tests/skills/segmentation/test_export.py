"""The exported query, run on DuckDB and on PostgreSQL, against the labels that Python gives."""

from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from benchmarks.cases import SHORT, SURVEYS, TABLES
from benchmarks.export import answer, fitted_run, query_of
from segmentry import InputError
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.export.features import add_features
from segmentry.skills.segmentation.export.query import plan_of, sources_of, table_named
from segmentry.skills.segmentation.export.rows import add_moment, add_rows
from segmentry.skills.segmentation.features.statistics import STATISTICS
from segmentry.skills.segmentation.scoring.score import score_source
from segmentry.skills.segmentation.settings import SourceSettings
from tests.meanings import cases, orders, survey, versions
from tests.skills.segmentation.test_carve import WANTED, members
from tests.support import PASSWORD, churners, features_of, saved, scratch
from tests.tables import as_files, five_tables

NASTY = "it's \\'; DROP TABLE x -- {{ 1/0 }} $a %s"


@pytest.fixture(scope="module")
def warehouses(postgres):
    secret = PASSWORD.replace("@", "%40")
    return {"duckdb": None, "postgres": postgres.replace("shop@", f"shop:{secret}@")}


def assert_repeats(run, tables, warehouses, expected=None, as_of=None):
    expected = run.segments if expected is None else expected
    assert expected.nunique() > 1
    for dialect, url in warehouses.items():
        found = answer(query_of(run, dialect, as_of).sql, tables, url)
        assert found.segment.sort_index().to_dict() == expected.sort_index().to_dict(), dialect
        assert (found.persona == [run.personas[n].name for n in found.segment]).all()
    for dialect in ("snowflake", "bigquery", "databricks"):
        exported = query_of(run, dialect, as_of)
        (tree,) = sqlglot.parse(exported.sql, dialect)
        assert tree.named_selects == ["entity", "segment", "persona"]
        assert not tree.find(exp.Anonymous) and "never run there" in exported.warnings[-1]
        assert "RECURSIVE" not in exported.sql


def holey(columns=4):
    """Three groups in correlated figures, of which a quarter are blank."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, columns))[rng.integers(0, 3, 400)] * 5
    names = ["Net income", 'the "b"', "select", "Größe", *(f"m{n}" for n in range(columns - 4))]
    table = pd.DataFrame(points + rng.normal(size=points.shape), columns=names)
    return table.mask(rng.random(table.shape) < 0.25).dropna(how="all").reset_index(drop=True)


def test_every_feature_is_the_one_that_a_run_builds(warehouses):
    rng, n = np.random.default_rng(0), 4000
    who, order = rng.integers(0, 80, n // 2).repeat(2), np.arange(n) // 2
    when = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 4e7, n // 2), "s")
    log = pd.DataFrame(
        {
            "Customer ID": np.where(order % 50, who + 1000.0, np.nan),
            "order_id": [f"O{n}" for n in order],
            "time": when[order],
            "amount": rng.lognormal(3, 1, n).round(2) * rng.choice([1, -1], n, p=[0.95, 0.05]),
            "shipping": rng.integers(1, 900, n // 2)[order] / 100,
            "coupon": rng.exponential(2, n).round(1) * (rng.random(n) < 0.3),
            "aisle": rng.choice(["Toys", "toys ", NASTY, "N/A", "Wine"], n),
            "is_refunded": (rng.random(n) < 0.1).astype(float),
            "age": 20 + who % 37,
            "joined": pd.Timestamp("2020-01-01 17:00") + pd.to_timedelta(who * 7, "D"),
            "mood": np.array(["Disagree", "Neutral", "Agree", "Strongly agree"])[who % 4],
            "member": who % 2,
            "uses": np.array(["a+;b", "b; c", "c;a+", "a+", "b", "c", "a+;b;c"])[who % 7],
        }
    )
    plan, built = features_of(log, detailed=True)
    plan = plan.only([f.name for f in plan.features if f.statistic != "streak"])
    untried = set(STATISTICS) - {feature.statistic for feature in plan.features}
    untried -= {"duration", "occurs", "comes_first", "comes_last"}  # see the short lives below
    assert untried <= {"streak", "own", "own_total", "is_open", "flag", "meaning", "weight"}
    for dialect, url in warehouses.items():
        chain = Chain(dialect)
        rows = add_rows(chain, plan, [], None)
        add_moment(chain, plan, rows, None)
        add_features(chain, plan, rows)
        query = chain.rendered("SELECT * FROM features", {"table_0": exp.table_("raw_data")})
        found = answer(query, {"data": log}, url).set_axis(list(plan.by_name), axis=1)
        expected = built.features[list(plan.by_name)].sort_index()
        pd.testing.assert_frame_equal(found.sort_index(), expected, rtol=1e-9, atol=1e-9)


def synced():
    """Orders with deleted rows, second copies, refunds to leave out, and ids in two cases."""
    log = orders(150).assign(loaded_at=pd.Timestamp("2026-01-01"))
    log = log.assign(is_deleted=log.index % 7 == 0, typ=np.where(log.index % 5, "buy", "back"))
    again = log[::3].assign(
        loaded_at=pd.Timestamp("2026-01-02"), is_deleted=lambda own: own.index % 2 == 0
    )
    log = pd.concat([log, again], ignore_index=True)
    ids = log.customer_id + "@example.org"
    return log.assign(customer_id=ids.where(log.order_id.str[-1] < "8", ids.str.upper()))


def coded():
    table = survey()[0]
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.05, 99)
    return table.assign(**{box: np.where(table[box[-2:]] > 3, "x", None) for box in ("bv1", "bv3")})


CASES = {
    "synced": (synced, {"dictionary": "{columns: {amount: {only_if: typ = 'buy'}}}"}, "prototypes"),
    "versions": (lambda: versions(200), {"k": 2, "algorithm": "kmeans"}, "prototypes"),
    "coded": (coded, {"k": 3, "algorithm": "kmeans"}, "prototypes"),
    "short lives": (lambda: cases()[0], {"k": 3, "algorithm": "kmeans"}, "prototypes"),
    "gaps": (lambda: holey(12), {"algorithm": "kmeans"}, "prototypes"),
    "short histories": (lambda: SHORT["tastes, 10 events"](500, 0)[0], {}, "latent classes"),
    "survey": (lambda: SURVEYS["five kinds, a fifth skipped"](500, 0)[0], {}, "latent classes"),
    "tilted": (lambda: TABLES["tilted"](600, 0)[0], {}, "gaussians"),
    "moons": (lambda: TABLES["moons"](300, 0)[0], {}, "prototypes"),
    "must-have": (members, {"must_have": WANTED}, "carve"),
    "outcome": (lambda: churners(1200), {"outcome": "churn"}, "rules"),
}


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_assigner_is_exact(case, warehouses):
    make, options, kind = CASES[case]
    table = make()
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    run = fitted_run(saved(table), scratch(), **options)
    assert kind in {step.kind for step in run.assigner.steps}
    assert_repeats(run, {"data": table}, warehouses)


def test_other_rows_and_another_date_get_what_scoring_gives(shop, warehouses):
    log = shop[0]
    run = fitted_run(saved(log), scratch(), missing="amount=-1")
    later = log.sample(frac=0.3, random_state=0, ignore_index=True)
    later.loc[::9, "amount"] = -1
    later.loc[1, "timestamp"] += pd.Timedelta(days=900)  # a typo, which must not date the rest
    for as_of in (None, f"{log.timestamp.quantile(0.7):%Y-%m-%d}"):
        settings, folder = SourceSettings.parse({"data": saved(later), "as_of": as_of}), scratch()
        run.result.update(input={"rows_used": len(log), "as_of": None}, n_entities=240)
        _, lists = score_source(sql.connect(folder), run, settings, folder, None)
        expected = lists.assignments().set_index("entity").segment
        assert_repeats(run, {"data": later}, warehouses, expected, settings.as_of_time)


def test_five_tables_with_a_filter_and_the_users_own_feature(warehouses):
    tables, _ = five_tables(300)
    tables["orders"] = tables["orders"][tables["orders"].customer_id % 25 > 0]
    folder = as_files(tables, scratch())
    run = fitted_run(
        folder / "orders.csv",
        scratch(),
        related=folder,
        where="region <> 'West' AND topic <> 'late'",
        feature="bulk=round(count(*) FILTER (WHERE units > 2) / count(*), 2)",
        k=5,
    )
    assert {"25", "50", "75", "100"} & set(run.segments.index), "some have no order"
    assert_repeats(run, tables, warehouses)


def test_what_cannot_be_exact_is_refused_or_fails_aloud(blobs, shop):
    with pytest.raises(InputError, match="DBSCAN"):
        query_of(fitted_run(saved(blobs), scratch(), algorithm="dbscan"), "duckdb")
    with pytest.raises(InputError, match="Give --entity-column"):
        plan_of(fitted_run(saved(blobs.drop(columns="member_id")), scratch()), None)
    written = shop[0].assign(timestamp=shop[0].timestamp.dt.strftime("%d/%m/%Y %H:%M"))
    run = fitted_run(saved(written), scratch(), feature="odd=mad(amount)", purpose="focus on odd")
    exported = query_of(run, "duckdb", datetime(2030, 1, 1))
    assert "'timestamp' was read as" in exported.warnings[0]
    with pytest.raises(duckdb.BinderException):
        answer(exported.sql, {"data": written}, None)
    with pytest.raises(InputError, match=r"--feature odd, mad.*may not mean the same"):
        query_of(run, "postgres")


def test_a_source_is_a_tables_name_and_nothing_else():
    assert table_named('shop."My orders"', "postgres").name == "My orders"
    assert table_named("`a-b.shop.orders`", "bigquery").catalog == "a-b"
    for name in ("orders; DROP TABLE x", "read_csv('x')", "(SELECT 1)", "", "a b"):
        with pytest.raises(InputError, match="no table's name"):
            table_named(name, "duckdb")
    assert sources_of(["a", "b"], ["B=y", "x"]) == {"a": "x", "b": "y"}
    with pytest.raises(InputError, match="--source b=TABLE"):
        sources_of(["a", "b"], ["x"])
    with pytest.raises(InputError, match="for no table that the segments need"):
        sources_of(["a"], ["x", "c=y"])
