"""SQL from a user or a model can read the tables, and do nothing else."""

from dataclasses import replace

import pandas as pd
import pytest

from segmentry import InputError
from segmentry.skills.reading.database import connected
from segmentry.skills.team.analysis.querying import Database, is_statistics
from tests.support import PASSWORD


@pytest.mark.parametrize(
    "query",
    [
        "DROP VIEW data",
        "SELECT 1; SELECT 2",
        "COPY data TO '{table}'",
        "COPY data TO '{folder}/out.csv'",
        "FROM read_csv('{folder}/secret.csv')",
        "FROM '{folder}/secret.csv'",
        "FROM read_text('{folder}/secret.csv')",
        "FROM glob('{folder}/*')",
        "FROM query('COPY data TO ''{folder}/out.csv''')",
        "SET enable_external_access = true",
        "ATTACH '{folder}/new.db'",
    ],
)
def test_duckdb_refuses_to_write_or_to_read_other_files(box, sheet, tmp_path, query):
    (tmp_path / "secret.csv").write_text("a\nhush\n")
    before = sheet.path.read_bytes()
    with pytest.raises(InputError) as refusal:
        box.derive(query.format(folder=tmp_path, table=sheet.path), sheet)
    assert "hush" not in str(refusal.value)
    assert sheet.path.read_bytes() == before and [p.name for p in tmp_path.iterdir()] == [
        "secret.csv"
    ]


def test_duckdb_is_stopped_in_time_and_its_errors_quote_no_cell(box, sheet):
    with pytest.raises(InputError, match="--query-timeout"):
        replace(box, seconds=0.2).derive(
            "SELECT sum(hash(i)) FROM range(1000000000000) AS t(i)", sheet
        )
    with pytest.raises(InputError, match="Conversion") as refusal:
        box.derive("SELECT customer_id::INTEGER FROM data", sheet)
    assert "C0001" not in str(refusal.value)


def test_only_aggregates_by_labels_count_as_statistics():
    assert is_statistics("SELECT plan, avg(age) FROM data GROUP BY 1", "duckdb", ["plan"])
    for query in [
        "SELECT DISTINCT age FROM data",
        "SELECT account, sum(age) FROM data GROUP BY 1",
        "SELECT max(age) FROM data GROUP BY account",
        "WITH m AS (SELECT avg(age) FROM data) SELECT * FROM data, m",
    ]:
        assert not is_statistics(query, "duckdb", ["plan"])


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, shop_db, customers):
    if request.param == "sqlite":
        return Database(f"sqlite:///{shop_db}", None, 50, 60)
    url = request.getfixturevalue("postgres")
    with connected(url, PASSWORD) as connection:
        customers.to_sql("customers", connection, index=False, if_exists="replace")
        connection.commit()
    return Database(url, PASSWORD, 50, 60)


def test_a_database_answers_within_its_limits(database, box, customers):
    assert list(database.schema()["customers"]) == list(customers)
    answer, cut = database.ask(
        "SELECT plan, avg(age) FROM customers WHERE plan LIKE 'P%' GROUP BY 1 ORDER BY 1", box
    )
    wanted = customers.groupby("plan").age.mean()[1:]
    assert not cut and list(pd.read_parquet(answer.path).iloc[:, 1]) == pytest.approx(list(wanted))
    answer, cut = database.ask("SELECT * FROM customers", box)
    assert cut and answer.rows == 50
    endless = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    )
    with pytest.raises(InputError, match="--query-timeout"):
        replace(database, seconds=0.2).ask(endless, box)


def test_a_database_refuses_to_write_or_to_read_other_files(database, box, customers, tmp_path):
    (secret := tmp_path / "secret").write_text("hush")
    for query in [
        "DELETE FROM customers",
        "WITH gone AS (DELETE FROM customers RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM customers",
        "SELECT 1; DROP TABLE customers",
        f"SELECT pg_read_file('{secret}')",
        f"SELECT ('{secret}'::text).pg_read_file",
        f"SELECT lo_import('{secret}')",
        f"SELECT readfile('{secret}')",
        "SELECT set_config('statement_timeout', '0', true)",
    ]:
        with pytest.raises(InputError, match=r"only read|beyond the tables|not valid SQL"):
            database.ask(query, box)
    assert database.ask("SELECT count(*) FROM customers", box)[0].columns[0].max == len(customers)
