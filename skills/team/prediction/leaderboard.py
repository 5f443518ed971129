"""Train a few models beside a dumb one. Cross-validation picks; held-out rows only judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from segmentry.skills.team.analysis.display import shown
from segmentry.skills.team.analysis.recipes import Recipe, with_made
from segmentry.skills.team.prediction.encoding import Encoding, Split

Family = Literal["baseline", "linear", "forest", "xgboost", "h2o"]
FOLDS, CROSS_VALIDATED_ROWS = 3, 10_000
EXPLAINED_ROWS, EXPLAINED_COLUMNS, EXPLAINED_LEVELS = 2_000, 60, 8


@dataclass(frozen=True)
class Entry:
    name: str
    family: Family
    fitted: Any
    cross_validated: float | None  # the main metric, on the training rows
    held_out: dict[str, float]
    outputs: np.ndarray  # for the held-out rows


def main_metric(split: Split) -> str:
    return "roc_auc" if split.classes else "r2"


def measure(y: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
    """`outputs` has a column for each class's chance, or one for the value."""
    from sklearn import metrics

    if outputs.shape[1] == 1:
        scores = {
            "r2": metrics.r2_score(y, outputs[:, 0]),
            "rmse": metrics.root_mean_squared_error(y, outputs[:, 0]),
            "mae": metrics.mean_absolute_error(y, outputs[:, 0]),
        }
    else:
        told, present = outputs.argmax(axis=1), np.unique(y)
        areas = [metrics.roc_auc_score(y == n, outputs[:, n]) for n in present if len(present) > 1]
        scores = {
            "roc_auc": np.mean(areas or [0.5]),
            "accuracy": metrics.accuracy_score(y, told),
            "f1_macro": metrics.f1_score(y, told, average="macro", zero_division=0),
        }
    return {name: float(f"{score:.5g}") for name, score in scores.items()}


def contenders(classifying: bool, seed: int) -> dict[Family, tuple[str, Any]]:
    from sklearn import dummy, ensemble, linear_model
    from xgboost import XGBClassifier, XGBRegressor

    seeded = {"random_state": seed}
    forest = {"n_estimators": 100, "min_samples_leaf": 3, "max_leaf_nodes": 2_000, **seeded}
    boosted = {"n_estimators": 200, "learning_rate": 0.05, "max_depth": 4, "subsample": 0.8}
    boosted |= {"n_jobs": 1, **seeded}
    if classifying:
        return {
            "baseline": ("baseline: the commonest class", dummy.DummyClassifier()),
            "linear": ("logistic regression", linear_model.LogisticRegression(max_iter=2_000)),
            "forest": ("random forest", ensemble.RandomForestClassifier(**forest)),
            "xgboost": ("xgboost", XGBClassifier(**boosted)),
        }
    return {
        "baseline": ("baseline: the mean", dummy.DummyRegressor()),
        "linear": ("ridge regression", linear_model.Ridge()),
        "forest": ("random forest", ensemble.RandomForestRegressor(max_features=0.4, **forest)),
        "xgboost": ("xgboost", XGBRegressor(**boosted)),
    }


def compete(split: Split, x: np.ndarray, seed: int) -> list[Entry]:
    """Best first, by cross-validation; the baseline is last."""
    from sklearn.base import clone

    entries, train, y = [], split.is_train, split.y
    # A fold that lacks a class would number the others differently.
    folds = [
        (fit, test)
        for fit, test in split.folds(FOLDS, seed, CROSS_VALIDATED_ROWS)
        if not split.classes or len(set(y[fit])) == len(split.classes)
    ]
    for family, (name, model) in contenders(bool(split.classes), seed).items():
        scores = []
        for fit, test in folds:
            outputs = outputs_of(clone(model).fit(x[fit], y[fit]), x[test])
            scores.append(measure(y[test], outputs)[main_metric(split)])
        model.fit(x[train], y[train])
        outputs = outputs_of(model, x[~train])
        held_out = measure(y[~train], outputs)
        cross_validated = float(np.mean(scores)) if scores else None
        entries.append(Entry(name, family, model, cross_validated, held_out, outputs))
    return sorted(entries, key=lambda e: (e.family == "baseline", -(e.cross_validated or 0)))


def outputs_of(model: Any, x: np.ndarray) -> np.ndarray:
    return model.predict_proba(x) if hasattr(model, "predict_proba") else model.predict(x)[:, None]


def importances(
    split: Split, encoding: Encoding, outputs: Callable[[np.ndarray], np.ndarray], seed: int
) -> pd.Series:
    """How far the main metric falls on held-out rows when each column is shuffled."""
    if len(encoding.codings) > EXPLAINED_COLUMNS:
        return pd.Series(dtype=float)
    rng, metric = np.random.default_rng(seed), main_metric(split)
    rows = rng.permutation(np.flatnonzero(~split.is_train))[:EXPLAINED_ROWS]
    held_out = split.rows.iloc[rows]
    blocks = [Encoding(codings=[coding]).matrix(held_out) for coding in encoding.codings]

    def score(shuffled: int | None) -> float:
        x = np.hstack([rng.permutation(b) if n == shuffled else b for n, b in enumerate(blocks)])
        return measure(split.y[rows], outputs(x))[metric]

    whole = score(None)
    falls = {coding.column: whole - score(n) for n, coding in enumerate(encoding.codings)}
    return pd.Series(falls).sort_values(ascending=False)


def direction(
    split: Split,
    encoding: Encoding,
    outputs: Callable[[np.ndarray], np.ndarray],
    recipes: Sequence[Recipe],
    column: str,
) -> str:
    """Partial dependence: the mean prediction, were every held-out row to have one value."""
    rows = split.rows[~split.is_train][:EXPLAINED_ROWS]
    cells = rows[column].dropna()
    coding = next(coding for coding in encoding.codings if coding.column == column)
    if coding.kind == "category":
        values = list(cells.value_counts().index[:EXPLAINED_LEVELS])
    else:
        values = list(cells.quantile([0.1, 0.5, 0.9], interpolation="nearest").unique())
        values = values if values[1:] else [cells.min(), cells.max()]
    made = [recipe.name for recipe in recipes if column in recipe.columns]  # these change with it
    given = (
        with_made(rows.drop(columns=made, errors="ignore").assign(**{column: v}), recipes)
        for v in values
    )
    means = np.array([outputs(encoding.matrix(each)).mean(0) for each in given])
    own = (
        int(np.ptp(means, axis=0).argmax()) if split.classes[2:] else -1
    )  # the class that moves most
    points = list(zip(values, means[:, own], strict=True))
    if coding.kind == "category":
        points = [min(points, key=lambda p: p[1]), max(points, key=lambda p: p[1])]
    said = [f"{f'{m:.0%}' if split.classes else shown(m)} at {shown(v)}" for v, m in points]
    steps = np.sign(np.diff([mean for _, mean in points]))
    way = "rises with it" if min(steps) >= 0 else "falls with it" if max(steps) <= 0 else "varies"
    what = f"The chance of {split.classes[own]}" if split.classes else "The prediction"
    return f"{what} {'is' if coding.kind == 'category' else way + ':'} {', '.join(said)}"
