"""Whole requests, by rule, on a real Prefect server."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from segmentry import InputError
from segmentry.deployments.server import free_port
from segmentry.skills import errors
from segmentry.skills.team.prediction.tracking import open_store, ui_is_up
from tests.support import (
    QUIET,
    ROOT,
    command,
    load,
    program,
    run_page,
    running,
    segments_in,
    table_in,
    until,
)
from tests.team import data


def test_the_docs_conversation_runs_and_says_what_the_page_shows(
    prefect_url, client, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert run_page("team.md") >= 6
    runs = client.read_flow_runs(sort="START_TIME_DESC", limit=12)
    subflow = next(run for run in runs if client.read_flow(run.flow_id).name == "segment")
    parent = client.read_flow_run(client.read_task_run(subflow.parent_task_run_id).flow_run_id)
    assert parent.parameters["settings"]["thread"] == "demo"


def test_several_steps_share_one_table_and_replay_on_new_data(
    ask, customers, customers_file, tmp_path
):
    answer = ask(
        "keep customers over 40, then average spend by plan, then chart it", data=customers_file
    )
    wanted = customers[customers.age > 40].groupby("plan").monthly_spend.mean()
    assert answer.route == ["loader", "wrangler", "wrangler", "charter"]
    assert list(table_in(answer).iloc[:, 1]) == pytest.approx(list(wanted))
    assert len(table_in(answer, "table_2")) == (customers.age > 40).sum()
    assert f"{wanted['Plus']:.2f}" in answer.answer and str(tmp_path) not in answer.answer
    assert load(answer.folder, "answer.json")["steps"][1]["operation"]["replaces_table"]

    later = data.customers(seed=5)
    again = ask(replay=answer.folder, data=later)
    wanted = later[later.age > 40].groupby("plan").monthly_spend.mean()
    assert list(table_in(again).iloc[:, 1]) == pytest.approx(list(wanted))
    assert {step["decided_by"] for step in again.steps[1:]} == {"replay"}


def test_a_thread_keeps_its_table_until_the_data_changes(ask, customers, customers_file, tmp_path):
    first = ask("keep only women", data=customers_file, thread="t")
    shutil.rmtree(first.folder)
    ask("top 3 customers by age", thread="t")
    count = "how many customers?"
    assert (
        table_in(ask(count, data=customers_file, thread="t")).iat[0, 0]
        == (customers.gender == "Female").sum()
    )
    recap = ask("recap what we found about age", thread="t")
    assert (
        str(customers.age.max()) in recap.answer and "count" not in recap.answer and not recap.route
    )
    customers[:50].to_csv(customers_file, index=False)
    assert table_in(ask(count, data=customers_file, thread="t")).iat[0, 0] == 50
    assert (
        len(list((tmp_path / "outputs/threads/t/files").iterdir())) == 2
    )  # the table, and the count


def test_an_empty_result_gives_guidance_and_skips_what_depends_on_it(
    ask, customers, customers_file
):
    answer = ask("keep customers with age over 200, then predict churn", data=customers_file)
    assert answer.status == "empty" and "modeler" not in answer.route
    assert f"age runs from 18 to {customers.age.max()}" in answer.answer
    assert answer.warnings == ["Not done: predict churn"]


def test_a_refusal_gives_examples_and_loses_no_finished_step(ask, customers_file, tmp_path):
    with pytest.raises(InputError, match=r"(?s)No worker serves 'write a poem'.*missing values"):
        ask("clean this, then write a poem", data=customers_file, out=tmp_path / "none")
    assert not (tmp_path / "none").exists()
    with pytest.raises(InputError, match="'loyal'"):
        ask(
            "count by plan, then plot age for loyal customers",
            data=customers_file,
            out=tmp_path / "part",
            thread="t",
        )
    assert load(tmp_path / "part", "answer.json")["status"] == "stopped"
    assert (tmp_path / "part/table.parquet").exists() and not (
        tmp_path / "outputs/threads/t/thread.json"
    ).exists()


def test_a_database_answers_what_it_can_and_the_wrangler_the_rest(ask, customers, shop_db):
    url, before = f"sqlite:///{shop_db}", shop_db.read_bytes()
    answer = ask("churn rate by plan for women", db=url)
    women = customers[customers.gender == "Female"]
    assert (
        answer.route == ["sql"] and 'FROM "customers"' in (answer.folder / "query.sql").read_text()
    )
    assert list(table_in(answer).iloc[:, 1]) == pytest.approx(
        list((women.churn == "Yes").groupby(women.plan).mean())
    )
    answer = ask("total order amount by month", db=url)  # SQLite keeps these dates as text
    orders = data.orders()
    assert answer.route == ["sql", "loader", "wrangler"]
    assert list(table_in(answer).iloc[:, 1]) == pytest.approx(
        list(orders.groupby(orders.ordered_at.dt.month).amount.sum())
    )
    assert "ordered_at" in ask("what tables are there?", db=url).answer
    with pytest.raises(InputError, match="only read"):
        ask("DELETE FROM customers", db=url)
    assert shop_db.read_bytes() == before


def test_files_are_listed_loaded_and_joined(ask, customers, customers_file, tmp_path):
    (tmp_path / "depots.csv").write_text("region,depot\nNorth,Leeds\nSouth,Bath\n")
    assert list(table_in(ask("list the files", data=tmp_path)).file) == [
        "customers.csv",
        "depots.csv",
    ]
    answer = ask(
        "load the customers file, then join with depots.csv, then count by depot", data=tmp_path
    )
    counts = table_in(answer).set_index("depot")["count"]
    assert counts["Leeds"] == (customers.region == "North").sum()
    assert f"{customers.region.isin(['East', 'West']).sum()} row(s) got no value" in answer.answer


def test_a_file_that_is_named_or_given_again_is_the_one_worked_on(
    ask, customers, customers_file, tmp_path
):
    customers[:40].to_csv(tmp_path / "few.csv", index=False)
    assert (
        table_in(ask("count the rows in few.csv", data=customers_file, thread="t")).iat[0, 0] == 40
    )
    request = "keep customers over 50, then drop duplicates by plan"
    assert len(table_in(ask(request, data=customers_file, thread="t"))) == 3
    assert table_in(ask("start over, then count the rows", thread="t")).iat[0, 0] == len(customers)


def test_a_run_is_explained_from_its_own_numbers(ask, shop_run, shop):
    segments = segments_in(shop_run.folder)
    entity = segments.index[7]
    answer = ask(f"why is customer {entity} in this segment?", run=shop_run.folder)
    assert answer.route == ["segmenter"] and f"is in segment {segments[entity]} " in answer.answer
    answer = ask("which segment spends the most?", run=shop_run.folder)
    totals = shop[0].groupby("customer_id").amount.sum().groupby(segments).mean()
    assert list(table_in(answer).segment) == list(totals.sort_values(ascending=False).index)
    differences = table_in(ask("how do segments 0 and 2 differ?", run=shop_run.folder))
    assert differences.separation.iloc[0] == 1
    listed = table_in(ask("list the customers in segment 0", run=shop_run.folder))
    assert set(listed.entity) == set(segments.index[segments == 0])
    with pytest.raises(InputError, match="only after a refit"):
        ask("who moved from segment 1 to 0?", run=shop_run.folder)
    with pytest.raises(InputError, match="no segment 9"):
        ask("describe segment 9", run=shop_run.folder)


def test_those_who_moved_are_listed(ask, segment, blobs):
    first, later = segment(blobs), blobs.copy()
    later.loc[[70, 71], "income"], later.loc[0, "income"] = 30, 90
    again = segment(later, previous=first.folder)
    left, joined = segments_in(first.folder)[["m070", "m001"]]
    moved = table_in(ask(f"who moved from segment {left} to {joined}?", run=again.folder))
    assert list(moved.entity) == ["m070", "m071"]
    assert len(table_in(ask("which members changed segment?", run=again.folder))) == 3


def test_mlflows_listings_go_past_their_first_page(tmp_path, monkeypatch):
    with open_store(None, tmp_path) as store:
        for n in range(3):
            store.client.create_run(store.client.create_experiment(f"e{n}"))
            store.client.create_registered_model(f"m{n}")
            store.client.create_model_version(f"m{n}", str(tmp_path))
        for name in ("experiments", "runs", "registered_models", "model_versions"):
            search = getattr(store.client, f"search_{name}")
            monkeypatch.setattr(store.client, f"search_{name}", partial(search, max_results=2))
        assert store.experiments().runs.sum() == len(store.runs()) == len(store.versions()) == 3


def test_a_model_predicts_new_rows_and_goes_through_mlflow(ask, customers_file, tmp_path):
    import mlflow

    new = data.customers(seed=9)
    new.drop(columns="churn").to_csv(tmp_path / "new.csv", index=False)
    trained = ask(
        "train a model to predict churn and log it to MLflow", data=customers_file, thread="t"
    )
    assert table_in(trained).roc_auc.iloc[-1] == 0.5 and 0.75 < trained.metrics["roc_auc"] < 0.92
    told = table_in(ask("predict churn for new.csv", thread="t"))
    assert list(told.customer_id) == list(new.customer_id)
    assert table_in(ask(f"score {tmp_path}/new.csv with {trained.folder}/model")).equals(told)
    ideal = roc_auc_score(new.churn == "Yes", 0.6 * new.support_calls - 0.07 * new.tenure_months)
    assert roc_auc_score(new.churn == "Yes", told.probability) > ideal - 0.03
    ask(
        "register the model as leavers, then point the champion alias of leavers to version 1",
        thread="t",
    )
    assert "Found 1 registered" in ask("give me the champion model", thread="t").answer
    assert table_in(ask("make predictions for customers over 50", thread="t")).age.min() == 51
    assert len(table_in(ask("list runs with auc above 0.7", thread="t"))) == 1
    assert ask("list runs with auc above 0.99", thread="t").status == "empty"
    fetched = ask("fetch the artifacts of the best run", thread="t")
    assert (fetched.folder / "fetched/model/MLmodel").exists()

    store = f"sqlite:///{tmp_path}/outputs/mlflow.db"
    version = mlflow.MlflowClient(store, store).get_model_version_by_alias("leavers", "champion")
    assert list(mlflow.pyfunc.load_model(version.source).predict(new).probability) == list(
        told.probability
    )


def test_a_missing_extra_gives_the_command_that_installs_it(ask, customers_file, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[team\]'"):
        ask("plot age", data=customers_file)
    assert ask("describe age", data=customers_file).status == "answered"


def test_a_thread_and_an_answer_of_format_1_open(ask, tmp_path):
    shutil.copytree(ROOT / "tests/formats/1/threads", tmp_path / "outputs/threads")
    kept = data.customers(120).query("age > 25")
    assert table_in(ask("how many customers?", thread="kept")).iat[0, 0] == len(kept)
    told = table_in(ask("make predictions for these rows", thread="kept", seed=1))
    assert "probability" in told
    ranges = ask("describe age and signup date", thread="kept").answer
    assert "26 to 79" in ranges and "2020-02-27 to 2024-12-02" in ranges
    assert "roc_auc" in ask("recap", thread="kept").answer
    again = ask(replay=ROOT / "tests/formats/1/answer", data=data.customers(120))
    assert again.metrics["roc_auc"] == pytest.approx(
        load(ROOT / "tests/formats/1/answer", "answer.json")["metrics"]["roc_auc"], abs=0.05
    )


@pytest.mark.system
def test_h2o_really_trains_and_its_model_predicts(ask, customers, customers_file):
    program("java")
    request = "train a model of churn with H2O AutoML, then make predictions for these rows"
    answer = ask(request, data=customers_file, automl_seconds=240, automl_models=2)
    assert (
        table_in(answer, "table_2").model[0].startswith("H2O") and answer.metrics["roc_auc"] > 0.7
    )
    assert roc_auc_score(customers.churn == "Yes", table_in(answer).probability) > 0.75


@pytest.mark.system
def test_the_registry_says_whether_a_real_ui_is_up(ask, tmp_path):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    assert "does not answer" in ask("is the MLflow UI up?", mlflow_ui=address).answer
    words = [Path(sys.executable).with_name("mlflow"), "ui", "--port", port, "--workers", 1]
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    with running(
        words,
        cwd=tmp_path,
        env=os.environ | quiet,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ):
        until(lambda: ui_is_up(address))
        assert "is up" in ask("is the MLflow UI up?", mlflow_ui=address).answer


@pytest.mark.system
def test_the_commands_pages_open_in_chromium_with_no_network(prefect_url, customers, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    customers.replace({"North": "<a href='x'>North</a>"}).to_csv(tmp_path / "c.csv", index=False)
    request = "chart spend by region, then make a Sweetviz report of age and plan"
    assert (
        command("ask", request, "--data", tmp_path / "c.csv", "--out", tmp_path / "out").returncode
        == 0
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=program("chromium"), args=QUIET
        ).new_page()
        remote = []
        page.route(
            re.compile("^https?:"), lambda route: (remote.append(route.request.url), route.abort())
        )
        page.goto((tmp_path / "out/report.html").as_uri())
        chart = page.frame_locator("iframe")
        expect(chart.locator(".bars .point")).to_have_count(4, timeout=60_000)
        expect(chart.locator(".xtick", has_text="<a href")).to_have_count(1)
        page.goto((tmp_path / "out/sweetviz.html").as_uri())
        expect(page.locator("body")).to_contain_text("Premium")
    assert not remote
