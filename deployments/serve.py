"""Serve the deployments from this process, with no work pool."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from segmentry.deployments.server import configured_url, current_ui, is_up, launch
from segmentry.skills.errors import InputError
from segmentry.skills.stores import is_store
from segmentry.tasks.settings import ScoreSettings, Settings
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.workspace import cache_root


def serve_deployments(
    settings: Settings, port: int, cron: str | None, announce: Callable[[str], None]
) -> None:
    """`settings` are the defaults of the deployments' parameters. Runs until interrupted."""
    url = configured_url() or _local_server(port, announce)
    os.environ["PREFECT_API_URL"] = url  # for the runs, which are processes of their own
    from prefect import serve
    from prefect.settings import (
        PREFECT_API_URL,
        PREFECT_UI_URL,
        get_current_settings,
        temporary_settings,
    )
    from prefect.types.entrypoint import EntrypointType

    from segmentry.deployments.reports import serving_reports
    from segmentry.deployments.server import connected
    from segmentry.flows.ask import ask
    from segmentry.flows.campaign import campaign
    from segmentry.flows.measure import measure
    from segmentry.flows.review import review
    from segmentry.flows.revise import revise
    from segmentry.flows.score import score
    from segmentry.flows.segment import segment
    from segmentry.tasks.links import REPORTS_FOLDER, REPORTS_TOKEN, REPORTS_URL

    if settings.out:
        raise InputError(
            "Every run of a deployment needs its own folder. Give --outputs, not --out."
        )
    given = settings.model_dump(mode="json", exclude_unset=True)
    in_bucket = is_store(settings.outputs)
    here = Path("outputs" if in_bucket else settings.outputs).absolute()  # answers need a disk
    given["outputs"] = settings.outputs if in_bucket else str(here)
    scoring = {name: value for name, value in given.items() if name in ScoreSettings.model_fields}
    asking = {name: value for name, value in given.items() if name in AskSettings.model_fields}
    asking = {name: value for name, value in asking.items() if not is_store(str(value))}
    asking["outputs"] = str(here)
    reviewing = {"storage_block": settings.storage_block} if settings.storage_block else {}
    stored = {"settings": reviewing | {"outputs": given["outputs"]}}
    live = ("write_table", "history_table", "force")  # the segments' tables are no campaign's
    drawing = {name: value for name, value in scoring.items() if name not in live}
    common: dict[str, Any] = {"entrypoint_type": EntrypointType.MODULE_PATH}
    with temporary_settings({PREFECT_API_URL: url}), connected():
        try:
            deployments: dict[str, Any] = {
                "Segment": segment.to_deployment(
                    "refit",
                    parameters={"settings": given},
                    cron=cron,
                    concurrency_limit=1,
                    **common,
                ),
                "Score": score.to_deployment("latest", parameters={"settings": scoring}, **common),
                "Review a pending run": review.to_deployment(
                    "pending", parameters=reviewing, **common
                ),
                "Revise a finished run": revise.to_deployment("edits", parameters=stored, **common),
                "Draw a campaign": campaign.to_deployment(
                    "audience", parameters={"settings": drawing}, **common
                ),
                "Measure a campaign": measure.to_deployment("effect", parameters=stored, **common),
                "Ask": ask.to_deployment("team", parameters={"settings": asking}, **common),
            }
        except ValueError as error:
            raise InputError(f"--cron {cron!r} is not a schedule such as '0 6 1 * *'.") from error
        ui = current_ui(get_current_settings().ui_url or url.removesuffix("/api"))
        for title, deployment in deployments.items():
            announce(f"{title}: {ui}/deployments/deployment/{deployment.apply()}")
        announce(
            "Open one and choose Run. When a run pauses, open it and choose Resume in its menu. "
            "Ctrl-C stops."
        )
        with (
            serving_reports(here, port + 1, token := _token(settings)) as reports,
            temporary_settings({PREFECT_UI_URL: ui}),
        ):
            os.environ.update(
                {"PREFECT_UI_URL": ui, REPORTS_URL: reports, REPORTS_FOLDER: str(here)}
                | {REPORTS_TOKEN: token}
            )
            serve(*deployments.values(), print_starting_message=False)


def _token(settings: Settings) -> str:
    """The same at every start, so that earlier runs' links still open. Its folder is private."""
    path = cache_root(settings.work_dir) / "explorer-token"
    if not path.exists():
        path.write_text(secrets.token_hex(16))
    return path.read_text()


def _local_server(port: int, announce: Callable[[str], None]) -> str:
    url = f"http://127.0.0.1:{port}/api"
    if is_up(url):
        return url
    announce(f"Starting a Prefect server on port {port} ...")
    return launch(port, {"PREFECT_SERVER_UI_API_URL": "/api"})()
