"""Table formats, statistics packages' files, and bytes that mislead."""

import bz2
import gzip
import sys
from datetime import date

import pandas as pd
import pyreadstat
import pytest
from deltalake import DeltaTable, write_deltalake

from segmentry import InputError
from segmentry.skills.reading.sources import files_of, fingerprint
from tests.support import read

ROWS = pd.DataFrame({"n": range(1, 101), "Region": ["far west", "east/50%", None, "north"] * 25})
TEXT = "name,spend\n" + "".join(f"x{n},{n}\n" for n in range(30))


@pytest.fixture
def delta(tmp_path):
    """100 rows were written and 10 deleted, which leaves files with 190."""
    write_deltalake(tmp_path / "orders", ROWS, partition_by=["Region"])
    DeltaTable(tmp_path / "orders").delete("n > 90")
    return tmp_path / "orders"


@pytest.mark.parametrize("part", ["", "*/*.parquet", "**/*", "..", "../**/*.parquet"])
def test_a_delta_table_is_read_through_its_log(delta, part):
    DeltaTable(delta).create_checkpoint()
    table, rows = read(delta / part)
    assert table.source == "a Delta table, at version 1"
    assert sorted(rows.n) == list(range(1, 91))
    assert rows.Region.value_counts().to_dict() == {"far west": 23, "east/50%": 23, "north": 22}


@pytest.mark.parametrize(
    "part, firsts", [("=far*", [1]), ("=east*", [2]), ("=__HIVE*", [3]), ("=[fn]*", [1, 4])]
)
def test_partitions_of_a_delta_table_give_their_live_rows(delta, part, firsts):
    folders = list(delta.glob(f"Region{part}"))
    rows = read(folders[0] if len(folders) == 1 else delta / f"Region{part}" / "*")[1]
    assert sorted(rows.n) == sorted(n for first in firsts for n in range(first, 91, 4))


def test_partitions_by_date_and_number(tmp_path):
    rows = ROWS.assign(day=[date(2024, 1, 1 + n // 50) for n in range(100)], odd=ROWS.n % 2)
    write_deltalake(tmp_path, rows, partition_by=["day", "odd"])
    assert sorted(read(tmp_path / "day=2024-01-02")[1].n) == list(range(51, 101))
    assert sorted(read(tmp_path / "day=2024-01-01/odd=1")[1].n) == list(range(1, 51, 2))


def test_a_delta_tables_rows_keep_one_order(tmp_path):
    for start in range(0, 100, 10):
        write_deltalake(tmp_path, ROWS[start : start + 10].reset_index(drop=True), mode="append")
    first, *others = (read(tmp_path)[1].n.tolist() for _ in range(4))
    assert sorted(first) == ROWS.n.tolist() and others == [first] * 3


def test_a_change_to_the_log_alone_changes_the_fingerprint(delta):
    files = files_of(str(delta))
    before = fingerprint(files)
    DeltaTable(delta).restore(0)
    assert files_of(str(delta)) == files and fingerprint(files) != before
    assert len(read(delta)[1]) == 100


def test_what_is_not_a_whole_delta_table_is_refused(delta, monkeypatch):
    north = sorted(delta.glob("Region=north/*"), key=lambda file: file.stat().st_mtime_ns)
    with pytest.raises(InputError, match="outdated or arbitrary part"):
        read(north[0])
    ROWS.to_parquet(delta.parent / "other.parquet")
    with pytest.raises(InputError, match="mixes the Delta table"):
        read(delta.parent)
    north[1].unlink()
    with pytest.raises(InputError, match="cannot be read"):
        read(delta)
    (delta / "_delta_log" / f"{1:020}.json").write_text("{")
    with pytest.raises(InputError, match="cannot be read"):
        read(delta)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"pip install '.\[delta\]'"):
        read(delta)


@pytest.mark.parametrize("part", ["", "data", "data/*.parquet", "data/a.parquet"])
@pytest.mark.parametrize(
    "mark, kind",
    [
        ("metadata/v2.metadata.json", "Iceberg"),
        ("metadata/00001-5f2c-11ee.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_other_table_formats_are_refused_with_the_cure(tmp_path, part, mark, kind):
    for path in (tmp_path / mark, tmp_path / "data/a.parquet"):
        path.parent.mkdir()
        ROWS.to_parquet(path)
    with pytest.raises(InputError, match=f"{kind} table.*Export it to Parquet"):
        read(tmp_path / part)


@pytest.fixture(params=["sav", "zsav", "dta", "old dta"])
def survey(request, tmp_path):
    answers = pd.DataFrame(
        {
            "plan": [1, 2, 2, None] * 5,
            "age": [31, 99, 45, 27] * 5,
            "score": [1.234, 2.345, 3.456, 4.567] * 5,
            "town": ["Zürich", "Bern"] * 10,
            "joined": [date(2024, 3, 1 + n) for n in range(20)],
        }
    )
    labels = {"variable_value_labels": {"plan": {1: "Basic", 2: "Chef's"}, "age": {99: "Refused"}}}
    path = tmp_path / "answers"
    if "sav" in request.param:
        pyreadstat.write_sav(answers, path, compress=request.param == "zsav", **labels)
    else:
        pyreadstat.write_dta(answers, path, version=12 if "old" in request.param else 15, **labels)
        if "old" in request.param:  # Stata wrote Windows-1252 then, but ReadStat writes UTF-8
            path.write_bytes(path.read_bytes().replace("Zürich".encode(), b"Z\xfcrich\0"))
    return path


def test_codes_become_their_labels_unless_only_some_have_one(survey, monkeypatch):
    monkeypatch.setattr("segmentry.skills.reading.labelled.CELLS_PER_READ", 50)
    table, rows = read(survey)
    assert rows.plan.fillna("-").tolist() == ["Basic", "Chef's", "Chef's", "-"] * 5
    assert rows.age.tolist() == [31, 99, 45, 27] * 5
    assert table.dictionary.column("age").levels == {"99": "Refused"}
    assert rows.score[0] == 1.234 and rows.town[:2].tolist() == ["Zürich", "Bern"]
    assert rows.joined.tolist() == list(pd.date_range("2024-03-01", periods=20))


def test_a_labelled_file_may_be_packed_but_not_cut(survey):
    assert len(read(gzip.compress(survey.read_bytes()))[1]) == 20
    whole = survey.read_bytes()
    is_untagged = whole[:1] not in b"$<"  # nothing marks the end of an old Stata file
    for lost in (400,) if is_untagged else (8, 150, 400):
        with pytest.raises(InputError, match="truncated"):
            read(whole[:-lost])
    if is_untagged:
        assert "lacks the labels of 'age'" in read(whole[:-8])[0].warnings[0]


def test_codes_that_spss_declares_missing_are_blank(tmp_path):
    answers = pd.DataFrame({"age": [31, 99, 45] * 4, "plan": [1, 2, 9] * 4})
    pyreadstat.write_sav(
        answers,
        tmp_path / "a.sav",
        missing_ranges={"age": [99], "plan": [9]},
        variable_value_labels={"age": {99: "Refused"}, "plan": {1: "A", 2: "B", 9: "Refused"}},
    )
    table, rows = read(tmp_path)
    assert (rows.age.max(), set(rows.plan.dropna()), table.warnings) == (45, {"A", "B"}, [])


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_of_any_block_size(level):
    packed = bz2.compress(TEXT.encode(), level)
    assert read(packed)[1].spend.tolist() == list(range(30))
    with pytest.raises(InputError, match="damaged"):
        read(packed[:20] + bytes(10) + packed[30:])


def test_a_heading_may_start_as_bzip2_does():
    assert read(TEXT.replace("name", "BZh9"))[0].names == ["BZh9", "spend"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("damage", ["\0", "\0" * 512], ids=["one", "a block"])
def test_a_nul_names_its_line(encoding, damage):
    content = TEXT.replace("x12,12", f"x12,1{damage}2").replace("x3,", "café,").encode(encoding)
    with pytest.raises(InputError, match="line 14: a NUL byte"):
        read(content)
    table, rows = read(content, encoding=encoding)
    assert rows.spend.tolist() == list(range(30)) and "line 14" in table.warnings[0]


def test_a_nul_far_down_is_seen_and_padding_is_harmless():
    with pytest.raises(InputError, match="line 300,032: a NUL byte"):
        read(TEXT + "x,1\n" * 300_000 + "x,1\x002\nx,3\n")
    table, rows = read(TEXT + "\0" * 100)
    assert rows.spend.tolist() == list(range(30)) and not table.warnings
