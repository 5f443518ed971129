"""From several tables to a written one, and on to next month."""

import json

import pandas as pd
import pytest

import segmentry
from segmentry import InputError
from segmentry.skills.reading.database import connected
from tests.support import PASSWORD, agreement, load, segments_in
from tests.tables import SCHEMA, as_files, five_tables


def test_five_tables_of_postgresql_become_a_written_table(segment, postgres, monkeypatch):
    tables, truth = five_tables(400)
    monkeypatch.setenv("SEGMENTRY_DB_PASSWORD", PASSWORD)
    with connected(postgres, PASSWORD) as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA five; SET search_path = five; {SCHEMA}")
        for name, table in tables.items():
            table.to_sql(name, connection, schema="five", if_exists="append", index=False)
        connection.commit()
    options = {"table": "five.orders", "write_table": "five.segments"}
    result = segment(
        postgres, related="all", where="total > 15", feature="big=max(total)", **options
    )
    with connected(postgres, PASSWORD) as connection:
        written = pd.read_sql("SELECT * FROM five.segments", connection, index_col="entity")
    assert agreement(truth, written.segment) > 0.9
    assert [join.origin for join in result.relations] == ["declared"] * 4
    assert "order_items.product_id=products.id" in (result.folder / "report.html").read_text()

    scored = segmentry.score(result.folder, postgres, table="five.orders")
    assert scored.assignments.set_index("entity").segment.equals(segments_in(result.folder))
    assert scored.rows_used == (tables["orders"].total > 15).sum() and not scored.drift.drifted

    again = segment(postgres, previous=result.folder, **options)
    assert segments_in(again.folder).equals(segments_in(result.folder))
    assert any("'segments' holds segments" in warning for warning in again.warnings)


def test_a_forecast_on_dask_with_a_models_feature_and_next_months_tables(segment, model, tmp_path):
    tables, _ = five_tables(300)
    may, june = (as_files(tables, tmp_path / month) for month in ("may", "june"))
    own = {"builder": "own_aggregate", "column": "bulk", "windows": [], "detailed": False}
    model.replies["Additions"] = [
        {"recipes": [own | {"sql": text}], "describe_only": [], "reasoning": "fine"}
        for text in ("(SELECT count(*) FROM read_csv('x'))", "avg((units > 2)::int)")
    ]
    options = {"related": may, "forecast": "spend", "horizon": 30, **model.options}
    result = segment(may / "customers.csv", **options)
    assert "subquery" in json.dumps(model.asked("Additions")[1])
    assert result.features.bulk.mean() == pytest.approx(1 / 3, abs=0.02)
    assert load(result.folder, "model/plan.json")["web"]["given"] == "customers"

    with pytest.raises(InputError, match="Give --related"):
        segment(june / "customers.csv", previous=result.folder)
    scored = segmentry.score(result.folder, june / "customers.csv", related=june, dask="local")
    assert scored.assignments.set_index("entity").segment.equals(segments_in(result.folder))
