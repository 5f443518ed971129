"""What a flow run tells someone who has only the Prefect UI: its state, log and artifacts."""

import base64
import re
import time
from datetime import UTC, datetime

import pytest
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, LogFilter

from segmentry import InputError, Settings
from segmentry.flows import checkpoint
from segmentry.flows.ask import ask
from segmentry.flows.form import Review
from segmentry.flows.review import review
from segmentry.flows.score import score
from segmentry.flows.segment import segment
from segmentry.skills.display.markdown import escape
from segmentry.skills.segmentation.decision import Decision
from segmentry.tasks.settings import ScoreSettings
from segmentry.tasks.supervision.settings import AskSettings
from tests.support import load, saved, until


@pytest.fixture
def last_run(client):
    """The newest flow run's state, its log as (level, text), and its artifacts by key."""

    def read():
        roots = FlowRunFilter(parent_task_run_id={"is_null_": True})
        run = client.read_flow_runs(flow_run_filter=roots, sort="START_TIME_DESC", limit=1)[0]
        own = {"flow_run_id": {"any_": [run.id]}}

        def whole_log():
            lines = client.read_logs(LogFilter(**own))
            ended = any(not n.task_run_id and n.message.startswith("Finished") for n in lines)
            return ended and lines

        log = until(whole_log, 30)
        made = client.read_artifacts(artifact_filter=ArtifactFilter(**own), sort="CREATED_DESC")
        artifacts = {artifact.key: artifact.data for artifact in reversed(made)}
        return run.state, [(line.level, line.message) for line in log], artifacts

    return read


def test_a_refusal_is_logged_waits_are_not_timed_and_states_are_named(
    last_run, blobs, tmp_path, monkeypatch
):
    answers, offered = [Review(action="change_k", text="three"), None], []

    def slow_reviewer(description, names, seconds, refused):
        offered.append(refused)
        time.sleep(1)
        return answers[len(offered) - 1]

    def idle(result):
        elapsed = datetime.now(UTC) - datetime.fromisoformat(result.started)
        return elapsed.total_seconds() - result.timing["total_seconds"]

    monkeypatch.setattr(checkpoint, "answer_by_form", slow_reviewer)
    pending = segment(Settings(data=saved(blobs), outputs=tmp_path, checkpoint="form"))
    idle_when_left = idle(pending)
    assert offered == [None, answers[0]] and idle_when_left > 2
    state, log, _ = last_run()
    assert (state.name, state.is_completed()) == ("Pending review", True)
    assert "review/pending" in state.message and str(pending.folder) in state.message
    assert any(level == 30 and "'three' is not a number" in text for level, text in log)
    assert "'three' is not a number" in str(load(pending.folder, "pipeline_log.json"))
    essentials = next(text for _, text in log if text.startswith("Natural."))
    assert all(
        p.name in essentials and p.traits[0] in essentials for p in pending.personas.values()
    )

    began = time.time()
    rejected = review(str(pending.folder), [Decision(action="reject", by="command")])
    added = rejected.timing["total_seconds"] - pending.timing["total_seconds"]
    assert 0 <= added < time.time() - began
    state, _, _ = last_run()
    assert (rejected.status, state.name) == ("rejected", "Rejected")
    assert state.message.startswith("Rejected by a reviewer.")


def test_a_best_effort_is_named(last_run, cloud, tmp_path):
    result = segment(Settings(data=saved(cloud), outputs=tmp_path, min_f1=1, max_attempts=1))
    state, _, _ = last_run()
    assert (result.status, state.name) == ("best_effort", "Best effort")
    assert "failed a check" in state.message


def test_a_scoring_says_which_run_where_and_what(last_run, shop_run, shop_file, tmp_path):
    scored = score(ScoreSettings(data=shop_file, run=shop_run.folder, outputs=tmp_path))
    state, log, artifacts = last_run()
    largest = shop_run.personas[0]
    found = f"{largest.name}, {largest.n_entities}"
    for fact in (str(shop_run.folder), str(scored.folder), found, "No drift"):
        assert fact in state.message and escape(fact) in artifacts["drift"]
        assert any(fact in text for _, text in log if not text.startswith("Finished"))


def test_an_answer_shows_its_chart_and_its_folder(last_run, shop_file, tmp_path):
    request = "bar chart of total amount by department"
    answer = ask(AskSettings(request=request, data=shop_file, outputs=tmp_path))
    state, _, artifacts = last_run()
    picture = re.search(r"\(data:image/svg\+xml;base64,(.*)\)", artifacts["answer"])
    assert b"Total amount by department" in base64.b64decode(picture[1])
    assert escape(answer.folder) in artifacts["answer"] and str(answer.folder) in state.message


@pytest.mark.parametrize("name", ["segment", "score", "ask", "review"])
def test_a_wrong_path_is_logged_without_a_traceback(last_run, shop_run, tmp_path, name):
    given = {"data": tmp_path / "absent.csv", "outputs": tmp_path}
    start = {
        "segment": lambda: segment(Settings(**given)),
        "score": lambda: score(ScoreSettings(run=shop_run.folder, **given)),
        "ask": lambda: ask(AskSettings(request="how many rows?", **given)),
        "review": lambda: review(str(given["data"])),
    }[name]
    with pytest.raises(InputError, match="was not found") as error:
        start()
    state, log, _ = last_run()
    assert state.is_failed() and log.count((40, str(error.value))) == 1
    assert not any("Traceback" in text for _, text in log)
