"""Where a browser finds a report and the explorer, while `segmentry serve` is serving them."""

import os
from pathlib import Path
from urllib.parse import quote

from prefect import get_run_logger
from prefect.artifacts import create_link_artifact

from segmentry.skills.stores import shown

REPORTS_URL, REPORTS_FOLDER = "SEGMENTRY_REPORTS_URL", "SEGMENTRY_REPORTS_FOLDER"
REPORTS_TOKEN = "SEGMENTRY_REPORTS_TOKEN"


def report_url(folder: Path, page: str = "report.html") -> str | None:
    """None if nothing serves this run's or answer's folder."""
    url, served = os.environ.get(REPORTS_URL), os.environ.get(REPORTS_FOLDER)
    folder, token = folder.resolve(), os.environ.get(REPORTS_TOKEN)
    if not (url and served) or folder.parent != Path(served).resolve():
        return None
    return f"{url}/{quote(folder.name, safe='')}/{page}" + f"?token={token}" * bool(token)


def announce_report(folder: Path, as_artifact: bool = True) -> None:
    """Put the report's place in the flow run's log; and, if it is served, among its artifacts."""
    url = report_url(folder)
    get_run_logger().info("The full report: %s", url or shown(folder / "report.html"))
    if url and as_artifact:
        create_link_artifact(url, "Open the full report", key="report", description="Report")
