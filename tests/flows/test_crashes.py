"""Lose nothing: a killed run, a full disk, and two runs at once."""

import errno
import os
import shutil
import subprocess

import pytest

import segmentry
from segmentry import InputError
from segmentry.skills.storage.folder import claimed
from segmentry.tasks.segmentation import publisher
from tests.support import SEGMENTRY, load, running, saved, segments_in, until

pytestmark = pytest.mark.system


def test_a_run_killed_at_several_stages_ends_as_if_uninterrupted(
    segment, shop_file, model, tmp_path
):
    whole = segment(shop_file, **model.options)
    calls = [request["kind"] for request in model.requests]
    model.requests.clear()
    folder, work = tmp_path / "run", tmp_path / "work"
    options = [
        "--out",
        folder,
        "--work-dir",
        work,
        "--model",
        "openai/scripted",
        "--api-base",
        model.options["api_base"],
    ]
    # Once a reply is paid for but its stage unfinished; in the middle of clustering; while writing.
    moments = [
        lambda: len(list(work.glob("*/*/replies/*.json"))) >= 2,
        lambda: len(list(work.glob("*/*/stages/*"))) >= 5,
        lambda: len(list(work.glob("*/*/stages/*/result.json"))) >= 7,
    ]
    for n, moment in enumerate(moments):
        copy = shutil.copy(shop_file, tmp_path / f"moved-{n}.csv")
        with running([*SEGMENTRY, "run", copy, *options], stdin=subprocess.DEVNULL):
            until(moment)
        assert (folder / "UNFINISHED").exists() and not (folder / "result.json").exists()

    result = segment(shop_file, out=folder, work_dir=work, **model.options)
    assert (
        segments_in(folder).equals(segments_in(whole.folder)) and result.personas == whole.personas
    )
    assert [message["reused"] for message in load(folder, "pipeline_log.json")] == [True] * 7 + [
        False
    ]
    assert [request["kind"] for request in model.requests] == calls
    assert result.llm_usage["calls"] == result.llm_usage["reused_calls"] == len(calls)
    assert not (folder / "UNFINISHED").exists() and not list(work.glob("*/*"))


def test_a_full_disk_leaves_earlier_results_and_the_pointer(segment, blobs, monkeypatch):
    first = segment(blobs)

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(publisher, "segments_sql", full)  # when most files are already written
    with pytest.raises(InputError, match="No space left"):
        segment(blobs, previous="latest")
    assert sorted(path.name for path in first.folder.parent.iterdir()) == [
        "latest",
        first.folder.name,
    ]
    assert len(segmentry.score(first.folder.parent / "latest", blobs).assignments) == 150


def test_two_runs_at_once_with_no_server_set(blobs, tmp_path):
    variables = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    variables["PREFECT_HOME"] = str(tmp_path / "home")
    words = [*SEGMENTRY, "run", saved(blobs)]
    options = {
        "env": variables,
        "cwd": tmp_path,
        "stdin": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    with running(words, **options) as one, running(words, **options) as other:
        said = [process.communicate(timeout=300)[1] for process in (one, other)]
    assert (one.returncode, other.returncode) == (0, 0), said
    assert all(
        "Clusterer" in text and "Flow run" not in text and "Traceback" not in text for text in said
    )
    a, b = (tmp_path / "outputs").glob("run-*")
    assert segments_in(a).equals(segments_in(b)) and (tmp_path / "outputs/latest").resolve() in (
        a,
        b,
    )


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    with (
        claimed(tmp_path / "run"),
        pytest.raises(InputError, match="Another run"),
        claimed(tmp_path / "run"),
    ):
        pass
