"""Serve the explorer for one run, until interrupted."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

from segmentry.deployments.explorer_api import ANY_STATUS
from segmentry.deployments.reports import serving_reports
from segmentry.skills.errors import InputError
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.segmentation.scorer import finished_run
from segmentry.tasks.settings import ExploreSettings


def explore_run(settings: ExploreSettings, announce: Callable[[str], None]) -> None:
    with storage_credentials(settings.storage_block):
        folder = finished_run(settings.run, settings.outputs, ANY_STATUS).folder
        token = secrets.token_hex(16)
        with serving_reports(folder.parent, settings.port, token, False, settings.data) as home:
            if settings.port and not home.endswith(f":{settings.port}"):
                raise InputError(f"Port {settings.port} is in use. Give another --port, or none.")
            announce(f"Explore: {home}/{quote(folder.name, safe='')}/explore?token={token}")
            announce("Anyone on this machine who has the link can see the members. Ctrl-C stops.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
