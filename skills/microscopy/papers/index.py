"""A full-text index of papers' sentences, in SQLite, and the quotations that bear on a question."""

import logging
import math
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.words import FILLER, vocabulary

VERSION = 1  # of the tables and of how text is cut; an index of another version is not used
ENOUGH = 0.7  # of the question's words, weighted by rarity, must stand in a passage or its page
IN_SENTENCE = 0.4
MOST, LONGEST = 3, 600  # quotations, and characters in one
FORMULA = r"\b(?=\w*[a-z\d])(?:[A-Z][a-z]?\d*){2,}\b"
_NO_TOPIC = FILLER | vocabulary(
    "a an the by or paper papers literature publication publications article articles study "
    "studies pdf pdfs say says said report reports reported according known search cite citation "
    "mention mentions why when much many typical typically used value core online material "
    "crystal"
)
_SAME = {"bandgap": "band gap", "lattice parameter": "lattice constant"}
_SENTENCE_END = (
    r"(?<!\bal\.)(?<!Fig\.)(?<!\bEq\.)(?<!Ref\.)(?<!e\.g\.)(?<!i\.e\.)(?<=[.?!])\s+(?=[A-Z(\[])"
)
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (source TEXT PRIMARY KEY, stamp TEXT, problem TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS sentences USING fts5(
    terms, text UNINDEXED, source UNINDEXED, page UNINDEXED, tokenize = 'porter unicode61'
);
"""


@dataclass(frozen=True)
class Quotation:
    text: str  # as in the paper, but for its line breaks
    source: str
    page: int | None


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        db.executescript(_SCHEMA)

    def update(self, folder: Path) -> tuple[int, list[str]]:
        """Read new and changed PDFs. Return how many have text, and notes on the rest."""
        files = [folder] if folder.is_file() else sorted(folder.rglob("*.[pP][dD][fF]"))
        if not files:
            raise InputError(f"--papers {folder} holds no PDF. Give a folder of papers.")
        paths = {(p.name if p == folder else p.relative_to(folder).as_posix()): p for p in files}
        stamps = {name: f"{p.stat().st_size} {p.stat().st_mtime_ns}" for name, p in paths.items()}
        known = dict(self.db.execute("SELECT source, stamp FROM files"))
        for name in sorted(known.keys() | stamps.keys()):
            if known.get(name) != stamps.get(name):
                pages, problem = _pages(paths[name]) if name in paths else ([], "")
                with self.db:
                    self.db.execute("DELETE FROM sentences WHERE source = ?", [name])
                    self.db.execute("DELETE FROM files WHERE source = ?", [name])
                    if name in paths:
                        self.add(name, enumerate(pages, start=1))
                        self.db.execute(
                            "INSERT INTO files VALUES (?, ?, ?)", [name, stamps[name], problem]
                        )
        problems = list(self.db.execute("SELECT source, problem FROM files WHERE problem != ''"))
        return len(files) - len(problems), [f"{name} was skipped: {why}." for name, why in problems]

    def add(self, source: str, pages: Iterable[tuple[int | None, str]]) -> None:
        rows = (
            (_normal(sentence), " ".join(sentence.split()), source, page)
            for page, text in pages
            for sentence in _sentences(text)
        )
        self.db.executemany("INSERT INTO sentences VALUES (?, ?, ?, ?)", rows)

    def search(self, terms: Sequence[str], required: Sequence[str] = ()) -> list[Quotation]:
        """`required` words, such as the material, must be in a sentence or the one before."""
        find = "SELECT rowid, source, page FROM sentences WHERE sentences MATCH ?"
        hits = {term: self.db.execute(find, [f'"{term}"']).fetchall() for term in terms}
        (total,) = self.db.execute("SELECT count(*) FROM sentences").fetchone()
        weights = {term: 1 + math.log((total + 1) / (len(hits[term]) + 1)) / 4 for term in hits}
        rows_of = {term: {row for row, _, _ in rows} for term, rows in hits.items()}
        pages_of = {term: {(source, page) for _, source, page in hits[term]} for term in hits}
        scored, musts = [], {term for word in required for term in terms_of(word)} & set(terms)
        for row, source, page in {hit for rows in hits.values() for hit in rows}:
            here = {term for term in terms if row in rows_of[term]}
            on_page = {term for term in terms if (source, page) in pages_of[term]}
            near = here | {term for term in on_page if row - 1 in rows_of[term]}
            own, around = (
                sum(weights[t] for t in found) / sum(weights.values()) for found in (here, near)
            )
            if musts <= near and own >= IN_SENTENCE and around >= ENOUGH:
                scored.append((own + around, row, bool(musts - here or own < ENOUGH)))
        best = sorted(scored, reverse=True)[:50]
        quotations = [(score, self._quotation(row, wide)) for score, row, wide in best]
        quotations = [(s, q) for s, q in quotations if not _is_about_another(q.text, musts)]
        quotations.sort(key=lambda pair: -pair[0] - 0.2 * bool(re.search(r"\d\.\d", pair[1].text)))
        return list({quotation.text: quotation for _, quotation in quotations}.values())[:MOST]

    def _quotation(self, row: int, with_previous: bool) -> Quotation:
        query = "SELECT text, source, page FROM sentences WHERE rowid IN (?, ?) ORDER BY rowid"
        found = self.db.execute(query, [row - with_previous, row]).fetchall()
        return Quotation(" ".join(text for text, _, _ in found), *found[-1][1:])


@contextmanager
def open_index(path: Path | None) -> Iterator[Index]:
    """With no path, the index lives in memory."""
    with closing(sqlite3.connect(path or ":memory:", timeout=120)) as db:
        try:
            index = Index(db)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The index {path} cannot be used ({error}). Delete it: it is rebuilt."
            ) from None
        yield index


def terms_of(question: str) -> list[str]:
    found = re.findall(r"[^\W_]+", _normal(question).lower())
    topical = (word for word in found if not {word, word.removesuffix("s")} & _NO_TOPIC)
    return list(dict.fromkeys(word for word in topical if len(word) > 1))


def _normal(text: str) -> str:
    """Undo what typesetting does to words: ligatures, split lines, and a formula's subscripts."""
    text = re.sub(r"(?<=[a-z])-\s*\n\s*(?=[a-z])", "", unicodedata.normalize("NFKC", text))
    text = re.sub(r"\b((?:[A-Z][a-z]?\d*){2,}) (\d)\b(?![.,]\d)", r"\1\2", " ".join(text.split()))
    for spelling, usual in _SAME.items():
        text = re.sub(spelling, usual, text, flags=re.I)
    return text


def _is_about_another(text: str, musts: set[str]) -> bool:
    """Whether the last sentence names formulas, and none of those that were asked about."""
    last = _normal(re.split(_SENTENCE_END, text)[-1])
    formulas = {f.lower() for f in re.findall(FORMULA, last)}
    return bool(musts and formulas and not musts & set(terms_of(last)))


def _sentences(text: str) -> Iterator[str]:
    for sentence in re.split(_SENTENCE_END, text):
        pieces = re.findall(rf"\S.{{0,{LONGEST}}}(?=\s|$)", sentence, re.S)
        yield from (piece for piece in pieces if len(piece.split()) > 2)


def _pages(path: Path) -> tuple[list[str], str]:
    require_extra("microscopy", "Reading papers", "pypdf")
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = [page.extract_text() for page in pypdf.PdfReader(path).pages]
    except Exception:  # noqa: BLE001 (a damaged PDF can raise anything, and must not stop the rest)
        return [], "it is damaged or locked"
    pages = [page.encode(errors="replace").decode() for page in pages]
    return pages, "" if "".join(pages).strip() else "it has no text, and may be a scan"
