"""With no id, entity n is row n: also at sizes that several threads read at once."""

import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from deltalake import write_deltalake

from segmentry.skills.reading import sql
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.table import Hints
from segmentry.skills.team.analysis.sandbox import Sandbox
from segmentry.skills.team.analysis.sheet import load_sheet

ROWS = 260_000  # over two of DuckDB's batches of 122,880
THREADS = 4


@pytest.fixture(scope="module")
def rows():
    """`place` tells each row's true number, and is no run of whole numbers."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "place": np.arange(ROWS) + 0.5,
            "height": rng.normal(170, 9, ROWS).round(3),
            "zone": rng.choice(["Urban", "Rural", "Suburban"], ROWS),
            "visits": rng.integers(0, 12, ROWS),
        }
    )


def in_parts(rows, folder, suffix, write):
    for n, start in enumerate(range(0, len(rows), 70_000)):
        write(rows[start : start + 70_000], folder / f"part-{n}.{suffix}")
    return folder


def as_csv(rows, path, **options):
    rows.to_csv(path, index=False, **options)
    return path


def as_parquet(rows, path):
    rows.to_parquet(path, index=False, row_group_size=20_000)
    return path


def as_gzip(rows, folder):
    (path := folder / "t.csv.gz").write_bytes(gzip.compress(rows.to_csv(index=False).encode(), 1))
    return path


def as_json(rows, folder):
    rows.to_json(path := folder / "t.jsonl", orient="records", lines=True)
    return path


def as_workbook(rows, folder):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [list(rows), *rows.itertuples(index=False)]:
        sheet.append(row)
    book.save(path := folder / "t.xlsx")
    return path


def as_labelled(write, name):
    def save(rows, folder):
        write(rows, str(folder / name))
        return folder / name

    return save


def as_delta(rows, folder):
    write_deltalake(folder, rows)
    return folder


def as_sqlite(rows, folder):
    with closing(sqlite3.connect(folder / "t.db")) as connection:
        rows.to_sql("t", connection, index=False)
    return f"sqlite:///{folder / 't.db'}"


FORMATS = {
    "csv": lambda rows, folder: as_csv(rows, folder / "t.csv"),
    "utf-16": lambda rows, folder: as_csv(rows, folder / "t.csv", sep=";", encoding="utf-16"),
    "gzip": as_gzip,
    "csv files": lambda rows, folder: in_parts(rows, folder, "csv", as_csv),
    "parquet": lambda rows, folder: as_parquet(rows, folder / "t.parquet"),
    "parquet of text": lambda rows, folder: as_parquet(rows.astype(str), folder / "t.parquet"),
    "parquet files": lambda rows, folder: in_parts(rows, folder, "parquet", as_parquet),
    "json": as_json,
    "workbook": lambda rows, folder: as_workbook(rows[["place"]], folder),
    "spss": as_labelled(pyreadstat.write_sav, "t.sav"),
    "stata": as_labelled(pyreadstat.write_dta, "t.dta"),
    "delta": as_delta,
    "sqlite": as_sqlite,
}


@pytest.fixture
def db(tmp_path):
    with sql.connect(tmp_path) as db:
        db.execute(f"SET threads = {THREADS}")
        yield db


def numbered(db, source, folder, **hints):
    table = read_table(db, str(source), Hints(**hints), folder / "read")
    return table, db.sql(f"SELECT file_row_number, place FROM {table.relation}").df()


@pytest.mark.parametrize("form", FORMATS)
def test_each_row_keeps_its_number(form, rows, db, tmp_path):
    (folder := tmp_path / "source").mkdir()
    # A long list of blanks' spellings is what DuckDB would look up by a join.
    missing = tuple(f"-{code}" for code in range(91, 100))
    _, found = numbered(db, FORMATS[form](rows, folder), tmp_path, table="t", missing=missing)
    assert len(found) == ROWS
    assert (found.file_row_number + 0.5 == found.place).all()


@pytest.mark.parametrize("label", ["Total", None])
def test_only_the_foot_of_a_large_file_is_taken_for_its_totals(label, rows, db, tmp_path):
    total = pd.DataFrame([rows.drop(columns="zone").sum()]).assign(zone=label)
    source = as_csv(pd.concat([rows, total]), tmp_path / "t.csv")
    source.write_text(source.read_text() + "Exported on Monday,,,\n")
    table, found = numbered(db, source, tmp_path)
    assert sum(table.set_aside.values()) == 2
    assert found.place.tolist() == rows.place.tolist()


def test_the_data_teams_tables_keep_the_order_of_the_file(rows, db, tmp_path):
    source = as_csv(rows, tmp_path / "t.csv")
    sheet, _ = load_sheet(db, str(source), Hints(), "t", tmp_path, None)
    kept = Sandbox(tmp_path).derive("FROM data WHERE visits IN (0, 2, 3, 5, 7, 8, 11)", sheet)
    wanted = rows.place[rows.visits.isin([0, 2, 3, 5, 7, 8, 11])]
    assert pd.read_parquet(kept.path).place.tolist() == wanted.tolist()
