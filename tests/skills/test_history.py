"""The history of memberships, on SQLite and PostgreSQL, against the snapshots themselves."""

from datetime import datetime
from itertools import count

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentry import InputError
from segmentry.skills.reading.database import connected
from segmentry.skills.storage.database import write_tables
from segmentry.skills.storage.history import Snapshot
from tests.support import PASSWORD, saved

NAMES = (f"memberships_{n}" for n in count())


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def url(request):
    return (
        request.getfixturevalue("postgres")
        if request.param == "postgres"
        else f"sqlite:///{saved(b'', 'crm.db')}"
    )


def write(url, name, day, segments, table=None, persona="Segment {}", **options):
    rows = pd.DataFrame({"entity": list(segments), "segment": list(segments.values())})
    rows = rows.assign(persona=rows.segment.map(persona.format), confidence=1.0, outlier=False)
    snapshot = Snapshot(name, datetime(2025, 1, day), "r", **options)
    return write_tables(url, PASSWORD, rows, table, snapshot, snapshot.as_of)


def read(url, name):
    with connected(url, PASSWORD) as connection:
        rows = pd.read_sql_table(name, connection)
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
