"""Typed cleaning steps. Each says what it changed, and none runs against the user's limits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.display import shown
from segmentry.skills.team.analysis.sandbox import DATA, NUMBERED, Sandbox
from segmentry.skills.team.analysis.sheet import Sheet

Action = Literal[
    "unify_labels",
    "drop_sparse_columns",
    "drop_duplicates",
    "drop_rows_with_gaps",
    "drop_outliers",
    "cap_outliers",
    "fill",
]
FENCE = 1.5  # interquartile ranges beyond the quartiles: Tukey's outliers
FEW_VALUES = 10  # a number column with no more is a code or a count, and has no outliers
UNKNOWN = "Unknown"  # fills free text


class CleaningStep(Frozen):
    action: Action
    columns: list[str] = Field(
        default=[], description="Empty for every column that the action suits."
    )
    method: Literal["usual", "mean", "median", "mode", "value"] = "usual"
    value: str | None = None
    share: float = Field(
        default=0.999_999, ge=0, lt=1, description="A column missing more is sparse."
    )


class Cleaning(Frozen):
    steps: list[CleaningStep] = Field(min_length=1, max_length=30)


class Limits(Frozen):
    """What the user said must not happen."""

    forbidden: frozenset[Action] = frozenset()
    untouched: frozenset[str] = frozenset()
    targets: frozenset[str] = frozenset()  # what a later step predicts: no value of it is made up


class Change(Frozen):
    what: str
    column: str = ""
    count: int
    detail: str = ""


@dataclass
class Cleaner:
    box: Sandbox
    sheet: Sheet
    limits: Limits
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def apply(self, step: CleaningStep) -> None:
        if step.action in self.limits.forbidden:
            self.notes.append(f"Not done, as you asked: {step.action.replace('_', ' ')}.")
            return
        columns = [self.sheet.column(name) for name in step.columns] or self.sheet.columns
        if step.action != "drop_duplicates":
            columns = [column for column in columns if column.name not in self.limits.untouched]
        if step.action in ("fill", "cap_outliers"):
            spared = [c for c in columns if c.name in self.limits.targets]
            columns = [column for column in columns if column not in spared]
            self.notes += [
                f"{column.name} is to be predicted, so no value of it was made up."
                for column in spared
                if column.missing or step.action != "fill"
            ]
        actions: dict[Action, Callable[[list[Column], CleaningStep], None]] = {
            "unify_labels": self._unify,
            "drop_sparse_columns": self._drop_sparse,
            "drop_duplicates": self._drop_duplicates,
            "drop_rows_with_gaps": self._drop_gaps,
            "drop_outliers": self._outliers,
            "cap_outliers": self._outliers,
            "fill": self._fill,
        }
        if columns:
            actions[step.action](columns, step)

    def _replace(self, cells: dict[str, str], what: str, details: dict[str, str]) -> None:
        if not cells:
            return
        differing = [
            f"count(*) FILTER ({cell} IS DISTINCT FROM {sql.name(name)})"
            for name, cell in cells.items()
        ]
        counts = dict(zip(cells, self.box.row(differing, self.sheet), strict=True))
        changed = [f"{cell} AS {sql.name(name)}" for name, cell in cells.items() if counts[name]]
        if changed:
            query = f"SELECT * REPLACE ({', '.join(changed)}) FROM {DATA}"
            self.sheet = self.box.derive(query, self.sheet)
        self.changes += [
            Change(what=what, column=name, count=count, detail=details[name])
            for name, count in counts.items()
            if count
        ]

    def _keep_rows(self, query: str, what: str, detail: str = "") -> None:
        before, after = self.sheet.rows, self.box.derive(query, self.sheet)
        if not after.rows:
            self.notes.append(f"Not done, since no row would be left: {what}.")
        elif after.rows < before:
            self.sheet = after
            self.changes.append(Change(what=what, count=before - after.rows, detail=detail))

    def _unify(self, columns: list[Column], _: CleaningStep) -> None:
        """Labels that differ only in case or spacing take their commonest spelling."""
        cells, details = {}, {}
        for column in (column for column in columns if column.type == "category"):
            usual: dict[str, str] = {}
            spelled = {v: usual.setdefault(" ".join(v.lower().split()), v) for v in column.levels}
            if odd := {level: to for level, to in spelled.items() if level != to}:
                cell = sql.name(column.name)
                cases = " ".join(f"WHEN {sql.text(a)} THEN {sql.text(b)}" for a, b in odd.items())
                cells[column.name] = f"CASE {cell} {cases} ELSE {cell} END"
                details[column.name] = ", ".join(f"{a} to {b}" for a, b in list(odd.items())[:3])
            if not column.all_levels:
                self.notes.append(f"Only the commonest labels of {column.name} were compared.")
        self._replace(cells, "labels respelled", details)

    def _drop_sparse(self, columns: list[Column], step: CleaningStep) -> None:
        sparse = [column for column in columns if column.missing > step.share * self.sheet.rows]
        if len(sparse) == len(self.sheet.columns):
            self.notes.append("Not done, since no column would be left: drop sparse columns.")
        elif sparse:
            self.changes += [
                Change(what="column dropped", column=c.name, count=1, detail=f"{c.missing:,} gaps")
                for c in sparse
            ]
            gone = ", ".join(sql.name(column.name) for column in sparse)
            self.sheet = self.box.derive(f"SELECT * EXCLUDE ({gone}) FROM {DATA}", self.sheet)

    def _drop_duplicates(self, columns: list[Column], step: CleaningStep) -> None:
        key = [sql.name(column.name) for column in columns]
        keyless = [f"{cell} IS NULL" for cell in key if step.columns]  # two blanks are no match
        first = f"row_number() OVER (PARTITION BY {', '.join(key)} ORDER BY _row) = 1"
        kept = " OR ".join([first, *keyless])
        self._keep_rows(
            f"SELECT * EXCLUDE (_row) FROM {NUMBERED} QUALIFY {kept} ORDER BY _row",
            "duplicate rows dropped",
            f"the first of each {', '.join(step.columns)} stays" if step.columns else "",
        )

    def _drop_gaps(self, columns: list[Column], _: CleaningStep) -> None:
        if gappy := [column.name for column in columns if column.missing]:
            whole = " AND ".join(f"{sql.name(name)} IS NOT NULL" for name in gappy)
            self._keep_rows(
                f"FROM {DATA} WHERE {whole}", "rows with gaps dropped", ", ".join(gappy)
            )

    def _outliers(self, columns: list[Column], step: CleaningStep) -> None:
        bounds = fences(self.box, self.sheet, columns)
        if step.action == "cap_outliers":
            cells = {
                name: f"CASE WHEN {sql.name(name)} < {low!r} THEN {low!r}::DOUBLE WHEN "
                f"{sql.name(name)} > {high!r} THEN {high!r}::DOUBLE ELSE {sql.name(name)} END"
                for name, (low, high) in bounds.items()
            }
            details = {name: f"at {shown(a)} and {shown(b)}" for name, (a, b) in bounds.items()}
            self._replace(cells, "outliers capped", details)
        elif bounds:
            inside = " AND ".join(f"({beyond(n, *b)}) IS NOT TRUE" for n, b in bounds.items())
            detail = f"beyond {FENCE} interquartile ranges in {', '.join(bounds)}"
            self._keep_rows(f"FROM {DATA} WHERE {inside}", "rows with outliers dropped", detail)

    def _fill(self, columns: list[Column], step: CleaningStep) -> None:
        cells, details = {}, {}
        for column in (column for column in columns if column.missing):
            try:
                filler, details[column.name] = self._filler(column, step)
                cells[column.name] = f"coalesce({sql.name(column.name)}, {filler})"
            except InputError as unsuited:
                if step.columns and step.method != "usual":
                    raise
                self.notes.append(str(unsuited))
        made_up = {name: self.sheet.column(name).missing for name in cells}
        self._replace(cells, "gaps filled", details)
        marked = [c.but(filled=c.filled + made_up.get(c.name, 0)) for c in self.sheet.columns]
        self.sheet = self.sheet.but(columns=marked)

    def _filler(self, column: Column, step: CleaningStep) -> tuple[str, str]:
        """SQL for the value that fills a column's gaps, and the same in words."""
        cell, method = sql.name(column.name), step.method
        unfilled = f"{column.name} keeps its {column.missing:,} gap(s)"
        if column.type == "id" and not (method == "value" and step.columns):
            raise InputError(f"{unfilled}: one made-up id would make many entities one.")
        if method == "value":
            value = str(step.value)
            if column.type in ("number", "time"):
                kind = "DOUBLE" if column.type == "number" else "TIMESTAMP"
                typed = f"try_cast({sql.text(value)} AS {kind})"
                if self.box.row([f"max({typed})"], self.sheet)[0] is None:
                    raise InputError(f"{unfilled}: {value!r} is not a {column.type}.")
                return value if value.isdecimal() and kind == "DOUBLE" else typed, f"with {value}"
            return sql.text(value), f"with {value}"
        if column.type == "empty":
            raise InputError(f"{unfilled}: it has no value to go by.")
        if column.type == "text":
            return sql.text(UNKNOWN), f"with {UNKNOWN}"
        if method == "mode" or column.type == "category":
            if step.columns and method in ("mean", "median"):
                raise InputError(f"{column.name} holds labels, which have no {method}.")
            filler = f"(SELECT {cell} FROM {DATA} WHERE {cell} IS NOT NULL GROUP BY 1 "
            filler, word = filler + "ORDER BY count(*) DESC, 1 LIMIT 1)", "commonest value"
        else:
            word = "mean" if method == "mean" else "median"
            exact = (method == "usual" and column.distinct <= FEW_VALUES) or column.type == "time"
            value = f"quantile_disc({cell}, 0.5)" if exact else f"median({cell})"
            filler = f"(SELECT {f'avg({cell})' if method == 'mean' else value} FROM {DATA})"
        (found,) = self.box.row([f"any_value({filler})"], self.sheet)
        return filler, f"with the {word}, {shown(found)}"


def fences(box: Sandbox, sheet: Sheet, columns: list[Column]) -> dict[str, tuple[float, float]]:
    """For each column that can have outliers, the values beyond which they lie."""
    names = [c.name for c in columns if c.type == "number" and c.distinct > FEW_VALUES]
    cells = [f"quantile_cont({sql.name(name)}, [0.25, 0.75])" for name in names]
    quartiles = box.row(cells, sheet) if names else ()
    return {
        name: (low - FENCE * (high - low), high + FENCE * (high - low))
        for name, (low, high) in zip(names, quartiles, strict=True)
        if high > low
    }


def beyond(name: str, low: float, high: float) -> str:
    return f"{sql.name(name)} NOT BETWEEN {low!r} AND {high!r}"
