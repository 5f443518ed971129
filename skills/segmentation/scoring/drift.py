"""Is new data still like the data that the segments were fitted on?

A change counts only if it is both beyond chance, so that a small batch raises no alarm, and
sizeable, so that a huge one does not either.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from segmentry.skills.frozen import Frozen

ALPHA = 0.01  # for all the tests together, by Holm's correction
MIN_DISTANCE = 0.1  # between a feature's distributions, as Kolmogorov and Smirnov measure it
MIN_SHARE_CHANGE = 0.03
MIN_ENTITIES = 20
SAMPLE = 20_000


class Shift(Frozen):
    name: str
    label: str
    fitted: float | None  # a feature's median, or a segment's share
    scored: float | None
    distance: float
    p_value: float  # corrected for the number of tests
    drifted: bool


class Drift(Frozen):
    drifted: bool
    summary: str
    n_fitted: int
    n_scored: int
    features: list[Shift]  # the farthest first
    segments: list[Shift]


def holm(p_values: np.ndarray) -> np.ndarray:
    """As statsmodels', which spends seconds collecting garbage."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(stepped.clip(max=1)[np.argsort(order)])


def measure_drift(
    fitted: pd.DataFrame,
    scored: pd.DataFrame,
    labels: Mapping[str, str],
    fitted_sizes: Mapping[int, int],
    scored_sizes: Mapping[int, int],
    names: Mapping[int, str],
) -> Drift:
    """`labels` are the features to compare in the two samples, and `names` the segments."""
    n, m = sum(fitted_sizes.values()), sum(scored_sizes.values())
    if m < MIN_ENTITIES:
        summary = f"Drift was not measured: that takes {MIN_ENTITIES} entities, and there are {m}."
        return Drift(
            drifted=False, summary=summary, n_fitted=n, n_scored=m, features=[], segments=[]
        )
    tests = []
    for name, label in labels.items():
        old, new = fitted[name][:SAMPLE], scored[name][:SAMPLE]
        # A gap sorts below every value, so that a column that falls empty is drift too.
        test = stats.ks_2samp(old.fillna(-np.inf), new.fillna(-np.inf), method="asymp")
        tests.append(
            (name, label, old.median(), new.median(), test.statistic, test.pvalue, MIN_DISTANCE)
        )
    for segment, label in names.items():
        a, b = fitted_sizes.get(segment, 0), scored_sizes.get(segment, 0)
        p = stats.fisher_exact([[a, n - a], [b, m - b]]).pvalue
        tests.append((str(segment), label, a / n, b / m, abs(a / n - b / m), p, MIN_SHARE_CHANGE))
    corrected = holm(np.array([test[5] for test in tests]))
    shifts = [
        Shift(
            name=name,
            label=label,
            fitted=None if np.isnan(old) else old,
            scored=None if np.isnan(new) else new,
            distance=round(distance, 4),
            p_value=float(f"{p:.3g}"),
            drifted=bool(p < ALPHA and distance >= least),
        )
        for (name, label, old, new, distance, _, least), p in zip(tests, corrected, strict=True)
    ]
    features = sorted(shifts[: len(labels)], key=lambda shift: -shift.distance)
    segments = shifts[len(labels) :]
    moved, resized = (
        [shift.label for shift in group if shift.drifted] for group in (features, segments)
    )
    summary = "No drift: the features and the segments' shares are as they were when fitted."
    if moved or resized:
        most = f", most of all {moved[0]}" if moved else ""
        summary = (
            f"Drift: {len(moved)} feature(s) shifted{most}; {len(resized)} segment(s) changed size."
        )
    return Drift(
        drifted=bool(moved or resized),
        summary=summary,
        n_fitted=n,
        n_scored=m,
        features=features,
        segments=segments,
    )
