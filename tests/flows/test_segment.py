"""The whole flow on a real Prefect server: its outputs, every route, and a model's part in it."""

import json

import numpy as np
import pandas as pd
import pytest
from prefect.client.schemas.filters import FlowRunFilter

import segmentry
from segmentry import InputError
from tests.scripted import claim, draft, readings
from tests.support import agreement, load, saved, segments_in, steps

PREPARE = ["UserInput", "DatasetExaminer", "FeatureEngineer"]
ATTEMPT = ["FeatureSelector", "Clusterer", "PersonaNamer", "Classifier"]


def test_a_log_goes_in_and_approved_personas_come_out(shop_run, shop):
    folder, result = shop_run.folder, load(shop_run.folder, "result.json")
    assert agreement(shop[1], segments_in(folder)) > 0.95
    assert (result["status"], result["reviewed_by"], result["structure"]) == (
        "approved",
        "auto",
        "natural",
    )
    assert steps(shop_run) == [*PREPARE, *ATTEMPT, "Orchestrator"]
    assert result["input"]["rows_read"] == result["input"]["rows_used"] == len(shop[0])
    sizes = segments_in(folder).value_counts().to_dict()
    assert {
        int(n): p["n_entities"] for n, p in load(folder, "cluster_profiles.json").items()
    } == sizes
    assert (folder.parent / "latest").resolve() == folder
    assert sorted(path.name for path in folder.iterdir()) == (
        "assignments.csv assignments.parquet cluster_profiles.json features.parquet "
        "members.csv model monthly.parquet past.parquet personas.json pipeline_log.json "
        "reference.parquet report.html result.json segments.sql".split()
    )
    for path in folder.rglob("*.json"):
        json.loads(path.read_bytes(), parse_constant=pytest.fail)


def test_each_agent_publishes_a_readable_artifact(shop_run, client):
    artifacts = {artifact.key: artifact.data for artifact in client.read_latest_artifacts()}
    assert artifacts.keys() >= {
        "user-input",
        "dataset-examiner",
        "feature-engineer",
        "clusterer",
        "personas",
    }
    assert artifacts["classifier"].startswith("## Classifier")


def test_a_finished_run_is_never_overwritten(shop_run, shop_file):
    with pytest.raises(InputError, match="never overwritten"):
        segmentry.segment(shop_file, out=shop_run.folder)


def test_too_few_features_route_to_the_engineer_once(segment, shop):
    result = segment(shop[0][["customer_id", "amount", "channel"]])
    assert steps(result)[3:7] == [
        "FeatureSelector!",
        "Orchestrator",
        "FeatureEngineer",
        "FeatureSelector",
    ]
    assert steps(result).count("FeatureEngineer") == 2 and result.status == "approved"


def test_a_low_silhouette_warns_and_proceeds(segment, continuum):
    result = segment(continuum, k=2, max_attempts=1)
    assert steps(result)[4] == "Clusterer" and steps(result)[5].startswith("PersonaNamer")
    assert result.structure != "natural" and "silhouette is low" in " ".join(result.warnings)


def test_a_blocked_clusterer_routes_to_the_selector_until_the_budget_ends(segment, cloud, client):
    result = segment(cloud, min_silhouette=0.9, max_attempts=3)
    assert steps(result)[3:] == [
        *["FeatureSelector", "Clusterer!", "Orchestrator"] * 2,
        # The third attempt changes only the numbers of segments, so no feature is selected anew.
        *["Clusterer!", "PersonaNamer", "Classifier", "Orchestrator", "Orchestrator"],
    ]
    tried = [
        json.dumps(attempt["parameters"])
        for attempt in result.run_history
        if attempt["origin"] == "search"
    ]
    assert len(set(tried)) == len(tried) == 3
    assert result.status == "best_effort" and not (result.folder.parent / "latest").exists()
    chosen, others = result.run_history[-1], result.run_history[:-1]
    assert round(chosen["stability"], 1) == max(
        round(attempt["stability"], 1) for attempt in others
    )
    subflows = client.read_flow_runs(
        flow_run_filter=FlowRunFilter(parent_task_run_id={"is_null_": False}),
        sort="START_TIME_DESC",
    )
    assert {client.read_flow(run.flow_id).name for run in subflows} >= {
        "search",
        "tune",
        "fallback",
    }


def test_natural_groups_are_never_blocked_by_their_silhouette(segment, blobs):
    assert segment(blobs, min_silhouette=0.99).status == "approved"


def test_a_missing_must_have_reclusters_and_is_then_reported(segment, blobs):
    result = segment(blobs, must_have=["high savings", "high income and high savings"])
    assert steps(result)[5:8] == ["PersonaNamer!", "Orchestrator", "Clusterer"]
    assert steps(result).count("FeatureSelector") == 1
    assert (result.status, result.must_haves_not_found) == (
        "best_effort",
        ["high income and high savings"],
    )
    assert result.personas[2].must_haves == ["high savings"]


@pytest.mark.parametrize(
    "action, stage", [("recluster", "Clusterer"), ("reselect_features", "FeatureSelector")]
)
def test_a_blocked_classifier_routes_as_diagnosed_with_the_models_tuning(
    segment, continuum, model, action, stage
):
    tuning = {"k_range": [2], "algorithm": "kmeans", "min_silhouette": 0.03, "feature_focus": ""}
    tuning["vif_threshold"] = 10 if action == "recluster" else 7
    model.replies["Diagnosis"] = {"action": action, "reasoning": ""}
    model.replies["Proposal"] = [
        tuning | {"vif_threshold": 99, "reasoning": ""},
        tuning | {"reasoning": ""},
    ]
    options = {"min_f1": 1, "max_attempts": 2, "classifier": "random_forest", **model.options}
    result = segment(continuum, **options)
    assert steps(result)[6:9] == ["Classifier!", "Orchestrator", stage]
    assert f"starts at {stage}" in model.asked("Proposal")[0]["messages"][1]["content"]
    second = result.run_history[1]
    assert second["parameters"].items() >= tuning.items() and second["n_segments"] == 2


def test_a_model_changes_the_plan_and_the_names_but_cannot_lie(segment, shop, model):
    log = shop[0].assign(contact=lambda rows: rows.customer_id + "@example.org")
    path = saved(log)
    path.with_name("README.md").write_text("Amounts are in ducats. " + "x" * 4000 + "THE END")
    recipe = {
        "builder": "overall_aggregate",
        "column": "amount",
        "windows": [45],
        "detailed": False,
    }
    model.replies["Additions"] = [
        {"recipes": [recipe | {"column": "ducats"}], "describe_only": [], "reasoning": ""},
        {"recipes": [recipe], "describe_only": ["channel"], "reasoning": ""},
    ]
    model.replies["Preference"] = {"views": [], "drop": ["pct_weekend"], "reasoning": ""}
    names = ["Big spenders", "Saturday folk", "The cellar club"]  # the first is the lightest
    model.replies["Drafts"] = {"personas": [draft(n, name) for n, name in enumerate(names)]}
    model.replies["Readings"] = readings({"Big spenders": [claim("sum_amount", "high")]})
    result = segment(path, constraints="no segment under 1%", **model.options)

    assert "sum_amount_45d" in pd.read_parquet(result.folder / "features.parquet")
    forming = list(result.classifier.feature_importances)
    assert "pct_weekend" not in forming and not any("channel" in name for name in forming)
    assert [p.named_by for p in result.personas.values()] == ["rule", "model", "model"]
    assert result.personas[2].name == "The cellar club"
    messages = {message["agent"]: message for message in load(result.folder, "pipeline_log.json")}
    assert "Big spenders" in " ".join(messages["PersonaNamer"]["metrics"]["corrections"])
    assert (
        messages["FeatureEngineer"]["decided_by"] == "model" and result.llm_usage["calls"] == 7 + 1
    )  # a repair
    sent = json.dumps(model.requests)
    assert "ducats. x" in sent and not any(
        text in sent for text in ("THE END", "C0000", "example.org")
    )

    model.requests.clear()
    again = segment(path, previous=result.folder, **model.options)
    assert not model.requests and again.personas == result.personas


def test_users_text_stays_text_and_describing_columns_form_nothing(segment, blobs, client):
    markup = "<script>alert(1)</script>"
    table = blobs.replace({"m000": "=1+1"}).assign(
        churn=blobs.income > 50, age=np.arange(150) % 40 + 20.5
    )
    result = segment(
        table.rename(columns={"savings": markup}), purpose=markup, describe_only="churn"
    )
    assert markup not in (result.folder / "report.html").read_text("utf-8")
    assert not any(
        markup in str(artifact.data) for artifact in client.read_artifacts(sort="CREATED_DESC")
    )
    assert "'=1+1" in set(pd.read_csv(result.folder / "assignments.csv").entity)
    assert not any("churn" in name for name in result.classifier.feature_importances)
    assert any("Churn" in trait for persona in result.personas.values() for trait in persona.traits)
    assert "'age' helped to form" in " ".join(result.warnings)


@pytest.mark.parametrize(
    "text, options, cause",
    [
        ("id,x,y\n1,2,3\n2,5,1\n3,9,4\n", {}, "only 3 entities"),
        ("x,y\n" + "1,2\n" * 30, {}, "constant"),
        ("x,y\n" + "1,2\n3,4\n" * 30, {"k": 3}, "--k 3 is impossible"),
        ("x,y\n" + "1,2\n3,4\n" * 30, {"describe_only": ["x", "y"]}, "Nothing that varies"),
        (
            "user_id,client_id,x\n" + "".join(f"{n % 23},{n % 29},{n % 5}\n" for n in range(99)),
            {},
            "'user_id', 'client_id'",
        ),
    ],
    ids=range(5),
)
def test_with_nobody_to_ask_an_escalation_is_an_input_error_and_leaves_nothing(
    segment, tmp_path, text, options, cause
):
    with pytest.raises(InputError, match=cause):
        segment(saved(text), **options)
    assert not list((tmp_path / "outputs").iterdir())
