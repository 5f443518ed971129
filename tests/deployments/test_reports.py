"""The server of reports gives out nothing else."""

import socket
from http.client import HTTPConnection

import pytest

from segmentry.deployments.reports import serving_reports
from segmentry.deployments.server import free_port
from segmentry.tasks.links import REPORTS_FOLDER, REPORTS_URL, report_url


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    outputs = home / "outputs"
    names = "report.html chart_2.html assignments.csv sweetviz.html".split()
    for path in [*(outputs / "run é" / name for name in names), home / "report.html"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)
    (outputs / "latest").symlink_to("run é")
    (outputs / "away").symlink_to(home)
    (outputs / "run é/chart.html").symlink_to("assignments.csv")
    with serving_reports(outputs, free_port(), "token") as url:
        yield outputs, url


def get(url, path, **headers):
    connection = HTTPConnection(url.removeprefix("http://"))
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def test_a_link_opens_the_report_of_a_served_folder_only(served, monkeypatch, tmp_path):
    outputs, url = served
    assert report_url(outputs / "run é") is None
    monkeypatch.setenv(REPORTS_URL, url)
    monkeypatch.setenv(REPORTS_FOLDER, str(outputs))
    assert get(url, report_url(outputs / "run é").removeprefix(url)) == (200, "report.html")
    assert get(url, "/latest/chart_2.html") == (200, "chart_2.html")
    assert report_url(tmp_path) is None
    assert get(url, "/latest/report.html", Host="elsewhere.test")[0] == 404


@pytest.mark.parametrize(
    "path",
    "/ /latest/ /latest/assignments.csv /latest/sweetviz.html /latest/chart.html /../report.html "
    "/%2e%2e/report.html /away/report.html /absent/report.html /%00/report.html".split(),
)
def test_nothing_else_is_served(served, path):
    assert get(served[1], path)[0] == 404


def test_a_port_in_use_is_passed_over(served):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with serving_reports(served[0], port, "token") as url:
            assert url.startswith("http://127.0.0.1:") and not url.endswith(f":{port}")
            assert get(url, "/latest/report.html")[0] == 200
