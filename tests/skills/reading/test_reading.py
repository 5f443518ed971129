import csv
import gzip
import io
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentry.skills.errors import InputError, UnclearInput
from tests.support import read, roles_of, saved, scratch

CLEAN = "customer_id,day,amount,kind\n" + "".join(
    f"c{n % 7},2024-03-{n % 28 + 1:02},{n}.5,{'café' if n % 2 else 'tea'}\n" for n in range(40)
)
HEADER, *ROWS = CLEAN.splitlines()
EXPECTED = pd.read_csv(io.StringIO(CLEAN), parse_dates=["day"])


def same(frame, expected=EXPECTED):
    pd.testing.assert_frame_equal(frame[expected.columns], expected, check_dtype=False)


def column(cells, name="x", **hints):
    text = io.StringIO()
    csv.writer(text).writerows([[name, "other"], *([cell, "a"] for cell in cells)])
    table, frame = read(text.getvalue(), **hints)
    return table.column(name), frame[name].tolist()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return buffer.getvalue()


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


NUMBERS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    european,
    lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ",") + " €",
    lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}",
    lambda x: f"{abs(x):.2f}{'-' * (x < 0)}",
    lambda x: f"CHF {x:,.2f}".replace(",", "'"),
]
TIMES = [
    *(
        lambda t, form=form: t.strftime(form)
        for form in (
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S+05:30",
            "%d/%m/%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d.%m.%Y %H:%M:%S",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%B %d, %Y %H:%M",
            "%Y/%m/%d %H:%M:%S.000",
            "%Y%m%d%H%M%S",
        )
    ),
    lambda t: f"{(t - datetime(1970, 1, 1)).total_seconds():.0f}",
    lambda t: f"{(t - datetime(1970, 1, 1)).total_seconds():.0f}000",
    lambda t: f"{(t - datetime(1899, 12, 30)).total_seconds() / 86400:.7f}",
]


@given(
    rows=st.lists(
        st.tuples(
            st.from_regex(r"[0-9]{1,19}", fullmatch=True),
            st.datetimes(datetime(2001, 1, 1), datetime(2030, 1, 1)),
            st.integers(-(10**8), 10**8),
            st.sampled_from(["café", 'say "hi"', "a;b,c", "it's"]),
        ),
        min_size=5,
        max_size=20,
    ),
    number=st.sampled_from(NUMBERS),
    time=st.sampled_from(TIMES),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.booleans(),
)
def test_one_table_in_many_spellings(rows, number, time, separator, line_end, encoding, title):
    rows = [
        (key, t.replace(second=0, microsecond=0), cents / 100, kind) for key, t, cents, kind in rows
    ]
    rows.append(("007", datetime(2024, 1, 31, 23, 59), 1234.5, "café"))  # shows the day's place
    names = ["customer_id", "date", "amount", "kind"]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end)
    writer.writerows([["Sales report"], []] * title + [names])
    writer.writerows([key, time(t), number(x), kind] for key, t, x, kind in rows)
    same(read(text.getvalue().encode(encoding))[1], pd.DataFrame(rows, columns=names))


@pytest.mark.parametrize(
    "content, set_aside",
    [
        (CLEAN.encode("cp1252"), {}),
        (CLEAN.encode("utf-16-le"), {}),
        (gzip.compress(CLEAN.encode()), {}),
        (zipped(data=CLEAN), {}),
        ("sep=,\nExported,today\n,,,\n" + CLEAN + ",,,\n\n", {}),
        (CLEAN.replace("\n", ",,\n").replace(",", " , "), {}),
        (CLEAN.replace("\n", "\r\n", 5), {}),
        (EXPECTED.to_csv(), {}),
        (CLEAN + "Total,,800.0,\n", {"total": 1}),
        (CLEAN + "\nSource: the shop\n", {"totals or notes below the table": 1}),
        ("\n".join([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]), {"repeated header": 1}),
        ("\n".join([HEADER, "text,date,euros,text", *ROWS]), {"words in place of every figure": 1}),
        (CLEAN + "c1,2024-03-01,1,2,tea\n", {"more cells than the header": 1}),
        (EXPECTED.to_json(orient="records", lines=True, date_format="iso"), {}),
    ],
    ids=lambda value: "" if isinstance(value, dict) else "file",
)
def test_ordinary_files_read_as_the_clean_one(content, set_aside):
    table, frame = read(content)
    same(frame)
    assert table.set_aside == set_aside
    assert table.rows_read == 40 + sum(set_aside.values())


def test_a_total_with_no_label_is_not_an_entity():
    table, frame = read("x,y\n" + "".join(f"{n % 5},{n % 3}\n" for n in range(30)) + "60,30\n")
    assert frame.x.max() == 4 and table.rows == 30


def test_a_first_row_of_data_is_not_taken_for_the_header():
    assert read("\n".join(ROWS))[1].column_3.tolist() == EXPECTED.amount.tolist()


def test_duplicate_headers_keep_both_columns():
    assert read("x,X,y\n1,2,3\n4,5,6\n")[1].to_dict("list") == {
        "x": [1, 4],
        "X_2": [2, 5],
        "y": [3, 6],
    }


def test_what_shows_only_late_in_a_file_still_counts():
    early = [f"{n % 90 + 10},0{n % 9 + 1}/02/2024,{n % 50},,plain" for n in range(60_000)]
    text = "\n".join(["ref_of,day,price,late,kind", *early, '007,25/02/2024,"1,5",3,café'])
    table, frame = read(text.encode("cp1252"))
    assert frame.iloc[-1].tolist() == ["007", datetime(2024, 2, 25), 1.5, 3, "café"]
    assert frame.day[0] == datetime(2024, 2, 1)
    assert not any(column.unreadable for column in table.columns)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("label", ["£5 off", "São Paulo", "“crème brûlée”", "Søren’s 12 €"])
def test_western_labels_keep_their_characters(label, encoding):
    table, frame = read(CLEAN.replace("café", label).encode(encoding))
    same(frame, EXPECTED.replace("café", label))
    assert table.source.startswith(encoding)
    assert any("--encoding" in warning for warning in table.warnings) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_character_that_straddles_the_sample_keeps_the_encoding(encoding):
    text = "n,kind\n" + "1,tea\n" * 170_000
    text += "2," + "x" * (2**20 - 3 - len(text)) + "é\n3,café\n"
    assert text.encode()[2**20 - 1 : 2**20 + 1] == "é".encode()
    assert read(text.encode(encoding))[1].kind.iloc[-1] == "café"


def test_a_late_accent_is_read_below_a_title():
    text = "Sales report\n\nn,kind\n" + "1,green tea\n" * 100_000 + "2,café\n"
    assert read(text.encode("cp1252"))[1].kind.iloc[-1] == "café"


def test_another_code_page_is_read_once_it_is_named():
    content = CLEAN.replace("café", "řezaný čaj").encode("cp1250")
    assert "--encoding" in " ".join(read(content)[0].warnings)
    same(read(content, encoding="cp1250")[1], EXPECTED.replace("café", "řezaný čaj"))


def test_a_late_month_first_date_settles_the_order():
    _, days = column(["01/02/2024"] * 6000 + ["01/25/2024"])
    assert days[0] == datetime(2024, 1, 2)


@pytest.mark.parametrize(
    "text, setting, choice, value",
    [
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "dates", "day-first", datetime(2024, 2, 1)),
        ("x;y\n1.234;a\n2.500;b\n", "decimal", "comma", 1234),
        ("x\ty\n1,234\ta\n2,500\tb\n", "decimal", "point", 1234),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(text, setting, choice, value):
    with pytest.raises(UnclearInput, match=f"--{setting} {choice}"):
        read(text)
    assert read(text, **{setting: choice})[1].x[0] == value
    assert read(text, ignored=["x"])[0].rows == 2


def test_another_column_settles_an_ambiguous_one():
    frame = read("a;b;c;d\n01/02/2024;25/02/2024;1.234;0,5\n03/02/2024;26/02/2024;2.000;1,25\n")[1]
    assert (frame.a[0], frame.c[0]) == (datetime(2024, 2, 1), 1234)


def test_mixed_date_orders_are_refused():
    with pytest.raises(InputError, match="mixes day-first and month-first"):
        column(["25/01/2024", "01/25/2024", "01/02/2024"])


def test_a_date_and_a_time_in_two_columns_are_joined():
    table, frame = read("Date;Time;x\n25/03/2004;18.00.00;1\n26/03/2004;07.30.00;2\n")
    assert frame.Date.tolist() == [datetime(2004, 3, 25, 18), datetime(2004, 3, 26, 7, 30)]
    assert table.column("Date").has_clock


def test_hours_are_the_local_ones_written():
    _, times = column(
        ["2024-01-01T09:00:00+01:00", "2024-07-01T09:00:00+02:00", "2024-07-01 09:00Z"]
    )
    assert {time.hour for time in times} == {9}
    zoned = pd.DataFrame(
        {"at": pd.to_datetime(["2024-01-01 09:00", "2024-07-01 09:00"]).tz_localize("Asia/Tokyo")}
    )
    assert read(zoned)[1]["at"].dt.hour.tolist() == [9, 9]


@pytest.mark.parametrize(
    "name, cells, kind",
    [
        ("income", ["41156", "52000", "38000"], "number"),
        ("date", ["41156", "42000", "38000"], "time"),
        ("x", ["19970101", "19970102", "19981231"], "time"),
        ("region", ["1", "2", "1", "2", "1", "2"], "category"),
        ("NO2", ["17", "5", "80"], "number"),
        ("Customer Name", ["Ann Lee", "Bo Ek", "Ann Lee"], "text"),
        ("reach", ["a@b.org", "c@d.org", "a@b.org"], "text"),
    ],
)
def test_types(name, cells, kind):
    assert column(cells, name)[0].type == kind


def test_ids_are_text():
    cells = ["007", "7", "17850.0", "", "1234567890123456789", "1234567890123456788"]
    ids = column(cells, "customer_id")[1]
    assert ids[:3] + ids[4:] == ["007", "7", "17850", *cells[4:]] and pd.isna(ids[3])


def test_blanks_errors_and_infinities_are_missing_and_not_unreadable():
    described, values = column(
        ["1", "2.5%", "#DIV/0!", " ", "inf", "N/A", "-Infinity", "3", "soon"]
    )
    assert (described.missing, described.unreadable) == (6, 1)
    assert [value for value in values if not np.isnan(value)] == [1, 2.5, 3]


def test_a_missing_value_code_is_reported_until_declared():
    text = "t,y\n" + "".join(f"{-200 if n % 9 == 0 else n / 4},a\n" for n in range(50))
    assert any("--missing 't=-200'" in warning for warning in read(text)[0].warnings)
    table, frame = read(text, missing=["-200"])
    assert not table.warnings and frame.t.min() == 0.25 and frame.t.isna().sum() == 6


def test_too_many_unreadable_cells_in_a_role_stop_the_run_with_examples():
    with pytest.raises(InputError, match=r"4 of the 40 filled cells of 'amount'.*'see note'"):
        roles_of(
            CLEAN.replace(",1.5,", ",see note,")
            .replace(",2.5,", ",tbd,")
            .replace(",3.5,", ",tbd,")
            .replace(",4.5,", ",tbd,")
        )


def test_folders_and_globs():
    folder = scratch()
    for kind, part in EXPECTED.groupby("kind"):
        (folder / f"kind={kind}").mkdir()
        part.drop(columns="kind").to_parquet(folder / f"kind={kind}" / "part.parquet", index=False)
        part[part.columns[:: 1 if kind == "tea" else -1]].to_csv(
            folder.parent / f"{folder.name}[1]{kind}.csv", index=False
        )
    for source in (folder, folder.parent / f"{folder.name}*.csv"):
        same(read(source)[1].sort_values("amount", ignore_index=True))


def test_workbooks():
    path = scratch() / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        EXPECTED.head(30).to_excel(book, sheet_name="2023", index=False)
        EXPECTED.to_excel(book, sheet_name="2024", index=False, startrow=2, startcol=1)
    same(read(path, sheet="2024")[1])
    with pytest.raises(UnclearInput, match="--sheet"):
        read(path)
    with pytest.raises(InputError, match="Did you mean '2024'"):
        read(path, sheet="20244")


def test_nested_json_becomes_columns():
    frame = read(
        '{"user": {"id": 1234567890123456789}, "n": 1}\n{"user": {"id": 2}, "n": 2.5, "z": "a"}\n'
    )[1]
    assert frame["user.id"].tolist() == ["1234567890123456789", "2"] and frame.n.tolist() == [
        1,
        2.5,
    ]


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"a,b\n", "only a header"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
        (gzip.compress(CLEAN.encode())[:-30], "truncated"),
        (EXPECTED.to_parquet()[:-40], "truncated"),
        (zipped(data=CLEAN)[:-30], "truncated"),
        (CLEAN[:-14].encode(), "truncated"),
        (b'a,b\n1,"open\n2,3\n', "never closed"),
        (b'{"a": 1}\n{"a": 2}\n{"a"', "truncated"),
        (zipped(one=CLEAN, two=CLEAN), "one table"),
        (zipped(bomb=b"a,b\n" + b"0" * 2**27), "unpacks past the limit"),
        (b"a,b\n1," + b"x" * 1_100_000 + b"\n", "limit of 1,000,000"),
        (b"a,b\n1," + b"x" * 5_000_000, "limit of 4,000,000"),
        (b"\n".join(b",".join([cell] * 1_001) for cell in (b"a", b"1")), "limit is 1,000"),
        (b"a,b\n" + b"1,2\n" * 300 + b"1,2,3\n" * 50, "more cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(content))


def test_decomposed_accents_change_no_label():
    same(read(CLEAN.replace("café", "cafe\u0301", 3))[1])


@pytest.mark.parametrize(
    "words, encoding",
    [
        ("№1 ≥5", "utf-8"),
        ("£5x £12x", "cp1252"),
        ("Москва Казань Самара Новосибирск", "cp1251"),
        ("東京都 大阪府 札幌市 ふくおか", "cp932"),
    ],
)
def test_labels_survive_their_encoding(words, encoding):
    labels = words.split() * 10
    text = "id,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels))
    assert read(text.encode(encoding))[1].label.tolist() == labels


@pytest.mark.parametrize("late", ["a ,b", "a, b", " a,b", "a,b ", "a,b \r", '" a",b', "a\u00a0,b"])
def test_one_padded_cell_far_down_a_plain_file_is_trimmed(late):
    end = "\r\n" if late.endswith("\r") else "\n"
    _, values = read(end.join(["one,other", *["a,b", "c d,e"] * 3000, late.rstrip("\r")]) + end)
    assert {*values.one} == {"a", "c d"} and {*values.other} == {"b", "e"}


@pytest.mark.parametrize("seed", range(30))
def test_rows_with_gaps_are_never_taken_for_a_header(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.choice(["low", "high", "none"], (60, 6))).add_prefix("answer_")
    table["band"] = np.where(np.arange(60) <= seed % 5 + 1, "under 80", "80-89")
    table = table.mask(rng.random(table.shape) < 0.25).dropna(thresh=4)
    found, frame = read(table.to_csv(index=False))
    assert found.names == list(table) and len(frame) == len(table)
