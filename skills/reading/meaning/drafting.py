"""A language model's draft of the dictionary, and the check of each entry against the data."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.dictionary.entries import (
    DATA,
    ColumnEntry,
    Dictionary,
    TableEntry,
    is_same_code,
    number_in,
)
from segmentry.skills.reading.dictionary.question import (
    Question,
    TableDraft,
    for_columns,
    for_table,
)
from segmentry.skills.reading.meaning.applying import recoding_of
from segmentry.skills.reading.meaning.outline import FEW_LEVELS, Outline
from segmentry.skills.reading.table import Column
from segmentry.skills.words import spoken, words

DraftedRole = Literal[
    "entity", "time", "value", "weight", "category", "scale", "sensitive", "bookkeeping"
]


class Translation(Frozen):
    code: str
    words: str = Field(min_length=1, max_length=60)


class ColumnMeaning(Frozen):
    table: str
    column: str
    label: str = Field("", max_length=60)
    unit: str = Field("", max_length=20)
    levels: list[Translation] = []  # noqa: RUF012
    role: DraftedRole | None = None
    missing: list[str] = Field([], description="Codes that stand for a blank.")
    only_if: str = Field("", description="SQL: in other rows the cell is taken as blank.")


class TableMeaning(Frozen):
    table: str
    row: str = Field("", max_length=30, description="What one row is called, such as 'donation'.")
    keep: str = Field("", description="SQL: the rows that count.")


class OpenPoint(Frozen):
    table: str
    column: str
    question: str = Field(max_length=240)


class Meaning(Frozen):
    tables: list[TableMeaning]
    columns: list[ColumnMeaning]
    questions: list[OpenPoint] = Field(max_length=5)
    groups: list[str] = Field(max_length=10)


@dataclass(frozen=True)
class RoleTest:
    words: str  # that follow "it", as in "it names the entity"
    fits: Callable[[Column], bool]
    holds_already: Callable[[Column, Outline], bool] = lambda column, outline: False
    is_single: bool = False


ROLES: dict[DraftedRole, RoleTest] = {
    "entity": RoleTest(
        "names who is segmented", lambda c: c.type == "id", lambda c, o: c == o.entity, True
    ),
    "time": RoleTest("dates each row", lambda c: c.type == "time", lambda c, o: c == o.time, True),
    "value": RoleTest(
        "is what a row is worth",
        lambda c: c.type == "number" and (c.mean or 0) > 0 and c.distinct > FEW_LEVELS,
        lambda c, o: c.name in o.money,
        True,
    ),
    "weight": RoleTest(
        "is a survey's weight",
        lambda c: isinstance(c.min, float) and c.min >= 0 and not c.whole,
        is_single=True,
    ),
    "category": RoleTest(
        "holds codes, and no amounts",
        lambda c: c.whole and c.distinct <= FEW_LEVELS,
        lambda c, o: c.type == "category" or c.distinct <= 2,
    ),
    "scale": RoleTest(
        "is an ordered scale",
        lambda c: c.whole and c.distinct <= FEW_LEVELS,
        lambda c, o: c.type == "category",
    ),
    "sensitive": RoleTest(
        "is sensitive, and only describes", lambda c: True, lambda c, o: c.type in ("id", "text")
    ),
    "bookkeeping": RoleTest("plays no part", lambda c: True, lambda c, o: c.type in ("id", "text")),
}


@dataclass
class DraftChecker:
    """For one table. `shown` is what the model was told of its columns."""

    name: str
    outline: Outline
    shown: Mapping[str, Mapping[str, Any]]
    readme: str
    refused: list[str] = field(default_factory=list)

    def checked(self, replies: Sequence[Meaning]) -> TableDraft:
        about = next((t for r in replies for t in r.tables if t.table == self.name), None)
        own = {c.column: c for reply in replies for c in reply.columns if c.table == self.name}
        for column in own.keys() - self.shown.keys():
            self._refuse(column, "entry", "there is no such column")
        said = [own[column] for column in self.shown if column in own]
        labels = Counter(each.label.casefold() for each in said)
        entries = {each.column: self._words(each, labels) for each in said}
        row = about and about.row.replace(" ", "").isalpha() and about.row.lower()
        worded = Dictionary(
            tables={DATA: TableEntry(row=row)} if row else {},
            columns={column: entry for column, entry in entries.items() if entry.said},
        )
        changes = [*self._kept(about), *self._roles(said), *self._blanks(said)]
        asked = [
            f"About {point.column!r}: {point.question}"
            for point in (point for reply in replies for point in reply.questions)
            if point.table == self.name and point.column in self.shown
            if point.question.endswith("?")
        ]
        questions = [question.but(table=self.name) for question in changes]
        return TableDraft(words=worded, questions=questions, asked=asked)

    def _refuse(self, column: str, what: str, why: str) -> None:
        self.refused.append(f"{self.name}.{column}: the {what} was not used, since {why}.")

    def _is_documented(self, text: str, column: str) -> bool:
        return {*words(text)} <= {*words(f"{self.readme} {column}")}

    def _words(self, said: ColumnMeaning, labels: Counter[str]) -> ColumnEntry:
        """A word can be translated. What a number or a code stands for must be in the README."""
        name, label, unit = said.column, said.label.strip(), said.unit.strip()
        others = {spoken(other) for other in self.shown if other != name} - {spoken(name)}
        if label and (labels[said.label.casefold()] > 1 or label.casefold() in others):
            self._refuse(name, f"label {label!r}", "another column has it")
            label = ""
        elif label and names.is_code(name) and not self._is_documented(name, ""):
            self._refuse(name, f"label {label!r}", "no README explains that code")
            label = ""
        if unit and not self._is_documented(unit, name):
            self._refuse(name, f"unit {unit!r}", "neither the README nor the name has it")
            unit = ""
        return ColumnEntry(label=label or None, unit=unit or None, levels=self._levels(said))

    def _levels(self, said: ColumnMeaning) -> dict[str, str] | None:
        present, levels = self.shown[said.column].get("values", {}), dict[str, str]()
        for level in said.levels:
            code = next((own for own in present if is_same_code(own, level.code)), None)
            what = f"meaning of {level.code!r}"
            taken = [*levels.values(), *(own for own in present if own != code)]
            if code is None:
                self._refuse(said.column, what, "the column has no such value")
            elif any(is_same_code(level.words, other) for other in taken):
                self._refuse(said.column, what, "another value has those words")
            elif number_in(code) is not None and not self._is_documented(level.words, ""):
                self._refuse(said.column, what, "no README explains that number")
            else:
                levels[code] = level.words
        return levels or None

    def _failing(self, text: str, column: str) -> tuple[list[str], bool, str] | None:
        """What a condition reads, whether most rows meet it, and the others in words."""
        table = self.outline.table
        try:
            as_keep = Dictionary(tables={DATA: TableEntry(keep=(text,))})
            recoding = recoding_of(self.outline.db, table, as_keep)
        except InputError as error:
            self._refuse(column, "condition", f"it does not run ({error})")
            return None
        count, rows, effect = self.outline.marked(f"{recoding.keep} IS NOT TRUE")
        reads = list(dict.fromkeys(recoding.reads[""]))
        if 0 < count < table.rows and {*reads} <= self.shown.keys():
            return reads, count <= table.rows / 2, f"That does not hold for {rows}.{effect}"
        self._refuse(column, f"condition {text!r}", "it does not divide the rows")
        return None

    def _kept(self, about: TableMeaning | None) -> Iterator[Question]:
        if about and about.keep and (found := self._failing(about.keep, "keep")):
            reads, most_meet_it, others = found
            yield Question(
                finding=f"The language model says that rows count where {about.keep}. {others}",
                columns=reads,
                proposed=for_table("they are left out", keep=about.keep),
                as_it_is=for_columns("they count", *reads, role="feature"),
                taken=most_meet_it,
            )

    def _roles(self, said: Sequence[ColumnMeaning]) -> Iterator[Question]:
        outline, by_role = self.outline, defaultdict[DraftedRole, list[str]](list)
        for each in said:
            column = outline.table.column(each.column)
            if each.role is None or column.role or ROLES[each.role].holds_already(column, outline):
                continue
            if ROLES[each.role].fits(column) and column not in (outline.entity, outline.time):
                by_role[each.role].append(column.name)
            else:
                self._refuse(column.name, f"role {each.role}", "its values do not fit that")
        usable = len(outline.of_type("number", "category", "time"))
        too_many = len(by_role["sensitive"] + by_role["bookkeeping"]) > usable / 2
        for role, columns in by_role.items():
            if ROLES[role].is_single and columns[1:]:
                self._refuse(", ".join(columns), f"role {role}", "only one column can have it")
            elif self.name != DATA and role in ("entity", "value", "weight"):
                self._refuse(", ".join(columns), f"role {role}", "it is in a related table")
            elif columns:
                # Who is segmented, and half of what is known of them, are the user's to give up.
                is_drastic = (role == "entity" and outline.entity is not None) or (
                    role in ("sensitive", "bookkeeping") and too_many
                )
                it = "each" if columns[1:] else "it"
                yield Question(
                    finding=f"The language model gives {listing(columns)} the role {role}.",
                    columns=columns,
                    proposed=for_columns(f"{it} {ROLES[role].words}", *columns, role=role),
                    as_it_is=for_columns(f"{it} is used as any other", *columns, role="feature"),
                    taken=not is_drastic,
                )

    def _blanks(self, said: Sequence[ColumnMeaning]) -> Iterator[Question]:
        by_codes = defaultdict[tuple[str, ...], list[str]](list)
        for each in said:
            if codes := tuple(code for code in each.missing if self._is_blank(each.column, code)):
                by_codes[codes].append(each.column)
            if each.only_if and (found := self._failing(each.only_if, each.column)):
                yield Question(
                    finding=f"The language model says that {each.column!r} counts only where "
                    f"{each.only_if}. {found[2]}",
                    columns=[each.column],
                    proposed=for_columns("it is blank there", each.column, only_if=each.only_if),
                    as_it_is=for_columns("it counts there too", each.column, only_if="true"),
                    taken=found[1],
                )
        for codes, columns in by_codes.items():
            yield Question(
                finding=f"The language model says that {listing(codes)} stands for a blank in "
                f"{listing(columns)}.",
                columns=columns,
                proposed=for_columns("it is read as one", *columns, missing=codes),
                as_it_is=for_columns("it is a value", *columns, missing=()),
                taken=True,
            )

    def _is_blank(self, name: str, code: str) -> bool:
        """Some rows must have it, but not most. Among numbers, it lies at an end."""
        column, number = self.outline.table.column(name), number_in(code)
        if isinstance(column.min, float):
            test = f"{sql.name(name)} = {number!r}" if number in (column.min, column.max) else ""
        else:
            test = f"lower({sql.name(name)}::VARCHAR) = {sql.text(code.lower())}"
        if test and 0 < self.outline.marked(test)[0] <= self.outline.table.rows / 2:
            return True
        self._refuse(name, f"blank {code!r}", "no row has it, most do, or it is amid the values")
        return False
