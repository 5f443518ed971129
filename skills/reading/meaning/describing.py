"""Settle what each table means: options over files, metadata, a model's draft and guesses."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import ColumnType
from segmentry.skills.reading.dictionary.entries import (
    DATA,
    MODEL,
    OPTION,
    RULES,
    ColumnEntry,
    Dictionary,
    Role,
    is_same_code,
    layered,
)
from segmentry.skills.reading.dictionary.question import Interpretation, Question, TableDraft
from segmentry.skills.reading.meaning import bookkeeping, grain, rows, surveys
from segmentry.skills.reading.meaning.applying import recoded, recoding_of
from segmentry.skills.reading.meaning.loading import Given
from segmentry.skills.reading.meaning.outline import Guesser, Outline
from segmentry.skills.reading.placeholders import missing_codes
from segmentry.skills.reading.roles import NONE, Choices
from segmentry.skills.reading.table import Hints, Table

# A new guess is a function and a row. Each sees the table as those before it have left it.
GUESSERS: list[Guesser] = [
    grain.versions,
    rows.marked_rows,
    rows.robots,
    bookkeeping.loaders_columns,
    grain.keys_in_two_cases,
    grain.devices,
    grain.copies,
    grain.snapshots,
    rows.lost_deals,
    rows.money_in,
    rows.unlike_periods,
    bookkeeping.restated_dates,
    bookkeeping.earlier_segments,
    surveys.worded_codes,
    surveys.scales,
    surveys.tick_boxes,
    surveys.weights,
    bookkeeping.batches,
]
OF_THE_MAIN_LOG: Sequence[Guesser] = (grain.short_lives,)
_READ_AS: dict[Role | None, ColumnType] = {"entity": "id", "order": "id", "time": "time"}
_READ_AS |= {"value": "number", "number": "number", "weight": "number", "text": "text"}
_CHOSEN_ONCE: tuple[Role, ...] = ("entity", "time", "value", "weight")
Drafting = Callable[[Mapping[str, Outline]], dict[str, TableDraft]]  # both by the tables' names


@dataclass
class Describer:
    db: sql.Connection
    given: Given = field(default_factory=Given)
    choices: Choices = field(default_factory=Choices)
    as_of: datetime | None = None
    mentioned: str = ""  # the other options that name columns, such as --where
    earlier: Interpretation = field(default_factory=Interpretation)  # of the run that is continued
    modelled: Collection[str] = ()  # the columns that that run's model reads
    guessers: Sequence[Guesser] = tuple(GUESSERS)
    of_the_main_log: Sequence[Guesser] = OF_THE_MAIN_LOG

    drafting: Drafting | None = None

    def __post_init__(self) -> None:
        self.found: dict[str, Interpretation] = {}
        self.drafts = self.earlier.drafts
        self._spellings: set[str] = set()

    def hints(self, hints: Hints, names: Sequence[str]) -> Hints:
        """With the types that the roles imply. `names` are those that the table goes by."""
        prefixes = "|".join(re.escape(f"{name}.") for name in names)
        types = {
            re.sub(f"(?i)^({prefixes})", "", name): _READ_AS[entry.role]
            for name, entry in self.given.dictionary.columns.items()
            if entry.role in _READ_AS
        }
        return hints.but(types=types | hints.types)

    def draft(self, tables: Mapping[tuple[str, ...], Table]) -> None:
        """Show a model all the tables at once, each under the names that it goes by."""
        if self.drafting:
            told = {n[0]: self._applied(t, t, self._said(t, n)) for n, t in tables.items()}
            outlines = {name: Outline(self.db, own, self.choices) for name, own in told.items()}
            self.drafts = self.drafting(outlines)

    def _said(self, table: Table, names: Sequence[str]) -> Dictionary:
        """By the options, the user's dictionary and the source itself."""
        stated = self._overruled(self.given.of_table(names, table.names), names)
        return self._options(table, names).over(stated.over(table.dictionary))

    def _drafted(
        self, table: Table, name: str, said: Dictionary
    ) -> tuple[Dictionary, list[Question]]:
        """The model's entries, and those of its changes that nobody has overruled."""
        draft = self.drafts.get(name, TableDraft())
        chosen = {role for role in _CHOSEN_ONCE if said.with_role(role)}
        chosen |= {role for role in _CHOSEN_ONCE if getattr(self.choices, f"{role}_column")}
        questions = [
            question
            for question in draft.questions
            if {*question.columns} <= {*table.names} and not self._is_settled(question, said)
            if not question.proposed.entries.with_role(*chosen)
        ]
        entries = layered([draft.words, *(q.proposed.entries for q in questions if q.taken)])
        return self._overruled(entries.of_table([DATA], table.names), [name]).said_by(
            MODEL
        ), questions

    def described(self, table: Table, names: Sequence[str], alone: bool = True) -> Table:
        """`table` is as it was read. The first of its `names` is the one that is stored."""
        self._spellings.update(each for name in table.names for each in _spellings(name, names))
        stated, by_people = self.given.of_table(names, table.names), self._said(table, names)
        drafted, questions = self._drafted(table, names[0], by_people)
        said, guessed = by_people.over(drafted), self._as_the_main_tables(table)
        # A role that a model gives a column says nothing of which rows and cells count.
        roleless = {name: entry.but(role=None) for name, entry in drafted.columns.items()}
        of_rows = by_people.over(drafted.but(columns=roleless))
        current = self._applied(table, table, said.over(guessed))
        outline = Outline(self.db, current, self.choices)
        earlier = [q for q in self.earlier.questions if q.table == names[0] and q.taken]
        for guess in [*self.guessers, *(self.of_the_main_log if alone else ()), None]:
            # What was taken last time stands, even if this month's data shows it less clearly.
            found = guess(outline) if guess else _not_found_again(earlier, questions, table)
            for each in list(found):
                if isinstance(each, Dictionary):
                    guessed = guessed.over(each.said_by(RULES))
                elif not self._is_settled(each, said if _only_roles(each) else of_rows):
                    questions.append(question := self._for_a_refit(each, earlier, names[0]))
                    if question.taken:
                        guessed = question.proposed.entries.said_by(RULES).over(guessed)
            if (dictionary := said.over(guessed)) != current.dictionary:
                current = self._applied(table, current, dictionary)
                outline = Outline(self.db, current, self.choices)
        self.found[names[0]] = Interpretation(
            stated=stated, dictionary=current.dictionary, questions=questions
        )
        doubts = [*_mistyped_levels(outline, stated), *missing_codes(self.db, current)]
        return current.but(warnings=current.warnings + doubts)

    def _options(self, table: Table, names: Sequence[str]) -> Dictionary:
        weight = self.choices.weight_column
        columns = {weight: ColumnEntry(role="weight")} if weight not in (None, NONE) else {}
        return Dictionary(columns=columns).said_by(OPTION).of_table(names, table.names)

    def _overruled(self, stated: Dictionary, names: Sequence[str]) -> Dictionary:
        """A column loses its role if an option gives it another, or that role to another."""
        chosen = {name.casefold() for name in self.choices.columns}
        lost = {
            name: entry.but(role=None)
            for name, entry in stated.columns.items()
            if not chosen.isdisjoint(
                f"{t}{name}".casefold() for t in ("", *(f"{n}." for n in names))
            )
            or (entry.role == "weight" and self.choices.weight_column)
        }
        return stated.but(columns=stated.columns | lost)

    def _as_the_main_tables(self, table: Table) -> Dictionary:
        """A key that is read in lower case there must be so here too, or they would not join."""
        main = self.found.get(DATA, Interpretation()).dictionary
        folded = {
            n: ColumnEntry(ignore_case=True) for n, e in main.columns.items() if e.ignore_case
        }
        return Dictionary(columns=folded).said_by(RULES).of_table([], table.names)

    def _applied(self, read: Table, current: Table, dictionary: Dictionary) -> Table:
        if (recoding := recoding_of(self.db, read, dictionary)) != current.recoding:
            current = recoded(self.db, read, recoding, self.as_of)
        columns = []
        for column in current.columns:
            role = (entry := dictionary.column(column.name)).role
            is_label = role in ("category", "scale") and column.type in ("id", "text")
            is_number = role in ("number", "value", "weight") and isinstance(column.min, float)
            kind = "category" if is_label else "number" if is_number else column.type
            columns.append(column.but(entry=entry, type=kind))
        return current.but(columns=columns, dictionary=dictionary)

    def _is_settled(self, question: Question, said: Dictionary) -> bool:
        """Whether someone has spoken of what either answer would set."""
        both = question.proposed.entries.over(question.as_it_is.entries)
        about, own = both.table.said, said.table.said
        kept = about.pop("keep", ())
        if about.keys() & own.keys() or not {*kept}.isdisjoint(own.get("keep", ())):
            return True
        conditions = [*own.get("keep", ()), self.mentioned, *self.choices.columns]
        conditions += [text for e in said.columns.values() for text in (e.only_if, e.times) if text]

        def is_spoken_of(column: str) -> bool:
            if both.column(column).said.keys() & said.column(column).said.keys():
                return True
            is_named = re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", " ".join(conditions))
            return bool(is_named and question.as_it_is.entries.column(column).role)

        others = both.columns.keys() - question.columns
        return all(map(is_spoken_of, question.columns)) or any(map(is_spoken_of, others))

    def _for_a_refit(self, question: Question, earlier: list[Question], table: str) -> Question:
        """A new guess about what the previous model reads could undo its segments: it is asked."""
        was_taken = any(not {*own.columns}.isdisjoint(question.columns) for own in earlier)
        read = {*self.modelled} & {n for c in question.columns for n in _spellings(c, [table])}
        return question.but(table=table, taken=question.taken and (was_taken or not read))

    def check(self, tables: Collection[str], read: Collection[str]) -> None:
        """A name that fits no table and no column is a mistake."""
        self.given.check({DATA, *tables}, self._spellings, [n for n in tables if n not in read])
        weight = self.choices.weight_column or NONE
        if weight != NONE and weight.casefold() not in map(str.casefold, self._spellings):
            like = nearest(weight, sorted(name for name in self._spellings if "." not in name))
            raise InputError(f"There is no column {weight!r} (--weight-column). {like}")

    def interpretation(self, tables: Collection[str]) -> Interpretation:
        used = {name: own for name, own in self.found.items() if name in tables}
        if len(used) == 1 and DATA in used:
            return used[DATA].but(drafts=self.drafts)
        return Interpretation(
            drafts=self.drafts,
            stated=layered(own.stated.among_tables(name) for name, own in used.items()),
            dictionary=layered(own.dictionary.among_tables(name) for name, own in used.items()),
            questions=[question for own in used.values() for question in own.questions],
        )


def _only_roles(question: Question) -> bool:
    proposed = question.proposed.entries
    return not proposed.tables and all({*e.said} <= {"role"} for e in proposed.columns.values())


def _spellings(column: str, tables: Sequence[str]) -> list[str]:
    return [column, *(f"{table}.{column}" for table in tables)]


def _not_found_again(earlier: list[Question], now: list[Question], table: Table) -> list[Question]:
    return [
        question.but(
            finding=question.finding and f"The previous run settled {listing(question.columns)}."
        )
        for question in earlier
        for read in [{*question.columns, *question.proposed.entries.columns}]
        if read <= {*table.names} and all({*question.columns}.isdisjoint(q.columns) for q in now)
    ]


def _mistyped_levels(outline: Outline, stated: Dictionary) -> Iterable[str]:
    """A code that no row has is no mistake, unless it is nearly one that has no words."""
    for name, entry in stated.columns.items():
        column = outline.table.column(name)
        if entry.levels and column.min is None and not column.choices:
            present = outline.levels(column)
            bare = [own for own in present if not any(is_same_code(own, c) for c in entry.levels)]
            for code in (code for code in entry.levels if code.lower() not in present):
                if get_close_matches(code.lower(), bare, cutoff=0.75):
                    yield f"No row's {name!r} is the dictionary's {code!r}. {nearest(code, bare)}"
