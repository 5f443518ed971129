"""Score the features that may form segments, and pass them through the gates, view by view."""

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features import gates, scores
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import (
    fit_preprocessor,
    fit_scaler,
    fit_scalers,
    scale,
)
from segmentry.skills.segmentation.features.statistics import VALUE

SAMPLE = 4_000  # entities that the scores and gates look at
MIN_RELIABILITY = 0.15  # below this a feature is mostly chance
MAX_FEATURES = 80
MIN_FEATURES = 10
MAX_SCORED = 300  # of a very wide table: the autoencoder and the gates see the best by PCA


class Screening(Frozen):
    """What the scores and gates made of the candidates."""

    kept: list[str] = []  # noqa: RUF012 (best first)
    reliability: dict[str, float] = {}  # noqa: RUF012
    pca_scores: dict[str, float] = {}  # noqa: RUF012
    ae_scores: dict[str, float] = {}  # noqa: RUF012
    vif_table: dict[str, float] = {}  # noqa: RUF012
    removed_by_vif: list[str] = []  # noqa: RUF012
    removed_by_correlation: dict[str, str] = {}  # noqa: RUF012 (and the feature that each repeats)
    removed_as_noise: list[str] = []  # noqa: RUF012
    removed_as_surplus: list[str] = []  # noqa: RUF012


class Finding(Frozen):
    """What the features say of an outcome, among the entities that are learnt from."""

    related: bool
    telling: list[str]  # the most telling first
    withheld: list[str]  # the outcome's own features, and those that give it away
    warnings: list[str]
    undated: list[str] = []  # noqa: RUF012 (for a forecast: not known to be as they were then)
    randomised: bool = True  # for a treatment: as far as the data can show


class Choice(Frozen):
    """The selector's outcome: all that the clusterer needs of it."""

    searched: list[str]  # the features in which natural groups are looked for
    focus: list[str]  # the features on which a continuum is cut
    has_purpose: bool  # someone asked for this focus
    dropped: list[str]  # by the model
    finding: Finding | None = None
    screened: list[str] = []  # noqa: RUF012 (those of which the gates kept `searched`, if they did)

    @property
    def withheld(self) -> list[str]:
        return self.finding.withheld if self.finding else []

    @property
    def barred(self) -> list[str]:
        """From forming segments, for the sake of an outcome."""
        return self.finding.withheld + self.finding.undated if self.finding else []


def measure_reliability(
    plan: Plan, features: pd.DataFrame, halves: tuple[pd.DataFrame, pd.DataFrame] | None
) -> dict[str, float]:
    """An attribute is taken as it is given, so its reliability is 1."""
    sample = features[:SAMPLE]
    return {
        feature.name: 1.0
        if halves is None or feature.name not in halves[0]
        else round(
            scores.reliability(fit_scaler(feature, sample[feature.name].to_numpy()), *halves), 3
        )
        for feature in plan.features
    }


def screen(
    plan: Plan,
    features: pd.DataFrame,
    reliability: dict[str, float],
    vif_threshold: float,
    seed: int,
) -> Screening:
    """At least one feature must vary."""
    sample = features[:SAMPLE]
    # A window's totals are mostly the whole totals again, with a heap at zero that is no segment.
    varying = [
        f
        for f in plan.features
        if f.view and not (f.view == VALUE and f.window) and sample[f.name].nunique() > 1
    ]
    steady = [f for f in varying if reliability[f.name] >= MIN_RELIABILITY or f.sql]
    candidates = steady if len(steady) >= 2 else varying
    scalers = fit_scalers(candidates, sample)
    pca = scores.pca_scores(np.nan_to_num(scale(scalers, sample[:2000])))
    best = np.sort(np.argsort(-pca.round(6), kind="stable")[:MAX_SCORED])
    names = np.array([candidates[n].name for n in best], dtype=object)
    points = fit_preprocessor([scalers[n] for n in best], sample).points(sample)
    autoencoder = scores.autoencoder_scores(points, seed)
    steadiness = np.array([reliability[name] for name in names])
    spread = points.std(axis=0).clip(max=1)
    worth = (steadiness + 0.1 * spread * (pca[best] + autoencoder)).round(3)

    by_vif, survivors = [], []
    by_correlation: dict[str, str] = {}
    views = np.array([candidates[n].view for n in best])
    for view in dict.fromkeys(views):
        columns = np.flatnonzero(views == view)
        residuals = gates.within_clusters(points[:, columns] * steadiness[columns], seed)
        twins = gates.remove_correlated(residuals, worth[columns])
        by_correlation |= {names[columns[n]]: names[columns[twin]] for n, twin in twins.items()}
        left = np.array([n for n in range(len(columns)) if n not in twins])
        inflated = gates.remove_high_vif(residuals[:, left], worth[columns[left]], vif_threshold)
        by_vif += list(names[columns[left[inflated]]])
        left = np.delete(left, inflated)
        survivors.append((columns[left], residuals[:, left]))

    # Past the cap, each view keeps its best few, so that one wide category crowds out no other.
    rank = {
        column: (place >= 4, -worth[column])
        for columns, _ in survivors
        for place, column in enumerate(sorted(columns, key=lambda column: -worth[column]))
    }
    kept = sorted(rank, key=lambda column: rank[column])[:MAX_FEATURES]
    vifs: dict[str, float] = {}
    for columns, residuals in survivors:
        chosen = np.isin(columns, kept)
        if chosen.any():
            vifs |= zip(names[columns[chosen]], gates.vif_table(residuals[:, chosen]), strict=True)
    accounted = {*vifs, *by_vif, *by_correlation}
    return Screening(
        kept=list(names[kept]),
        reliability={f.name: reliability[f.name] for f in varying},
        pca_scores={f.name: round(score, 3) for f, score in zip(candidates, pca, strict=True)},
        ae_scores=dict(zip(names, autoencoder.round(3), strict=True)),
        vif_table={name: round(vif, 2) for name, vif in vifs.items()},
        removed_by_vif=by_vif,
        removed_by_correlation=by_correlation,
        removed_as_noise=[f.name for f in varying if f not in candidates],
        removed_as_surplus=[f.name for f in candidates if f.name not in accounted],
    )
