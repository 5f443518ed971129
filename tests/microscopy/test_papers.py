"""Quotations from real PDF files, and CORE as a stand-in on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import pytest

from segmentry import InputError
from segmentry.skills.microscopy.papers import index as indexing
from segmentry.skills.microscopy.papers.core import search_core
from segmentry.skills.microscopy.papers.index import open_index, terms_of
from tests.microscopy.conftest import write_pdf


@pytest.fixture
def quoted(papers, tmp_path):
    def search(question, *required):
        with open_index(tmp_path / "index.sqlite") as index:
            index.update(papers)
            return [(q.text, q.source, q.page) for q in index.search(terms_of(question), required)]

    return search


def test_a_quotation_is_verbatim_and_has_its_page(quoted):
    sentence = "The indirect band gap of SrTiO3 was 3.25 eV at room temperature."
    assert quoted("What is the bandgap of SrTiO₃?", "SrTiO3") == [(sentence, "titanates.pdf", 2)]
    assert quoted("when do gold particles sinter?")[0][1:] == ("gold.pdf", 1)
    assert "Oxygen vacancies" in quoted("what makes the films conductive?")[0][0]


@pytest.mark.parametrize(
    "question", ["band gap of GaN", "melting point of SrTiO3", "who won the cup?"]
)
def test_what_the_papers_do_not_tell_gets_no_quotation(quoted, question):
    assert not quoted(question, *[word for word in question.split() if not word.islower()])


def test_only_changed_files_are_read_again_and_bad_ones_are_named(
    quoted, papers, tmp_path, monkeypatch
):
    assert quoted("gold sinter")
    read, pages_of = [], indexing._pages
    monkeypatch.setattr(indexing, "_pages", lambda path: read.append(path.name) or pages_of(path))
    (papers / "gold.pdf").unlink()
    (papers / "broken.pdf").write_text("%PDF-1.4 and no more")
    write_pdf(papers / "scan.pdf", [""])
    assert not quoted("gold sinter") and read == ["broken.pdf", "scan.pdf"]
    with open_index(tmp_path / "index.sqlite") as index:
        count, notes = index.update(papers)
    assert count == 1 and "damaged" in notes[0] and "scan" in notes[1]


@pytest.fixture
def core():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(urlparse(self.path))
            work = {
                "title": "A test of nitrides",
                "yearPublished": 2020,
                "doi": None,
                "fullText": "We found that the band gap of GaN is 3.4 eV.",
            }
            withheld = {"title": "Another", "fullText": "Not available for public API users."}
            self.send_response(200 if self.headers["Authorization"] == "Bearer key" else 401)
            self.end_headers()
            self.wfile.write(
                json.dumps(
                    {"totalHits": 1, "limit": 10, "offset": 0, "results": [work, withheld]}
                ).encode()
            )

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.seen = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_core_is_searched_only_when_asked(ask, core, papers, monkeypatch):
    options = {"papers": papers, "core_url": f"http://127.0.0.1:{core.server_port}/v3"}
    question = "What is the band gap of GaN?"
    assert "The papers do not tell" in ask(question, **options).answer and not core.seen
    with pytest.raises(InputError, match="CORE_API_KEY"):
        ask(question, core=True, **options)
    monkeypatch.setenv("CORE_API_KEY", "key")
    answer = ask(question, core=True, **options).answer
    assert (
        "> We found that the band gap of GaN is 3.4 eV." in answer
        and "A test of nitrides, 2020" in answer
    )
    assert (core.seen[1].path, parse_qs(core.seen[1].query)["q"]) == (
        "/v3/search/works/",
        ["band AND gap AND gan"],
    )
    assert list(search_core(options["core_url"], ["users"])) == [
        "A test of nitrides, 2020, through CORE"
    ]
