"""A dictionary that the user gives: its forms, what overrules what, its words and its mistakes."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from segmentry import InputError
from segmentry.cli.commands import app
from segmentry.skills.reading.dictionary.entries import ColumnEntry, Dictionary
from segmentry.skills.reading.dictionary.files import as_yaml, from_description, line_of, parse_yaml
from segmentry.skills.reading.meaning.describing import Describer
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.sql import connect
from segmentry.skills.reading.table import Hints
from tests.meanings import orders, spend, survey, understood
from tests.support import PASSWORD, find_segments, saved, scratch

LOG = orders().assign(typ=lambda log: np.where(log.index % 4, "VYD", "PRI"), gone=False)
TRUST = {"1": "a great deal", "2": "much", "3": "some", "4": "little", "5": "none"}


def written(text, name="dictionary.yaml", encoding="utf-8"):
    (path := scratch() / name).write_text(text, encoding)
    return path


def labels(read):
    return {feature.name: feature.label for feature in read.plan.features}


def test_rows_cells_and_words_are_as_the_dictionary_says():
    log = LOG.assign(gone=LOG.index % 10 == 1)
    path = written(
        """
        tables:
          data: {keep: NOT gone, row: payment}
        columns:
          Amount: {unit: CZK, only_if: "typ <> 'PRI'", times: 1 / 100}
          typ: {label: direction, levels: {PRI: money in, VYD: money out}}
        """,
        encoding="utf-16",
    )
    read, out = understood(log, dictionary=path), log[~log.gone]
    out = out.assign(amount=out.amount * (out.typ == "VYD") / 100)
    assert read.totals() == pytest.approx(spend(out), abs=0.011)
    assert labels(read)["pct_count_typ_PRI"] == "share of payments with direction money in"
    assert read.plan.by_name["sum_amount"].unit == "CZK"
    assert understood(log, dictionary=path, where="typ = 'VYD'").totals() == read.totals()


def test_an_option_overrules_a_line_which_overrules_a_file():
    log = LOG.assign(net=LOG.amount / 2)
    path = written("columns: {net: {role: value, label: takings}, typ: {role: bookkeeping}}")
    assert understood(log, dictionary=path).plan.roles.value == ("net",)
    line = "{columns: {data.net: {label: margin}}}"
    assert labels(understood(log, dictionary=[path, line]))["sum_net"] == "total margin"
    options = {"value_column": "amount", "category_column": "typ", "label": "amount=gross"}
    read = understood(log, dictionary=[path, line], **options)
    assert labels(read)["sum_amount"] == "total gross" and read.plan.roles.categories == ("typ",)


@pytest.mark.parametrize(
    "text, said",
    [
        ("columns: {amont: {label: x}}", "'amont'.* Did you mean 'amount'"),
        ("columns: {amount: {lable: x}}", "no key 'lable'. Did you mean 'label'"),
        ("columns: {amount: {role: wieght}}", "Did you mean 'weight'"),
        ("colums: {amount: {label: x}}", "Did you mean 'columns'"),
        ("columns: {amount: takings}", "keys and values"),
        ("columns:\n  typ: {label: a}\n  typ: {label: b}", "'typ' stands twice"),
        ("columns: {amount: {label: [}", "not valid YAML"),
        ("tables: {trans: {keep: gone}}", "table 'trans', and there is none"),
        ("tables: {data: {keep: NOT gon}}", "no column 'gon'.* Did you mean 'gone'"),
        ("tables: {data: {keep: amount < 0}}", "All 640 rows are set aside"),
        ("tables: {data: {keep: amount > avg(amount)}}", "holds an aggregate"),
        ("tables: {data: {keep: amount IN (SELECT 1)}}", "not allowed"),
        ("tables: {data: {valid_to: amount}}", "holds no dates"),
        ("tables: {data: {newest: placed}}", "needs a 'key'"),
        ("columns: {typ: {times: 2}}", "holds no numbers"),
        ("columns: {amount: {role: weight}}", "vary among an entity's rows"),
        ("columns: {typ: {role: entity}, customer_id: {role: entity}}", "Give it to one"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(text, said):
    with pytest.raises(InputError, match=said):
        understood(LOG, dictionary=written(text))


def test_a_mistyped_level_is_pointed_out():
    read = understood(LOG, dictionary="{columns: {typ: {levels: {PRIJ: in, VYD: out, X: other}}}}")
    (warning,) = (text for text in read.table.warnings if "dictionary's" in text)
    assert "'PRIJ'" in warning and "Did you mean 'pri'" in warning


TEXTS = st.text(st.characters(exclude_categories=["C", "Z"], include_characters=" "), min_size=1)
WORDS = (
    TEXTS | st.sampled_from(["no", "NO", "1.0", "007", "1e3", "a: b", "#", "2024-01-01"])
).filter(lambda text: text not in ("~", "null"))


@given(WORDS, WORDS, WORDS)
def test_any_text_comes_back_from_a_written_dictionary(name, code, words):
    entry = ColumnEntry(label=words, levels={code: words}, missing=(code,))
    dictionary = Dictionary(columns={name: entry})
    for text in (line_of(dictionary), as_yaml(dictionary, [words], {name: words})):
        assert parse_yaml(text, "it")[0].columns[name].said == entry.said
        assert str(yaml.safe_load(text)["columns"].popitem()[1]["label"]) == words


@pytest.mark.parametrize(
    "name, text",
    [
        (
            "codebook.csv",
            "Variable;Question;Values\nv1;Trust in banks;1=a great deal, 2=much, 3=some, 4=little, "
            "5=none\nv99;Not exported;\n",
        ),
        (
            "codebook.csv",
            "name,label,code,meaning\nv1,Trust in banks,1,a great deal\n,,2,much\n,,3,some\n"
            ",,4,little\n,,5,none\n",
        ),
        (
            "schema.yml",
            "version: 2\nmodels:\n  - name: other\n    columns: [{name: x, description: y}]\n"
            "  - name: answers\n    columns:\n      - name: v1\n"
            "        description: Trust in banks. Asked of everyone.\n"
            f"        config: {{meta: {{segmentry: {{levels: {TRUST}}}}}}}\n",
        ),
    ],
)
def test_a_codebook_or_a_dbt_file_fills_it(name, text):
    data = saved(survey()[0].to_csv(index=False), "answers.csv")
    feature = understood(data, dictionary=written(text, name)).plan.by_name["v1"]
    assert feature.label == "trust in banks" and list(feature.steps.values()) == [*TRUST.values()]


@pytest.mark.parametrize(
    "text, label, levels",
    [
        (
            "Marital status (1 = single; 2 = married)",
            "marital status",
            {"1": "single", "2": "married"},
        ),
        ("The ZIP code of the home. Never blank.", "ZIP code of the home", None),
        ("Orders in the last 30 days, 12 at most", "orders in the last 30 days, 12 at most", None),
    ],
)
def test_a_description_gives_a_label_and_levels(text, label, levels):
    assert (from_description(text).label, from_description(text).levels) == (label, levels)


def test_an_spss_files_labels_are_used_and_a_dictionary_overrules_them():
    import pyreadstat

    table, path = survey()[0].astype(float), scratch() / "answers.sav"
    table["age"] = np.where(table.index % 9, 20 + table.index % 50, 99)
    values = {"v1": {float(code): words for code, words in TRUST.items()}, "age": {99: "Refused"}}
    titles = {"v1": "Trust in banks", "v2": "Trust in shops"}
    pyreadstat.write_sav(table, path, column_labels=titles, variable_value_labels=values)
    read = understood(path, dictionary="{columns: {v2: {label: faith in shops}}}")
    assert (labels(read)["v1"], labels(read)["v2"]) == ("trust in banks", "faith in shops")
    features = read.features.rename(int).sort_index()
    assert np.array_equal(features.v1, table.v1)
    assert np.array_equal(features.age.isna(), table.age == 99)


def test_a_databases_comments_are_used(postgres):
    secret = postgres.replace("shop@", f"shop:{PASSWORD.replace('@', '%40')}@")
    with sa.create_engine(secret.replace("://", "+psycopg://")).begin() as connection:
        survey()[0].to_sql("commented", connection, index=False)
        connection.exec_driver_sql("COMMENT ON COLUMN commented.v1 IS 'Trust in banks'")
    db = connect(folder := scratch())
    table = read_table(db, postgres, Hints(table="commented"), folder, PASSWORD)
    entry = Describer(db).described(table, ["data"]).column("v1").entry
    assert entry.label == "trust in banks" and "source" in entry.by


def test_a_scale_that_runs_downward_is_told_by_its_words():
    table, kinds = survey()
    subjects = dict(
        zip(table, ["banks", "shops", "police", "courts", "press", "schools"], strict=True)
    )
    columns = {name: {"label": f"trust in {what}"} for name, what in subjects.items()}
    fitted = find_segments(table, dictionary={"columns": {"v*": {"levels": TRUST}} | columns})
    assert len(fitted.personas) == 3
    for segment, persona in fitted.personas.items():
        prose = " ".join([persona.name, persona.tagline, persona.rule.text, *persona.traits])
        assert not {"times", "high", "low", "higher", "lower"} & {*prose.lower().split()}
        medians = table[(fitted.assigned.segment[kinds.index] == segment).to_numpy()].median()
        for trait in (trait for trait in persona.evidence if trait.value != trait.overall):
            assert f": {TRUST[str(round(medians[trait.feature]))]}" in trait.text
    assert not any("raw codes" in warning for warning in fitted.warnings)
    assert any("raw codes" in text and "'v" in text for text in find_segments(table).warnings)


@pytest.mark.parametrize(
    "who, said, unsaid", [("donor", "givers", "spend"), ("patient", "amount", "spend")]
)
def test_donors_give_and_patients_do_not_spend(who, said, unsaid):
    fitted = find_segments(orders(120).rename(columns={"customer_id": f"{who}_id"}))
    prose = " ".join(f"{p.name} {p.description} {p.traits}" for p in fitted.personas.values())
    assert said in prose and unsaid not in prose and "purchase" not in prose


@pytest.mark.parametrize("data", [LOG.assign(is_test=LOG.index % 9 == 0), survey()[0]])
def test_the_draft_changes_nothing_until_it_is_edited(data):
    path, draft = saved(data), scratch() / "draft.yaml"
    assert CliRunner().invoke(app, ["inspect", str(path), "--draft", str(draft)]).exit_code == 0
    plain, drafted = understood(path), understood(path, dictionary=draft)
    pd.testing.assert_frame_equal(plain.features, drafted.features, check_like=True)
    assert labels(plain) == labels(drafted) and set(
        yaml.safe_load(draft.read_text())["columns"]
    ) == {*data}
    refused = CliRunner().invoke(app, ["inspect", str(path), "--draft", str(draft)])
    assert "may hold your edits" in str(refused.exception or refused.output)
