"""Choose the columns that a model may learn from, and name any that gives the target away."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from segmentry.skills.errors import InputError, listing
from segmentry.skills.leaks import JUDGED_ROWS, LeakTest
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.prediction.encoding import Split, fit_encoding


@dataclass(frozen=True)
class Inputs:
    columns: list[Column]
    leaks: dict[str, float]  # left out, with the skill of each alone
    notes: list[str]


def choose_inputs(
    sheet: Sheet,
    split: Split,
    only: Collection[str],
    ignore: Collection[str],
    trust: Collection[str],
    seed: int,
) -> Inputs:
    """Only the training rows are looked at."""
    wanted, unwanted, trusted = (
        {sheet.column(n).name for n in names} for names in (only, ignore, trust)
    )
    wanted = (wanted or set(sheet.names)) - unwanted - {split.target}
    offered = [c for c in sheet.columns if c.name in wanted]
    encodable = (c for c in offered if c.type in ("number", "time", "category"))
    usable = [c for c in encodable if split.train[c.name].nunique(dropna=False) > 1]
    unusable = [column.name for column in offered if column not in usable]
    notes = [f"Ids, free text and constants are not used: {listing(unusable)}."] * bool(unusable)
    leaks: dict[str, float] = {}

    def matrix(names: Sequence[str]) -> np.ndarray:
        rows, columns = split.rows[list(names)], [sheet.column(name) for name in names]
        return fit_encoding(rows.loc[split.is_train], columns).matrix(rows)

    if split.target:
        classifying, folds = split.task == "classification", split.folds(2, seed, JUDGED_ROWS)
        test = LeakTest(split.target, split.y, classifying, matrix, folds, seed)
        leaks, told = test.run([column.name for column in usable], trusted, "keep {}")
        notes += told
    columns = [column for column in usable if column.name not in leaks]
    if not columns:
        raise InputError(" ".join(["No column is left to learn from.", *notes]))
    return Inputs(columns, leaks, notes)
