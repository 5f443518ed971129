"""Reading from and writing to a real PostgreSQL, which these tests start, and SQLite."""

import os
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa

import segmentry
from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.database import connected, tables_beside
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.table import Hints
from segmentry.skills.storage.database import write_tables
from tests.support import PASSWORD, agreement, read, scratch

ASSIGNED = pd.DataFrame(
    {
        "entity": ["a", "b"],
        "segment": [0, 1],
        "persona": ["x", None],
        "confidence": 0.5,
        "outlier": False,
    }
)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, shop, tmp_path):
    sqlite3.connect(tmp_path / "shop.db").close()
    url = (
        request.getfixturevalue("postgres")
        if request.param == "postgres"
        else f"sqlite:///{tmp_path}/shop.db"
    )
    with connected(url, PASSWORD) as connection:
        shop[0].to_sql("Orders", connection, index=False, if_exists="replace")
        connection.exec_driver_sql("DROP TABLE IF EXISTS segments")
        connection.commit()
    return url


def rows_of(url, table):
    with connected(url, PASSWORD) as connection:
        return pd.read_sql(sa.text(f'SELECT * FROM "{table}"'), connection)


def test_a_table_and_a_query_read_as_the_dataframe(url, shop):
    expected = read(shop[0])[1]
    pd.testing.assert_frame_equal(read(url, PASSWORD, table="Orders")[1], expected)
    query = "SELECT * FROM \"Orders\" WHERE department LIKE 'w%' AND ':x' = ':x';"
    assert read(url, PASSWORD, query=query)[0].rows == (expected.department == "wine").sum()


@pytest.mark.parametrize(
    "query",
    [
        'DELETE FROM "Orders"',
        'SELECT 1; DROP TABLE "Orders"',
        'WITH gone AS (DELETE FROM "Orders" RETURNING *) SELECT * FROM gone',
        'SELECT * INTO copy FROM "Orders"',
    ],
)
def test_a_query_that_writes_is_refused(url, shop, query):
    with pytest.raises(InputError, match="only read"):
        read(url, PASSWORD, query=query)
    assert len(rows_of(url, "Orders")) == len(shop[0])


def test_the_connection_itself_is_read_only(postgres):
    with connected(postgres, PASSWORD) as connection:
        connection.exec_driver_sql("CREATE SEQUENCE IF NOT EXISTS counter")
        connection.commit()
    with pytest.raises(InputError, match="read-only"):
        read(postgres, PASSWORD, query="SELECT nextval('counter')")


def test_a_failed_write_leaves_the_old_rows(url):
    write_tables(url, PASSWORD, ASSIGNED, "segments")
    with pytest.raises(InputError):
        write_tables(url, PASSWORD, ASSIGNED.assign(outlier=[True, "perhaps"]), "segments")
    assert rows_of(url, "segments").entity.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="will not be replaced"):
        write_tables(url, PASSWORD, ASSIGNED, "Orders")


def test_errors_name_their_cause_and_never_the_password(postgres, tmp_path):
    with pytest.raises(InputError, match="authentication failed") as error:
        read(postgres, "wrong-one", table="Orders")
    assert "wrong-one" not in str(error.value)
    with pytest.raises(InputError, match="was not found"):
        read(f"sqlite:///{tmp_path}/none.db", table="x")
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute("CREATE TABLE orders (x)")
    with pytest.raises(InputError, match="Did you mean 'orders'"):
        read(f"sqlite:///{tmp_path}/a.db", table="order")


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_round_trip_with_the_password_in_no_record(url, shop, client, segment):
    from prefect.blocks.system import Secret

    result = segment(
        url.replace("shop@", f"shop:{PASSWORD}@"), table="Orders", write_table="segments"
    )
    assert agreement(shop[1], rows_of(url, "segments").set_index("entity").segment) > 0.95
    Secret(value=PASSWORD).save("shop", overwrite=True)
    assert (
        len(segmentry.score(result.folder, url, table="Orders", password_block="shop").assignments)
        == 240
    )

    stored = [path.read_bytes() for path in result.folder.rglob("*") if path.is_file()]
    seen = [
        client.read_flow_runs(sort="START_TIME_DESC"),
        client.read_artifacts(sort="CREATED_DESC"),
        client.read_logs(sort="TIMESTAMP_DESC"),
    ]
    assert url in repr(seen[0])
    assert not any(b"s3cr3t" in content for content in [*stored, repr(seen).encode()])
    assert "SEGMENTRY_DB_PASSWORD" not in os.environ


def test_arrays_materialized_views_and_partitions(postgres):
    with connected(postgres, PASSWORD) as connection:
        connection.exec_driver_sql(
            """CREATE SCHEMA odd;
            CREATE TABLE odd.visits (n int, days date[], sums float8[]) PARTITION BY RANGE (n);
            CREATE TABLE odd.visits_1 PARTITION OF odd.visits DEFAULT;
            INSERT INTO odd.visits VALUES (1, '{2024-01-01}', '{1.5}'), (2, '{}', NULL);
            CREATE MATERIALIZED VIEW odd.summed AS SELECT n FROM odd.visits"""
        )
        connection.commit()
    assert tables_beside(postgres, PASSWORD, "odd.visits") == ["odd.summed", "odd.visits"]
    for name in ("odd.visits", "odd.summed"):
        folder = scratch()
        assert (
            read_table(sql.connect(folder), postgres, Hints(table=name), folder, PASSWORD).rows == 2
        )
