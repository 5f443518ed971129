"""A URL's secrets reach its connection, and nothing else."""

import os
from urllib.parse import quote_plus

import fsspec
import pytest
import sqlalchemy as sa
from fsspec.implementations.memory import MemoryFileSystem
from prefect import flow

from segmentry import InputError, Settings
from segmentry.given import settings_for
from segmentry.skills.options import URL_OPTIONS
from segmentry.skills.reading.database import connected
from segmentry.skills.team.prediction.tracking import open_store
from segmentry.skills.urls import SECRET_URLS_VARIABLE, public, unlocked
from segmentry.tasks.segmentation.dask import Shared, _shared_folder
from segmentry.tasks.settings import MeasureSettings
from segmentry.tasks.supervision.settings import AskSettings
from tests.support import PASSWORD

ODBC = "mssql+pyodbc:///?odbc_connect="


@pytest.mark.parametrize(
    "whole, shown",
    [
        ("x://me@h/d?token=hush&sslmode=require", "x://me@h/d?token=***&sslmode=require"),
        ("x://h/d?private_key_file_pwd=hush&role=r", "x://h/d?private_key_file_pwd=***&role=r"),
        ("x://h?credentials_base64=hush==", "x://h?credentials_base64=***"),
        ("x://h?hush==", "x://h?***"),
        ("x://me:hush@h:1/d?passwd=hush@hush", "x://me@h:1/d?passwd=***"),
        ("x://me:hu@sh/hush@h/d", "x://me@h/d"),
        ("x://me:hush?hush@h/d", "x://me@h/d"),
        ("x://h:1/d?driver=a%3BPWD%3Dhush", "x://h:1/d?driver=***"),
        ("x://h/d;UID=me;PWD={hu;sh}", "x://h/d;UID=me;PWD=***"),
        ("x://h?options=-c%20app.key%3Dhush", "x://h?options=***"),
        ("https://hush@h/v1?api-version=1&sig=hush", "https://***@h/v1?api-version=1&sig=***"),
        ("https://me:hush@h", "https://***@h"),
        (ODBC + quote_plus("Server=a;PWD={hu;UID=sh}"), ODBC + "Server%3Da%3BPWD%3D***"),
        (ODBC + "Server=a;Pwd=hush;", ODBC + "Server%3Da%3BPwd%3D***"),
    ],
)
def test_only_what_is_known_to_be_harmless_is_shown(whole, shown):
    assert public(whole) == shown == public(shown)


@pytest.mark.parametrize(
    "url",
    [
        "exports/day-??.csv",
        "sqlite:///a@b;c.db?mode=ro",
        "postgresql://h:5432/d?user=me@corp&options=-csearch_path%3Dshop",
        "postgresql://[::1]:5432/d?user=me@corp",
        "abfs://container@account/folder",
        ODBC + quote_plus("Driver={ODBC Driver 18};Server=a;Trusted_Connection=yes;"),
    ],
)
def test_a_harmless_url_is_left_alone(url):
    assert public(url) == url


@pytest.mark.parametrize("name", URL_OPTIONS)
def test_a_deployment_refuses_what_a_caller_may_give(name):
    model = next(
        own for own in (Settings, AskSettings, MeasureSettings) if name in own.model_fields
    )
    url = "x://h/d?token=hush"
    for refused in (url, [url]):
        with pytest.raises(InputError) as error:
            model.parse({name: refused})
        assert "hush" not in str(error.value)
    with settings_for(model, None, {name: url}) as settings:
        assert "hush" not in settings.model_dump_json()
        with unlocked(getattr(settings, name)) as whole:
            assert whole == url
    assert SECRET_URLS_VARIABLE not in os.environ


def test_a_url_is_never_used_without_its_withheld_values(monkeypatch):
    monkeypatch.setenv(SECRET_URLS_VARIABLE, "x://other/d?tenant=a\nx://h/d?tenant=b")
    with unlocked("x://h/d?tenant=***") as whole:
        assert whole == "x://h/d?tenant=b"
    with pytest.raises(InputError, match=SECRET_URLS_VARIABLE), connected("x://h/e?t=***", None):
        pass


def test_each_database_gets_its_own_secrets():
    given = {"data": "x://a:o@ne@h/d", "write_db": "x://b:two@h/d"}
    with settings_for(Settings, None, given) as settings:
        for url, password in ((settings.data, "o@ne"), (settings.write_db, "two")):
            with unlocked(url) as whole:
                assert sa.make_url(whole).password == password
    given = {"data": "x://h?token=a", "write_db": "x://h?token=b"}
    with pytest.raises(InputError, match="differ only"), settings_for(Settings, None, given):
        pass


def test_a_secret_in_the_query_opens_the_database_and_is_in_no_record(
    postgres, blobs, segment, client
):
    with connected(postgres, PASSWORD) as connection:
        blobs.to_sql("members", connection, index=False)
        connection.commit()
    url = f"{postgres}?password={quote_plus(PASSWORD)}"
    result = segment(url, table="members", write_db=f"{url}&sslmode=disable", write_table="kept")
    with connected(postgres, PASSWORD) as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM kept").scalar() == len(blobs)
        connection.exec_driver_sql("DROP TABLE members, kept")
        connection.commit()
    with pytest.raises(InputError, match="invalid") as error:  # the driver quotes the value
        segment(f"{url}&require_auth=s3cr3t-too", table="members")
    seen = [
        error.value,
        client.read_flow_runs(sort="START_TIME_DESC"),
        client.read_task_runs(sort="EXPECTED_START_TIME_DESC"),
        client.read_artifacts(sort="CREATED_DESC"),
        client.read_logs(sort="TIMESTAMP_DESC"),
        [path.read_bytes() for path in result.folder.rglob("*") if path.is_file()],
    ]
    assert "?password=***" in repr(seen[1]) and "s3cr3t" not in repr(seen)


def test_mlflow_does_not_quote_a_secret(tmp_path):
    given = {"mlflow": "nowhere://h/d?token=hush-5521"}
    with (
        settings_for(AskSettings, None, given) as settings,
        pytest.raises(InputError) as error,
        open_store(settings.mlflow, tmp_path) as store,
    ):
        store.names()
    assert "MLflow refused" in str(error.value) and "hush" not in str(error.value)


class Guarded(MemoryFileSystem):
    protocol = "guarded"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("guarded://").partition("?")[0])

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"token": path.partition("?token=")[2]}


def test_dask_workers_get_their_stores_secret_and_prefect_does_not(client, tmp_path):
    fsspec.register_implementation("guarded", Guarded, clobber=True)

    @flow(persist_result=False)
    def token_of(shared: Shared):
        return shared.opened()[0].storage_options["token"]

    with (
        settings_for(Settings, None, {"dask_storage": "guarded://a?token=hush"}) as settings,
        _shared_folder(settings.dask_storage) as shared,
    ):
        state = token_of(shared, return_state=True)
    stored = client.read_flow_run(state.state_details.flow_run_id).parameters
    assert state.result() == "hush" and "segmentry-" in repr(stored) and "hush" not in repr(stored)
    local = f"file://{tmp_path}/a?token=hush"
    with pytest.raises(InputError, match="folder's name") as error, _shared_folder(local):
        pass
    assert "hush" not in str(error.value)
