"""A guess that would change the result: what was seen, and the two ways to read it."""

from typing import Any

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.dictionary.entries import DATA, ColumnEntry, Dictionary, TableEntry
from segmentry.skills.reading.dictionary.files import line_of


class Answer(Frozen):
    words: str  # a clause, such as "they are left out"
    entries: Dictionary


class Question(Frozen):
    finding: str  # sentences, with the figures
    columns: list[str]  # that it is about
    proposed: Answer
    as_it_is: Answer
    taken: bool  # the proposal is safe, and was followed. Otherwise the question is open
    table: str = DATA

    @property
    def answers(self) -> dict[str, str]:
        """Each answer's line for the dictionary. The one that holds for now comes first."""
        both = (self.proposed, self.as_it_is) if self.taken else (self.as_it_is, self.proposed)
        return {
            answer.words: line_of(
                answer.entries if self.table == DATA else answer.entries.among_tables(self.table)
            )
            for answer in both
        }

    @property
    def text(self) -> str:
        return self.finding if self.table == DATA else f"In {self.table}: {self.finding}"

    @property
    def sentence(self) -> str:
        (now, _), (other, line) = self.answers.items()
        cure = f"If instead {other}, add this to --dictionary: {line}"
        if self.taken:
            return f"{self.text} So {now}. {cure}"
        return f"Open question: {self.text} For now, {now}. {cure}"


def for_columns(words: str, *columns: str, **said: Any) -> Answer:
    entries = dict.fromkeys(columns, ColumnEntry(**said))
    return Answer(words=words, entries=Dictionary(columns=entries))


def for_table(words: str, *bookkeeping: str, **said: Any) -> Answer:
    columns = dict.fromkeys(bookkeeping, ColumnEntry(role="bookkeeping"))
    entries = Dictionary(tables={DATA: TableEntry(**said)}, columns=columns)
    return Answer(words=words, entries=entries)


class TableDraft(Frozen):
    """What a language model said of one table, and the data bore out."""

    words: Dictionary = Dictionary()
    questions: list[Question] = []  # noqa: RUF012 (whatever would change the result)
    asked: list[str] = []  # noqa: RUF012 (of the user, with no answer proposed)


class Interpretation(Frozen):
    """All that a run took its tables to mean."""

    stated: Dictionary = Dictionary()  # by the user; a refit inherits it
    dictionary: Dictionary = Dictionary()  # with the source's metadata and the guesses
    questions: list[Question] = []  # noqa: RUF012
    drafts: dict[str, TableDraft] = {}  # noqa: RUF012 (by table; a refit inherits these too)

    @property
    def told(self) -> list[Question]:
        """Those with something to say, the open ones first."""
        return sorted((q for q in self.questions if q.finding), key=lambda q: q.taken)
