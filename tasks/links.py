"""Where a browser finds a report, while `segmentry serve` is serving them."""

import os
from pathlib import Path
from urllib.parse import quote

from prefect import get_run_logger
from prefect.artifacts import create_link_artifact

from segmentry.skills.stores import shown

REPORTS_URL, REPORTS_FOLDER = "SEGMENTRY_REPORTS_URL", "SEGMENTRY_REPORTS_FOLDER"


def report_url(folder: Path) -> str | None:
    """None if nothing serves this run's or answer's folder."""
    url, served = os.environ.get(REPORTS_URL), os.environ.get(REPORTS_FOLDER)
    folder = folder.resolve()
    if not (url and served) or folder.parent != Path(served).resolve():
        return None
    return f"{url}/{quote(folder.name, safe='')}/report.html"


def announce_report(folder: Path) -> None:
    """Put the report's place in the flow run's log; and, if it is served, among its artifacts."""
    url = report_url(folder)
    get_run_logger().info("The full report: %s", url or shown(folder / "report.html"))
    if url:
        create_link_artifact(url, "Open the full report", key="report", description="Report")
