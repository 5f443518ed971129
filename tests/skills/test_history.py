"""The history of memberships, in real and imitated databases, against the snapshots."""

from datetime import datetime
from itertools import count

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentry import InputError
from segmentry.skills.reading.database import connected
from segmentry.skills.storage.database import erase_rows, write_tables
from segmentry.skills.storage.history import Snapshot, tables_of
from tests import warehouses
from tests.support import PASSWORD, saved

NAMES = (f"memberships_{n}" for n in count())


@pytest.fixture(scope="module", params=["sqlite", "postgres", "mariadb", "bigquery", "databricks"])
def url(request):
    if request.param in ("postgres", "mariadb"):
        return request.getfixturevalue(request.param)
    return f"{request.param}:///{saved(b'', 'crm.db')}"


def write(url, name, day, segments, table=None, persona="Segment {}", **options):
    rows = pd.DataFrame({"entity": list(segments), "segment": list(segments.values())})
    rows = rows.assign(persona=rows.segment.map(persona.format), confidence=1.0, outlier=False)
    snapshot = Snapshot(name, datetime(2025, 1, day), "r", **options)
    return write_tables(url, PASSWORD, rows, table, snapshot, snapshot.as_of)


def read(url, name):
    with connected(url, PASSWORD) as connection:
        rows = pd.read_sql(tables_of(connection, name)[0].select(), connection)
    return rows.sort_values(["entity", "valid_from"], ignore_index=True)


SEGMENTS = st.dictionaries(st.sampled_from(["a", "b", "o'c"]), st.integers(0, 1), min_size=1)


SNAPSHOTS = st.tuples(st.integers(1, 4), SEGMENTS, st.booleans())


@given(snapshots=st.lists(SNAPSHOTS, min_size=1, max_size=6))
def test_each_day_reads_back_as_its_snapshot_in_the_fewest_rows(url, snapshots):
    name, truth = next(NAMES), {}
    for day, segments, rewind in snapshots:
        truth = {then: was for then, was in truth.items() if then <= day or not rewind}
        is_late = day < max(truth, default=0)
        assert bool(write(url, name, day, segments, rewind=rewind)) == is_late
        truth |= {} if is_late else {day: segments}
    rows, before, spells = read(url, name), {}, 0
    for day, segments in sorted(truth.items()):
        moment = datetime(2025, 1, day)
        then = rows[(rows.valid_from <= moment) & ~(rows.valid_to <= moment)]
        assert sorted(zip(then.entity, then.segment, strict=True)) == sorted(segments.items())
        spells, before = spells + len(segments.items() - before.items()), segments
    assert len(rows) == spells


def test_a_renaming_is_no_move_and_a_failure_writes_nothing(url):
    name = next(NAMES)
    write(url, name, 1, {"a": 0, "b": 1})
    former = {0: "Segment 0", 1: "Segment 1"}
    write(url, name, 2, {"a": 0, "b": 1}, persona="New {}", renamed=former)
    rows = read(url, name)
    assert rows.persona.tolist() == ["New 0", "New 1"] and rows.valid_to.isna().all()
    with pytest.raises(InputError, match="Give --write-table a new name"):
        write(url, name, 3, {"a": 1}, table=name)
    assert read(url, name).equals(rows)
    assert write(url, name, 2, {"a": 0, "b": 1}, persona="New {}") is None


def test_another_segment_under_the_same_number_leaves_the_past_as_it_was(url):
    name = next(NAMES)
    write(url, name, 1, {"a": 0})
    write(url, name, 2, {"a": 0}, persona="Fresh {}")
    rows = read(url, name)
    assert rows.persona.tolist() == ["Segment 0", "Fresh 0"]
    assert rows.valid_to[0] == rows.valid_from[1] == datetime(2025, 1, 2)


def test_ids_that_differ_only_in_case_are_two_entities(url):
    name = next(NAMES)
    write(url, name, 1, {"003Ab": 0, "003AB": 0})
    write(url, name, 2, {"003Ab": 1, "003AB": 0})
    rows = read(url, name)
    assert rows[rows.valid_to.isna()].set_index("entity").segment.to_dict() == {
        "003AB": 0,
        "003Ab": 1,
    }
    assert erase_rows(url, PASSWORD, name, ["003Ab"]) == 2
    assert read(url, name).entity.tolist() == ["003AB"]


@pytest.mark.parametrize("dialect", ["bigquery", "databricks"])
def test_a_warehouse_is_written_in_bulk_and_never_by_halves(dialect, monkeypatch):
    url, odd = f"{dialect}:///{next(NAMES)}", "it's \\'); DROP TABLE now; -- \n%s ?"
    everyone = dict.fromkeys([odd, *map(str, range(1200))], 0)
    write(url, "past", 1, everyone, table="now")
    before = len(warehouses.STATEMENTS)
    write(url, "past", 2, dict.fromkeys(everyone, 1), table="now")
    assert len(warehouses.STATEMENTS) - before < 40
    monkeypatch.setattr(warehouses.refuses, "starting", "INSERT INTO now_staging")
    with pytest.raises(InputError, match="refused"):
        write(url, "past", 2, {"1": 2}, table="now")
    db = warehouses.DATABASES[url.rpartition("/")[2]]
    assert dict(db.sql("SELECT entity, segment FROM now").fetchall()) == dict.fromkeys(everyone, 1)
    assert len(db.sql("SHOW TABLES").fetchall()) == 4, "no staging table is left"
