"""Split the rows, and turn columns into numbers with what the training rows alone can tell."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names
from segmentry.skills.reading.layout import unique_names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import vocabulary

Task = Literal["classification", "regression"]
HELD_OUT = 0.25
MIN_ROWS, MIN_CLASS_ROWS, MAX_CLASSES = 30, 8, 50
ONE_HOT_LEVELS = 30  # rarer levels, and unseen ones, are all zeros
_CLASS_WORDS = vocabulary("class label target truth species")


class Coding(Frozen):
    column: str
    kind: Literal["number", "time", "category"]
    levels: list[str] = []  # noqa: RUF012 (in lower case)
    fills: list[float] = []  # noqa: RUF012 (for each of `_parts`, as are the next two)
    centres: list[float] = []  # noqa: RUF012
    scales: list[float] = []  # noqa: RUF012
    marks_gaps: bool = False

    def apply(self, cells: pd.Series) -> dict[str, np.ndarray]:
        gaps = {f"{self.column} missing": cells.isna().to_numpy(float)} if self.marks_gaps else {}
        if self.kind == "category":
            labels = labels_of(cells).str.lower().fillna("").to_numpy(object)
            return {f"{self.column}={v}": (labels == v).astype(float) for v in self.levels} | gaps
        parts = _parts(cells, self.kind)
        filled = parts.fillna(dict(zip(parts, self.fills, strict=True)))
        scaled = (filled - self.centres) / self.scales
        return {self.column + part: scaled[part].to_numpy() for part in scaled} | gaps


class Encoding(Frozen):
    codings: list[Coding]

    def apply(self, rows: pd.DataFrame) -> pd.DataFrame:
        parts = [part for c in self.codings for part in c.apply(rows[c.column]).items()]
        headings = unique_names([name for name, _ in parts])[0]
        return pd.DataFrame(dict(zip(headings, (values for _, values in parts), strict=True)))

    def matrix(self, rows: pd.DataFrame) -> np.ndarray:
        return self.apply(rows).to_numpy(np.float32)


def labels_of(cells: pd.Series) -> pd.Series:
    """Text, where a whole number has no '.0' whether or not its column has gaps."""
    if pd.api.types.is_float_dtype(cells):
        return cells.map("{:.15g}".format, na_action="ignore").astype("string")
    return cells.astype("string")


def _parts(cells: pd.Series, kind: str) -> pd.DataFrame:
    if kind == "number":
        return pd.DataFrame({"": cells.astype(float).replace([np.inf, -np.inf], np.nan)})
    times = pd.to_datetime(cells)
    days = (times - pd.Timestamp("2000-01-01")) / pd.Timedelta(days=1)
    parts = {" day": days, " month": times.dt.month, " weekday": times.dt.day_of_week}
    return pd.DataFrame(parts).astype(float)


def fit_encoding(rows: pd.DataFrame, columns: list[Column]) -> Encoding:
    return Encoding(codings=[_fit(rows[column.name], column) for column in columns])


def _fit(cells: pd.Series, column: Column) -> Coding:
    """Only the fitted numbers are kept, so that a stored encoding needs no library's version."""
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import StandardScaler

    marks_gaps = bool(cells.isna().any())
    if column.type == "category":  # OneHotEncoder would keep other levels among equally rare ones
        counts = labels_of(cells).str.lower().value_counts().sort_index()
        common = counts.sort_values(ascending=False, kind="stable").index[:ONE_HOT_LEVELS]
        levels = [max(common)] if len(counts) == 2 else sorted(common)
        return Coding(column=column.name, kind="category", levels=levels, marks_gaps=marks_gaps)
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    scaler = StandardScaler().fit(imputer.fit_transform(_parts(cells, column.type)))
    return Coding(
        column=column.name,
        kind="time" if column.type == "time" else "number",
        fills=list(imputer.statistics_),
        centres=list(scaler.mean_),
        scales=list(scaler.scale_),
        marks_gaps=marks_gaps,
    )


@dataclass(frozen=True)
class Split:
    """The usable rows, and which of them are for training."""

    rows: pd.DataFrame
    is_train: np.ndarray
    groups: np.ndarray  # rows of one entity share a number, and stay on one side of any split
    target: str | None
    task: Task
    classes: list[str]
    y: np.ndarray  # class numbers, or values
    notes: list[str]

    @property
    def train(self) -> pd.DataFrame:
        return self.rows[self.is_train]

    def folds(self, count: int, seed: int, most: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Cross-validation folds of at most `most` training rows, as positions in `rows`."""
        shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(self.is_train))
        chosen = np.sort(shuffled[:most])
        folds = _folds(self.y[chosen], self.groups[chosen], self.task, count, seed)
        return [(chosen[fit], chosen[test]) for fit, test in folds]


def split_rows(
    rows: pd.DataFrame, sheet: Sheet, target: str | None, task: Task | None, seed: int
) -> Split:
    y, classes, notes = np.zeros(len(rows)), list[str](), []
    if len(rows) < sheet.rows:
        notes.append(f"A sample of {len(rows):,} of {sheet.rows:,} rows was used.")
    if target:
        column = sheet.column(target)
        target, task = column.name, _task_of(column, task)
        if unknown := int(rows[target].isna().sum()):
            notes.append(f"{unknown:,} row(s) with no {target} were set aside.")
        if column.filled:
            raise InputError(
                f"The cleaner made up {column.filled:,} value(s) of {target}, which a model would "
                f"learn as fact. Say: start over, then clean this but don't touch {target}."
            )
        rows = rows[rows[target].notna()]
        if task == "classification":
            rows, y, classes = _classes(rows, column, notes)
        else:
            y = rows[target].to_numpy(float)
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"There are {len(rows)} usable rows, and a model takes {MIN_ROWS}. Give more."
        )
    groups, task = np.arange(len(rows)), task or "regression"
    if entity := _repeating_entity(sheet):
        numbers = pd.factorize(rows[entity])[0]
        if numbers.max() >= MIN_ROWS:
            groups = np.where(numbers < 0, groups + len(rows), numbers)
            notes.append(f"Rows of one {entity} stay on one side of the split.")
    is_train = np.ones(len(rows), bool)
    is_train[_folds(y, groups, task, round(1 / HELD_OUT), seed)[0][1]] = False
    if classes and not len(set(y[is_train])) == len(set(y[~is_train])) == len(classes):
        raise InputError(
            f"A value of {target} belongs to too few entities to be held out. Filter it out."
        )
    return Split(rows.reset_index(drop=True), is_train, groups, target, task, classes, y, notes)


def _task_of(column: Column, asked: Task | None) -> Task:
    if column.distinct < 2:
        raise InputError(f"{column.name!r} does not vary, so there is nothing to predict.")
    unordered = asked == "regression" and column.type != "number" and column.distinct > 2
    if column.type not in ("number", "category") or unordered:
        raise InputError(
            f"{column.name!r} holds {column.type} values, which cannot be predicted. Name a number "
            "or a category."
        )
    named_a_class = names.mentions(column.name, _CLASS_WORDS)
    coded = column.distinct == 2 or (column.distinct <= 20 and named_a_class)
    return "classification" if column.type == "category" or coded else asked or "regression"


def _classes(
    rows: pd.DataFrame, column: Column, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """With two classes, the second is the one of interest: yes, or else the rarer."""
    labels = labels_of(rows[column.name])
    usual = {label.lower(): label for label in labels.value_counts().index[::-1]}
    labels = labels.str.lower().map(usual)
    counts = labels.value_counts()
    classes = sorted(counts.index[counts >= MIN_CLASS_ROWS])
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{column.name!r} has {len(classes):,} value(s) with at least {MIN_CLASS_ROWS} rows, "
            f"and a classifier takes 2 to {MAX_CLASSES}. Give more rows, or another target."
        )
    if len(classes) == 2:
        classes.sort(key=lambda label: (label.lower() == str(column.yes).lower(), -counts[label]))
    kept = labels.isin(classes).to_numpy()
    if not kept.all():
        notes.append(
            f"{(~kept).sum():,} row(s) of classes with under {MIN_CLASS_ROWS} rows were set aside."
        )
    return rows[kept], labels[kept].map(classes.index).to_numpy(int), classes


def _repeating_entity(sheet: Sheet) -> str | None:
    actors = names.PEOPLE | names.OTHER_ACTORS
    ids = (c.name for c in sheet.of_type("id") if not c.unique and names.mentions(c.name, actors))
    return next(ids, None)


def _folds(
    y: np.ndarray, groups: np.ndarray, task: Task, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    if task == "regression":
        return list(GroupKFold(count, shuffle=True, random_state=seed).split(y, y, groups))
    if len(np.unique(groups)) == len(groups):
        return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(y, y))
    return list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(y, y, groups))
