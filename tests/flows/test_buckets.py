"""Runs that share nothing but a bucket."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prefect.blocks.system import Secret

import segmentry
from segmentry import InputError
from segmentry.flows.review import review
from segmentry.flows.segment import segment
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.storage import bucket as store
from segmentry.skills.storage.folder import find_run
from segmentry.skills.stores import downloaded, place
from tests.bucket import SECRET
from tests.support import command, scratch, segments_in
from tests.tables import five_tables

RUNS = "s3://shop/runs"
PENDING = {"checkpoint": "form", "review_timeout": 1}

pytestmark = pytest.mark.usefixtures("prefect_url")


def latest(bucket):
    return f"{RUNS}/{bucket.get('runs/latest').decode()}"


def test_a_refit_continues_from_the_bucket_and_an_experiment_leaves_latest(bucket, blobs):
    data = bucket.put("raw/members.csv", blobs)
    first = segmentry.segment(data, outputs=RUNS, previous="latest")
    assert latest(bucket) == first.location and "starts afresh" in " ".join(first.warnings)

    bucket.put("raw/members.csv", blobs[45:])  # the largest segment is now the smallest
    tried = segmentry.segment(data, outputs=RUNS, previous="latest", experiment=True)
    assert tried.status == "approved" and latest(bucket) == first.location
    assert tried.n_entities == 105 and tried.changes.previous == first.location
    kept = segments_in(tried.folder)
    assert kept.equals(segments_in(first.folder)[kept.index])

    with pytest.raises(InputError, match="never overwritten"):
        segmentry.segment(data, out=first.location)
    for key in bucket.listed("runs/"):
        assert SECRET.encode() not in bucket.get(key) and b"-mirror-" not in bucket.get(key), key


def test_a_fault_in_the_middle_of_an_upload_shows_no_half_run(bucket, blobs):
    first = segmentry.segment(blobs, outputs=RUNS)
    bucket.refuses = lambda method, path: method == "PUT" and path.endswith("report.html")
    with pytest.raises(InputError, match=r"s3://shop/runs/broken could not be used \(Permission"):
        segmentry.segment(blobs, out=f"{RUNS}/broken")
    assert len(bucket.listed("runs/broken/")) > 1 and latest(bucket) == first.location
    with pytest.raises(InputError, match="not a finished run"):
        segmentry.score(f"{RUNS}/broken", blobs)
    assert segmentry.score("latest", blobs, outputs=RUNS).assignments.segment.nunique() == 3


def test_a_review_that_breaks_off_leaves_the_run_pending_as_it_was(bucket, blobs):
    pending = segment(segmentry.Settings(data=bucket.put("m.csv", blobs), outputs=RUNS, **PENDING))
    merge = [Decision(action="merge", segment=0, merge_with=1, by="command")]
    approve = [Decision(action="approve", by="command")]
    bucket.refuses = lambda method, path: method == "PUT" and path.endswith("result.json")
    with pytest.raises(InputError, match="could not be used"):
        review(pending.location, merge + approve)
    assert segments_in(find_run(pending.location)).nunique() == 3
    bucket.refuses = lambda *_: False
    assert review(pending.location, approve).n_segments == 3
    assert latest(bucket) == pending.location
    assert not [key for key in bucket.listed() if key.endswith(("UNFINISHED", "review.json"))]


def test_runs_at_once_leave_latest_on_the_one_that_started_last(bucket):
    runs = [(place(f"{RUNS}/run-{n}"), f"2030-01-01T00:00:0{n}+00:00") for n in (3, 7, 1, 5, 0, 2)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda run: store.point_latest(*run), runs))
    assert latest(bucket) == f"{RUNS}/run-7"
    store.claim(place(f"{RUNS}/taken"))
    with pytest.raises(InputError, match="not empty"):
        store.claim(place(f"{RUNS}/taken"))


def test_a_folder_a_glob_and_related_tables_are_read_as_they_are_now(bucket):
    for name, table in five_tables(200)[0].items():
        bucket.put(f"db/{name}.csv", table)
    done = segmentry.segment("s3://shop/db/orders.csv", related="s3://shop/db", outputs=RUNS)
    assert len(done.relations) == 4
    bucket.s3.delete_object(Bucket="shop", Key="db/orders.csv")
    found = downloaded("s3://shop/db/order*.csv")
    assert [path.name for path in found.parent.glob(found.name)] == ["order_items.csv"]
    with pytest.raises(InputError, match=r"s3://shop/db/orders\.csv"):
        segmentry.segment("s3://shop/db/orders.csv", outputs=RUNS)
    with pytest.raises(InputError, match="s3://nowhere/runs"):
        segmentry.segment("s3://shop/db/tickets.csv", outputs="s3://nowhere/runs")
    assert [each["Name"] for each in bucket.s3.list_buckets()["Buckets"]] == ["shop"]


@pytest.mark.system
def test_another_machine_finishes_a_review_with_credentials_from_a_block(bucket, blobs):
    pending = segment(segmentry.Settings(data=bucket.put("m.csv", blobs), outputs=RUNS, **PENDING))
    options = {"key": "other", "secret": SECRET, "endpoint_url": bucket.url}
    Secret(value=json.dumps({"s3": options})).save("shop-bucket", overwrite=True)
    bare = {
        "AWS_ACCESS_KEY_ID": None,
        "AWS_SECRET_ACCESS_KEY": None,
        "PREFECT_HOME": str(scratch()),
    }
    words = ["review", pending.location, "--rename", "0=Savers", "--approve"]
    refused = command(*words, **bare)
    assert refused.returncode == 2 and "credentials" in refused.stderr
    done = command(*words, "--storage-block", "shop-bucket", **bare)
    assert done.returncode == 0 and f"{pending.location}/report.html" in done.stdout, done.stderr
    assert b"Savers" in bucket.get(f"{latest(bucket)}/assignments.csv")
