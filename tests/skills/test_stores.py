"""One contract for S3, Google Cloud Storage and Azure, each against a server on loopback."""

import os
import sys

import fsspec
import pandas as pd
import pytest
from fsspec.config import conf

from segmentry import InputError
from segmentry.deployments.server import free_port
from segmentry.skills.storage.files import write_json
from segmentry.skills.storage.folder import claimed, find_run, point_latest, staged, store_of
from segmentry.skills.stores import downloaded, place
from segmentry.tasks.segmentation.dask import _shared_folder
from tests.support import listening, program, scratch

pytestmark = pytest.mark.system
KEY = "c2VnbWVudHJ5"


@pytest.fixture(params=["s3", "gs", "az"])
def root(request, monkeypatch):
    """The URL of an empty bucket."""
    if request.param == "s3":
        request.getfixturevalue("bucket")
        yield "s3://shop"
        return
    port = free_port()
    address, variables = f"http://127.0.0.1:{port}", {}
    if request.param == "gs":
        command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory"]
        command += ["--host", "127.0.0.1", "--port", str(port), "--default-bucket", "shop"]
        for protocol in ("gs", "gcs"):
            monkeypatch.setitem(conf, protocol, {"endpoint_url": address, "token": "anon"})
    else:
        command = [program("azurite-blob"), "--inMemoryPersistence", "--disableTelemetry"]
        command += ["--skipApiVersionCheck", "--blobHost", "127.0.0.1", "--blobPort", str(port)]
        variables = {"env": os.environ | {"AZURITE_ACCOUNTS": f"test:{KEY}"}}
        login = f"AccountName=test;AccountKey={KEY};BlobEndpoint={address}/test"
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", login)
    with listening(command, port, cwd=scratch(), **variables):
        if request.param == "az":
            fsspec.filesystem("az", skip_instance_cache=True).mkdir("shop")
        yield f"{request.param}://shop"


def put(url, text):
    store, key = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    store.pipe_file(key, text.encode())


def test_data_is_read_and_runs_are_kept(root):
    for name in ("a", "a2", "b"):
        put(f"{root}/in/{name}.csv", f"x\n{name}\n")
    assert pd.read_csv(downloaded(f"{root}/in/a.csv")).x.tolist() == ["a"]
    assert len(list(downloaded(f"{root}/in").iterdir())) == 3
    put(f"{root}/in/a.csv", "x\nnewer\n")
    assert downloaded(f"{root}/in/a*.csv").with_name("a.csv").read_text() == "x\nnewer\n"
    assert not downloaded(f"{root}/in/none.csv").exists()

    home = place(f"{root}/runs")
    for name, started in (("one", "2025-02-01"), ("one more", "2025-01-01")):
        with claimed(home / name), staged(home / name) as staging:
            write_json(staging / "model/plan.json", name)
            write_json(staging / "result.json", {"status": "approved", "started": started})
        point_latest(home / name)
    assert (find_run("latest", home) / "model/plan.json").read_text() == '"one"\n'
    with pytest.raises(InputError, match="never overwritten"), claimed(home / "one"):
        pass
    store_of(home).remove(home / "one more")
    assert [folder.name for folder in store_of(home).read_each(home, "result.json")] == ["one"]


def test_one_object_is_read_with_no_right_to_list(bucket):
    url = bucket.put("in/a.csv", pd.DataFrame({"x": [1]}))
    bucket.refuses = lambda method, path: path.strip("/") == "shop"
    assert downloaded(url).read_text() == "x\n1\n"


def test_dasks_workers_get_the_blocks_credentials_and_a_typo_makes_no_bucket(bucket, monkeypatch):
    with pytest.raises(InputError, match="cannot be used"), _shared_folder("s3://shopp/tmp"):
        pass
    assert [each["Name"] for each in bucket.s3.list_buckets()["Buckets"]] == ["shop"]
    with monkeypatch.context() as in_the_flow:
        in_the_flow.setitem(conf, "s3", {"key": "from-the-block", "secret": "s"})
        with _shared_folder("s3://shop/tmp") as shared:
            pass
    assert shared.opened()[0].key == "from-the-block" and "from-the-block" not in repr(shared)
