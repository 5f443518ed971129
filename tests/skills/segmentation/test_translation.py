"""The same SQL on DuckDB, PostgreSQL and Spark, which stands in for Databricks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from benchmarks.export import ROW, answer, fitted_run, query_of
from segmentry import InputError
from segmentry.skills.segmentation.export.agreement import in_warehouse, on_own_rows
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.export.query import plan_of
from segmentry.skills.segmentation.export.translation import _is_portable
from segmentry.skills.segmentation.settings import SourceSettings
from tests.skills.segmentation.test_export import holey, warehouses  # noqa: F401
from tests.support import program, saved, scratch

TYPES = {"x": "number", "t": "time", "s": "category"}
ROWS = pd.DataFrame(
    {
        "x": [0.5, 1.5, 2.5, -2.5, -7.25, 1000.0, 0.125, None],
        "t": pd.date_range("2024-01-31 23:30", periods=8, freq="29h"),
        "s": ["a", "B", "ab", "A b", "bot/1", "", "b", None],
    }
)
SAME = [
    *("log(abs(x))", "log(2, abs(x))", "round(x)", "round(x, 2)", "round(x, -1)", "x % 2"),
    *("(x > 1)::INT", "1 / 4 + x / 3", "floor(x) + ceil(x)", "power(abs(x), 2) + sqrt(abs(x))"),
    *("month(t)", "extract(hour FROM t)", "(t::DATE > '2024-02-02')::INT", "length(trim(s))"),
    *("(s ILIKE 'a%')::INT", "regexp_matches(lower(s), 'bot|^a')::INT", "(s IN ('a', 'b'))::INT"),
]
SAME_AGGREGATES = [
    *("median(x)", "stddev(x)", "avg((x > 1)::INT)", "sum(x > 1)", "count_if(x > 1)"),
    "count(*) FILTER (WHERE x > 1) / count(DISTINCT s)",
]
DIFFERENT = [
    *("x // 2", "x::INT", "x::VARCHAR", "x % 0.1", "s < 'b'", "s = 1", "t - t", "week(t)"),
    *("date_diff('month', t, t)", "mode(x)", "arg_max(x, t)", r"regexp_matches(s, '\d')"),
]


def is_portable(text, dialect):
    return all(
        _is_portable(node, TYPES, dialect) for node in sqlglot.parse_one(text, "duckdb").walk()
    )


@pytest.fixture(scope="module")
def spark():
    program("java")
    from pyspark.sql import SparkSession

    options = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.warehouse.dir": str(scratch()),
        "spark.ui.enabled": False,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    session = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()

    def run(query, table):
        path = scratch() / "rows.parquet"
        table.assign(**{ROW: range(1, len(table) + 1)}).to_parquet(path, coerce_timestamps="us")
        session.read.parquet(str(path)).createOrReplaceTempView("raw_data")
        rows = [row.asDict() for row in session.sql(query).collect()]
        return pd.DataFrame(rows).set_index("entity")

    yield run
    session.stop()


def assert_means_the_same(dialect, run):
    for texts, key in ((SAME, ROW), (SAME_AGGREGATES, "0")):
        assert [text for text in texts if not is_portable(text, dialect)] == []
        cells = ", ".join(f"({text})::DOUBLE AS c{n}" for n, text in enumerate(texts))
        query = f"SELECT {key} AS entity, {cells} FROM raw_data"
        found = run(Chain(dialect).rendered(query, {}), ROWS).sort_index().astype(float)
        expected = answer(query, {"data": ROWS}, None)
        for n, text in enumerate(texts):
            np.testing.assert_allclose(found[f"c{n}"], expected[f"c{n}"], 1e-12, err_msg=text)


def test_what_is_let_through_means_the_same_in_postgres(warehouses):  # noqa: F811
    url = warehouses["postgres"]
    assert_means_the_same("postgres", lambda query, rows: answer(query, {"data": rows}, url))


@pytest.mark.parametrize("text", DIFFERENT)
def test_the_rest_is_refused(text):
    assert not is_portable(text, "postgres")


@pytest.mark.system
def test_spark_gives_the_same_values_and_segments(spark, shop):
    assert_means_the_same("databricks", spark)
    log = shop[0].assign(customer_id=shop[0].customer_id.str[1:].astype(float) + 12_345_000)
    for table in (holey(12), log):
        run = fitted_run(saved(table), scratch())
        found = spark(query_of(run, "databricks").sql, table).segment
        assert found.to_dict() == run.segments.to_dict()


def test_the_agreement_is_measured_on_raw_rows_and_can_fail(blobs, warehouses):  # noqa: F811
    table = blobs.assign(debt=blobs.income // 7)
    path, url = saved(table), warehouses["postgres"]
    run = fitted_run(path, scratch(), feature="odd=debt // 2", view="own features")
    plan, settings = plan_of(run, None), SourceSettings.parse({"data": path})
    assert on_own_rows(run, plan, settings, scratch()).same == 150
    with pytest.raises(InputError, match='--feature odd, "debt" // 2'):
        query_of(run, "postgres")
    run = fitted_run(path, scratch())
    table.assign(income=table.income.where(table.index > 1, 90)).to_sql(
        "changed", url.replace("postgresql:", "postgresql+psycopg:"), index=False
    )
    found = in_warehouse(
        run, plan_of(run, None), "postgres", {"data": exp.table_("changed")}, url, None
    )
    assert (found.same, sorted(found.examples)) == (148, ["'m000'", "'m001'"])


def test_a_run_of_an_earlier_release_keeps_its_recursion(warehouses):  # noqa: F811
    table = holey()
    run = fitted_run(saved(table), scratch(), algorithm="kmeans")
    assigner = run.assigner.but(preprocessor=run.assigner.preprocessor.but(factors=None))
    old = replace(run, assigner=assigner)
    found = answer(query_of(old, "postgres").sql, {"data": table}, warehouses["postgres"]).segment
    assert (
        found.to_dict()
        == assigner.assign(table.set_axis((table.index + 1).astype(str))).segment.to_dict()
    )
    with pytest.raises(InputError, match="Refit it"):
        query_of(old, "databricks")
