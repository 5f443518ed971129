"""The supervisor and its workers, with a scripted model that is reached through LiteLLM."""

import itertools
import json

import pandas as pd
import pytest

from segmentry import InputError
from segmentry.skills.answers.prose import masked, untraceable
from tests.support import table_in

FINISH = {"worker": "finish"}
VAGUE = "who pays best, by area?"


def step(worker, task=VAGUE):
    return {"worker": worker, "task": task, "reason": "it fits"}


def test_a_request_of_several_steps_shows_the_model_no_row(ask, model, customers, customers_file):
    model.replies["Route"] = [
        step("wrangler", "the big payers"),
        step("charter", "picture them"),
        step("explorer", "describe age"),
        FINISH,
    ]
    model.replies["Query"] = {"sql": "FROM data WHERE monthly_spend > 100", "replaces_table": True}
    model.replies["ChartOrder"] = {
        "chart": {"kind": "bar", "x": {"column": "region"}, "measure": {"aggregate": "count"}}
    }
    big = customers[customers.monthly_spend > 100]
    model.replies["Lead"] = [
        {"text": "There are 123456 of them."},
        {"text": f"There are {len(big)} of them."},
    ]
    answer = ask(
        "take the big payers, picture them and tell their ages",
        data=customers_file,
        **model.options,
    )
    assert answer.route == ["loader", "wrangler", "charter", "explorer"]
    assert [s["decided_by"] for s in answer.steps] == ["rule", "model", "model", "model"]
    assert table_in(answer)["mean"][0] == pytest.approx(big.age.mean())
    assert (
        answer.answer.startswith(f"There are {len(big)} of them.") and "123456" not in answer.answer
    )
    assert "C0" not in json.dumps(model.requests)

    asked = len(model.requests)
    assert table_in(ask(replay=answer.folder, **model.options)).equals(table_in(answer))
    assert len(model.requests) == asked


@pytest.mark.parametrize("worker, table", [("wrangler", "data"), ("sql", "customers")])
def test_a_bad_query_is_repaired(ask, model, customers, customers_file, shop_db, worker, table):
    query = f"SELECT region, max(%s) FROM {table} GROUP BY 1 ORDER BY 1"
    model.replies["Route"] = [step(worker), FINISH]
    model.replies["Query"] = [{"sql": query % "spend"}, {"sql": query % "monthly_spend"}]
    source = {"data": customers_file} if worker == "wrangler" else {"db": f"sqlite:///{shop_db}"}
    answer = ask(VAGUE, **source, **model.options)
    assert list(table_in(answer).iloc[:, 1]) == list(
        customers.groupby("region").monthly_spend.max()
    )
    assert "spend" in model.asked("Query")[1]["messages"][-1]["content"]


@pytest.mark.parametrize("worker", ["wrangler", "sql"])
def test_a_model_fills_in_the_same_question(ask, model, customers, customers_file, shop_db, worker):
    highest = {"aggregate": "max", "column": "monthly_spend"}
    model.replies["Route"] = [step(worker), FINISH]
    model.replies["Query"] = [
        {"question": {"measures": [highest], "groups": [{"column": column}]}}
        for column in ("area", "region")
    ]
    source = {"data": customers_file}
    source = (
        source if worker == "wrangler" else {"db": f"sqlite:///{shop_db}", "table": "customers"}
    )
    answer = ask(VAGUE, **source, **model.options)
    wanted = customers.groupby("region").monthly_spend.max()
    assert list(table_in(answer).iloc[:, 1]) == list(wanted)
    assert "The highest monthly_spend, for each region." in answer.answer.replace("\\", "")


def test_with_a_model_the_rules_answer_only_what_they_read_whole(ask, model, customers_file):
    request = "describe age thoughtfully"
    assert "made nothing of 'thoughtfully'" in ask(request, data=customers_file).answer
    model.replies["Route"] = [step("explorer", request), FINISH]
    model.replies["Exploration"] = {"looks": ["summary"], "columns": ["tenure_months"]}
    assert "tenure" in ask(request, data=customers_file, **model.options).answer


def test_a_loop_hits_the_cap_and_delivers_what_it_has(ask, model, customers_file):
    turns = itertools.cycle([step("explorer", "describe age"), step("wrangler", "count by plan")])
    model.replies["Route"] = lambda evidence: next(turns)
    answer = ask(VAGUE, data=customers_file, max_steps=4, **model.options)
    assert answer.status == "capped" and answer.route == [
        "loader",
        "explorer",
        "wrangler",
        "explorer",
    ]
    assert "cap of 4 steps" in answer.answer


def test_no_worker_goes_twice_in_a_row_unless_asked(ask, model, customers_file):
    model.replies["Route"] = step("explorer", "describe age")
    answer = ask("describe age", data=customers_file, **model.options)
    assert answer.route == ["loader", "explorer"] and "has just worked" in answer.warnings[0]
    model.replies["Route"] = [
        step("explorer", "describe age"),
        step("explorer", "describe plan"),
        FINISH,
    ]
    answer = ask("describe age, then describe plan", data=customers_file, **model.options)
    assert answer.route == ["loader", "explorer", "explorer"] and not answer.warnings


@pytest.mark.parametrize(
    "worker, query",
    [
        ("wrangler", "COPY (SELECT 1) TO '{data}'"),
        ("wrangler", "FROM read_csv('{secret}')"),
        ("sql", "UPDATE customers SET age = 0"),
        ("sql", "ATTACH '{secret}' AS other"),
    ],
)
def test_sql_that_writes_or_reads_other_files_is_refused(
    ask, model, customers_file, shop_db, tmp_path, worker, query
):
    (secret := tmp_path / "secret.csv").write_text("word\nhush\n")
    before = [path.read_bytes() for path in (customers_file, shop_db, secret)]
    model.replies["Route"] = [step(worker), FINISH]
    model.replies["Query"] = {"sql": query.format(data=customers_file, secret=secret)}
    with pytest.raises(InputError, match=r"only read|reads a file|not valid SQL"):
        ask(VAGUE, data=customers_file, db=f"sqlite:///{shop_db}", **model.options)
    assert [path.read_bytes() for path in (customers_file, shop_db, secret)] == before
    assert len(model.asked("Query")) == 2 and "hush" not in json.dumps(model.requests)


def test_a_model_cannot_load_a_file_that_the_user_did_not_name(
    ask, model, customers_file, tmp_path
):
    (secret := tmp_path / "secret.csv").write_text("word\n" + 30 * "hush\n")
    model.replies["Route"] = [step("loader", f"load {secret}"), FINISH]
    with pytest.raises(InputError, match="not a file that the user named"):
        ask(VAGUE, data=customers_file, **model.options)


def test_a_models_cleaning_is_held_to_the_users_limits(ask, model, customers):
    model.replies["Route"] = [step("cleaner", "spruce it up"), FINISH]
    model.replies["Cleaning"] = {"steps": [{"action": "drop_rows_with_gaps"}, {"action": "fill"}]}
    gappy = customers.assign(age=customers.age.mask(customers.index < 9))
    answer = ask("spruce it up, but don't drop any rows", data=gappy, **model.options)
    assert len(table_in(answer)) == len(gappy) and answer.metrics["cells_changed"] == 9


def test_the_rules_take_over_from_a_model_that_fails(ask, model, customers_file):
    model.replies["*"] = "no idea"
    answer = ask("count by plan", data=customers_file, **model.options)
    assert len(table_in(answer)) == 3 and "The model failed" in answer.answer


def test_a_number_is_traced_to_a_fact_or_to_its_rounding():
    facts = "roc_auc 0.8436 on 1,761 rows; change -3.5"
    assert untraceable("About 0.84, or 84%, on 1761 rows, a change of -3.5.", facts) == []
    assert untraceable("0.85 on 1,760 rows, twice the 3.5 and 84 points", facts) == [
        "twice",
        "0.85",
        "1,760",
        "3.5",
        "84",
    ]


def test_local_paths_are_masked_and_cells_are_not(tmp_path):
    (tmp_path / "a.csv").touch()
    assert (
        masked(f"Read {tmp_path}/a.csv. Most visits: /shop/cart")
        == "Read a.csv. Most visits: /shop/cart"
    )


def test_the_summary_sees_statistics_of_many_rows_and_nothing_of_a_few(ask, model):
    table = pd.DataFrame(
        {"plan": ["basic"] * 30 + ["gold"] * 20, "fee": [n + 0.5 for n in range(50)]}
    )
    table["town"] = ["Ur"] * 2 + ["York"] * 48
    ask("share of total fee by plan", data=table, **model.options)
    assert "| 64 |" in model.asked("Lead")[0]["messages"][1]["content"]
    for request in ("average fee by town", "maximum fee by plan"):
        ask(request, data=table, **model.options)
    assert len(model.asked("Lead")) == 1 and "Ur" not in str(model.requests)
