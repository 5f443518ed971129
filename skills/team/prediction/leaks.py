"""Choose the columns that a model may learn from, and name any that gives the target away."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.prediction.encoding import Split, fit_encoding

# Skill is 0 for a guess and 1 for no error: R², or balanced accuracy rescaled for chance.
CERTAIN = 0.98  # no honest column tells an outcome this well
SUSPECT = 0.85  # this is a leak only if the other columns together stay below OTHERS
OTHERS = 0.6
JUDGED_ROWS = 5_000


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
    if split.target:
        skills = {column.name: _skill(split, [column], seed) for column in usable}
        suspects = {name: skill for name, skill in skills.items() if skill >= SUSPECT}
        rest = [column for column in usable if column.name not in suspects]
        alone = bool(suspects and rest) and _skill(split, rest, seed) < OTHERS
        for name, skill in suspects.items():
            if name not in trusted and (skill >= CERTAIN or alone):
                leaks[name] = round(skill, 3)
                notes.append(
                    f"{name} gives {split.target} away (skill {skill:.2f} alone, of a possible 1), "
                    f"and was left out. If it is known beforehand, add: keep {name}."
                )
            else:
                notes.append(
                    f"{name} alone nearly tells {split.target}. Check that it is known beforehand."
                )
    columns = [column for column in usable if column.name not in leaks]
    if not columns:
        raise InputError(" ".join(["No column is left to learn from.", *notes]))
    return Inputs(columns, leaks, notes)


def _skill(split: Split, columns: list[Column], seed: int) -> float:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
    from sklearn.metrics import balanced_accuracy_score, r2_score
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    classifying, alone = split.task == "classification", len(columns) == 1
    options = {"random_state": seed, "min_samples_leaf": 2, "max_leaf_nodes": 64}
    if classifying:
        kind = DecisionTreeClassifier if alone else ExtraTreesClassifier
        model = kind(class_weight="balanced", **options)
    else:
        model = (DecisionTreeRegressor if alone else ExtraTreesRegressor)(**options)
    names = [column.name for column in columns]
    x = fit_encoding(split.rows.loc[split.is_train, names], columns).matrix(split.rows[names])
    folds = split.folds(2, seed, JUDGED_ROWS)
    truth = np.concatenate([split.y[test] for _, test in folds])
    told = np.concatenate([model.fit(x[fit], split.y[fit]).predict(x[test]) for fit, test in folds])
    if classifying:
        return float(balanced_accuracy_score(truth, told, adjusted=True))
    return float(r2_score(truth, told))
