"""Can a classifier learn the segments? It shows that they can be assigned, not that they exist."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import ClassifierModel

FOLDS = 5
SAMPLE, PER_SEGMENT = 2_000, 100  # entities; a small segment keeps at least this many


def _random_forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(30, class_weight="balanced", random_state=seed)


def _xgboost(seed: int) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=30, max_depth=4, max_bin=64, n_jobs=1, random_state=seed)


def _gradient_boosting(seed: int) -> Any:
    from sklearn.ensemble import GradientBoostingClassifier

    return GradientBoostingClassifier(
        n_estimators=30, learning_rate=0.25, max_features="sqrt", random_state=seed
    )


def _logistic_regression(seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=10, class_weight="balanced", max_iter=1000)


MODELS: dict[ClassifierModel, Callable[[int], Any]] = {
    "random_forest": _random_forest,
    "xgboost": _xgboost,
    "gradient_boosting": _gradient_boosting,
    "logistic_regression": _logistic_regression,
}


class Separability(Frozen):
    """The scores are None if the classifier failed."""

    model: ClassifierModel
    folds: int = 0
    n_sampled: int = 0
    cv_accuracy: float | None = None
    cv_f1_macro: float | None = None
    cv_f1_weighted: float | None = None
    per_class_f1: dict[int, float] = {}  # noqa: RUF012
    feature_importances: dict[str, float] = {}  # noqa: RUF012


def stratified_sample(segments: np.ndarray) -> np.ndarray:
    """Rows of each segment in proportion, small ones kept whole. Noise is left out."""
    labels, sizes = np.unique(segments[segments >= 0], return_counts=True)
    quotas = np.maximum(PER_SEGMENT, sizes * SAMPLE // sizes.sum())
    rows = [np.flatnonzero(segments == label)[:n] for label, n in zip(labels, quotas, strict=True)]
    return np.sort(np.concatenate(rows))


def cross_validate(
    points: np.ndarray, segments: np.ndarray, names: list[str], model: ClassifierModel, seed: int
) -> Separability:
    """A segment of one entity cannot be both learnt and tested, and scores 0."""
    labels, y, sizes = np.unique(segments, return_inverse=True, return_counts=True)
    folds = int(np.clip(sizes[sizes > 1].min(initial=FOLDS), 2, FOLDS))
    usable = np.flatnonzero(sizes[y] > 1)
    predicted, importances = np.full(len(y), -1), np.zeros(len(names))
    known, dense = np.unique(y[usable], return_inverse=True)  # xgboost wants 0..n-1
    if len(known) > 1:
        for train, test in StratifiedKFold(folds, shuffle=True, random_state=seed).split(
            usable, dense
        ):
            fitted = MODELS[model](seed).fit(points[usable[train]], dense[train])
            predicted[usable[test]] = known[fitted.predict(points[usable[test]])]
            linear = hasattr(fitted, "coef_")
            importances += (
                np.abs(fitted.coef_).mean(axis=0) * points.std(axis=0)
                if linear
                else fitted.feature_importances_
            )
    f1 = f1_score(y, predicted, labels=range(len(labels)), average=None, zero_division=0)
    shares = importances / (importances.sum() or 1)
    return Separability(
        model=model,
        folds=folds,
        n_sampled=len(y),
        cv_accuracy=round(accuracy_score(y, predicted), 4),
        cv_f1_macro=round(f1.mean(), 4),
        cv_f1_weighted=round(np.average(f1, weights=sizes), 4),
        per_class_f1=dict(zip(labels.tolist(), f1.round(4).tolist(), strict=True)),
        feature_importances={
            names[n]: round(shares[n], 4) for n in np.argsort(-shares, kind="stable")
        },
    )
