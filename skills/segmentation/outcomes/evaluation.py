"""What the segments did: rates and means with their intervals, from what no fit has seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import r2_score, roc_auc_score

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.weighting import effective_size
from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.outcomes.effects import CONFIDENCE
from segmentry.skills.segmentation.outcomes.history import Period
from segmentry.skills.segmentation.outcomes.labelled import MAX_KNOWN, LabelledSplit
from segmentry.skills.segmentation.outcomes.model import Model
from segmentry.skills.segmentation.outcomes.uplift import Uplift
from segmentry.skills.segmentation.personas.measures import Estimate, SegmentMeasure
from segmentry.skills.words import counted

SHOWN_LEVELS = 12  # of a column that describes
_PLAIN = (
    "attribute scale days_since flag is_level has_choice is_open pct_count mean raw_mean sum own "
    "own_total"
)


class OutcomeMeasure(SegmentMeasure):
    related: bool  # the segments were cut for it, and held-out entities bear that out
    metric: Literal["AUC", "R²", "R² of the logarithm"]
    held_out: float
    unsegmented: float
    rfm: float | None  # as many k-means segments on a log's recency, frequency and value

    @property
    def expected(self) -> dict[int, float]:
        """Of each segment's members. Differences that are only chance are not handed on."""
        return {
            n: (own if self.related else self.overall).rate for n, own in self.by_segment.items()
        }


class Backtest(Frozen):
    cut_off: date
    days: int
    came_back: SegmentMeasure
    spent: SegmentMeasure | None
    undated: list[str] = []  # noqa: RUF012 (columns that form the segments, and are as of today)


class ValueAtRisk(Frozen):
    label: str  # how it was worked out
    by_segment: dict[int, float]
    unit: str = ""


class SegmentOutcomes(Frozen):
    outcome: OutcomeMeasure | None = None
    described: list[SegmentMeasure] = []  # noqa: RUF012
    backtests: list[Backtest] = []  # noqa: RUF012 (the earliest first)
    at_risk: ValueAtRisk | None = None
    uplift: Uplift | None = None

    @property
    def by_segment(self) -> dict[str, Mapping[int, float | str]]:
        """The columns of the members' list that only depend on the segment."""
        if self.uplift:
            return {"action": self.uplift.actions}
        return {"expected": self.outcome.expected} if self.outcome else {}

    def doubts(self, has_target: bool) -> list[str]:
        if (outcome := self.outcome) is None or outcome.related:
            return []
        then = (
            "What the segments were cut on did not hold among the held-out entities."
            if has_target
            else "The segments were found without regard to it."
        )
        return [
            f"Nothing in the data was shown to foretell {outcome.label} (held-out {outcome.metric} "
            f"{outcome.held_out:.2f}). {then} Do not act on differences in it."
        ]


def estimate(
    values: np.ndarray, weights: np.ndarray, bounds: tuple[float, float], yes_no: bool
) -> Estimate:
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights)
    return estimate_from(len(values), effective_size(weights), mean, variance, bounds, yes_no)


def estimate_from(
    count: int, n: float, mean: float, variance: float, bounds: tuple[float, float], yes_no: bool
) -> Estimate:
    """Wilson's interval for a rate, and Student's for a mean, within what values there are.

    `n` is the effective size of the `count` values.
    """
    if yes_no:
        z = stats.norm.ppf((1 + CONFIDENCE) / 2)
        centre = (n * mean + z**2 / 2) / (n + z**2)
        reach = z * np.sqrt(max(n * mean * (1 - mean), 0) + z**2 / 4) / (n + z**2)
        low, high = (centre - reach) * (mean > 0), centre + reach
    elif n > 1:
        error = np.sqrt(variance / (n - 1))
        reach = stats.t.ppf((1 + CONFIDENCE) / 2, n - 1) * error
        low, high = max(mean - reach, bounds[0]), min(mean + reach, bounds[1])
    else:
        low, high = bounds
    rate, low, high = (float(f"{figure:.6g}") for figure in (mean, low, high))
    return Estimate(n=count, rate=rate, low=low, high=high)


def measure(
    label: str, y: np.ndarray, segments: np.ndarray, kind: str, weights: np.ndarray | None = None
) -> SegmentMeasure:
    """`kind` is a feature's. Blanks count for nothing."""
    known = ~np.isnan(y)
    weights = np.ones(known.sum()) if weights is None else weights[known].clip(1e-12)
    y, segments = y[known], segments[known]
    bounds, yes_no = (y.min(), y.max()), kind == "flag"
    return SegmentMeasure(
        label=label,
        is_share=kind in ("flag", "share"),
        overall=estimate(y, weights, bounds, yes_no),
        by_segment={
            int(n): estimate(y[segments == n], weights[segments == n], bounds, yes_no)
            for n in np.unique(segments)
            if n >= 0
        },
    )


@dataclass
class OutcomeEvaluator:
    plan: Plan
    features: pd.DataFrame
    segments: pd.Series
    assign: Callable[[pd.DataFrame], pd.Series]
    totals: Mapping[int, float]  # each segment's value among everyone, or else its size
    undated: list[str]  # see Backtest

    def outcomes(
        self, model: Model | None, has_target: bool, past: Period | None, later: Period | None
    ) -> SegmentOutcomes:
        outcome, labelled = (
            (self._outcome(model, has_target), model.labelled) if model else (None, None)
        )
        backtests = []
        if past and len(past.features):
            # A forecast has learnt from the rest of this period.
            learnt = labelled if labelled and labelled.forecast else None
            then = learnt.features[learnt.held_out] if learnt else past.features
            backtests.append(self._backtest(past, then))
        if later:
            backtests.append(self._backtest(later, later.features))
        at_risk = None
        if outcome and not outcome.related:
            pass  # the segments' rates differ by chance
        elif labelled and labelled.yes_no and not labelled.forecast:
            at_risk = self._at_risk_of(labelled)
        elif past and backtests:
            at_risk = self._at_risk_of_lapsing(past)
        return SegmentOutcomes(
            outcome=outcome, described=self._described(), backtests=backtests, at_risk=at_risk
        )

    def _described(self) -> list[SegmentMeasure]:
        measures, weights = [], self.plan.weights(self.features)
        for column in self.plan.describe_only:
            own = [
                f
                for f in self.plan.features
                if f.column == column and not f.window and f.statistic in _PLAIN.split()
            ]
            measures += [
                measure(f.label, values.to_numpy(), self.segments.to_numpy(), f.kind, weights)
                for f in own[:SHOWN_LEVELS]
                if (values := self.features[f.name]).notna().any()
            ]
        return measures

    def _backtest(self, period: Period, then: pd.DataFrame) -> Backtest:
        segments, spent = self.assign(then).to_numpy(), period.spent[then.index]
        weights, came_back = self.plan.weights(then), spent.notna().to_numpy(float)
        return Backtest(
            cut_off=period.cut_off.date(),
            days=period.days,
            undated=self.undated,
            came_back=measure("came back", came_back, segments, "flag", weights),
            spent=measure(
                f"{value_noun(self.plan.roles)} each",
                spent.fillna(0).to_numpy(),
                segments,
                "amount",
                weights,
            )
            if self.plan.roles.value
            else None,
        )

    def _outcome(self, model: Model, has_target: bool) -> OutcomeMeasure:
        labelled, held = model.labelled, model.labelled.held_out
        segments = self.assign(labelled.features).to_numpy()
        told, rfm = _foretold(labelled, segments), self._rfm(labelled, model.seed)
        varies = np.ptp(told) > 0
        borne_out = varies and (
            stats.pearsonr(told, labelled.scaled[held], alternative="greater").pvalue
            < 1 - CONFIDENCE
        )
        kind = "flag" if labelled.yes_no else "number"
        weights = self.plan.weights(labelled.features[held])
        return OutcomeMeasure(
            **dict(measure(labelled.label, labelled.y[held], segments[held], kind, weights)),
            related=bool(has_target and borne_out),
            metric="AUC" if labelled.yes_no else "R² of the logarithm" if labelled.logged else "R²",
            held_out=_score(labelled, told),
            unsegmented=_score(labelled, model.predict(labelled.features[held])),
            rfm=None if rfm is None else _score(labelled, _foretold(labelled, rfm)),
        )

    def _rfm(self, labelled: LabelledSplit, seed: int) -> np.ndarray | None:
        from sklearn.cluster import KMeans
        from sklearn.preprocessing import scale

        plan = self.plan
        found = [plan.find("days_since_last"), plan.find("active_days"), plan.total]
        if found[0] is None:
            return None
        points = scale(
            np.log1p(labelled.features[[f.name for f in found if f]].fillna(0).clip(lower=0))
        )
        k = min(self.segments.nunique(), len(np.unique(points, axis=0)))
        return KMeans(k, n_init=5, random_state=seed).fit_predict(points)

    def _worth(self, features: pd.DataFrame) -> pd.Series:
        """Each entity's value; or 1, if nothing says what it is worth."""
        total, weights = self.plan.total, self.plan.weights(features)
        worth = features[total.name].fillna(0).clip(0) if total else pd.Series(1.0, features.index)
        return worth if weights is None else worth * weights

    def _at_risk_of(self, labelled: LabelledSplit) -> ValueAtRisk | None:
        """Those to whom it has happened already have nothing left to lose."""
        roles, happened = self.plan.roles, pd.Series(labelled.y, labelled.features.index)
        held_out, worth = happened[labelled.held_out], self._worth(self.features)
        rates = _weighted(held_out, worth[held_out.index], self.segments)
        if len(happened) == MAX_KNOWN:  # the outcomes of the rest were not read
            worth = worth.loc[: happened.index[-1]]
        left = 1 - _weighted(happened.reindex(worth.index, fill_value=0), worth, self.segments)
        what = value_noun(roles) if self.plan.total else "number"
        return _value_at_risk(
            pd.Series(self.totals) * left * rates,
            f"the {what} of the {roles.noun} without {labelled.label} so far, times the share of "
            f"the held-out ones' {what} that went with it",
            f"units of {roles.worth or roles.value_name}" if self.plan.total else roles.noun,
        )

    def _at_risk_of_lapsing(self, past: Period) -> ValueAtRisk | None:
        """The rate is by value, since those who lapse are mostly the small ones."""
        plan, roles, days = self.plan, self.plan.roles, counted(past.days, "day")
        lapsed, worth, totals = (
            past.spent.isna(),
            self._worth(past.features),
            pd.Series(self.totals),
        )
        expected = totals * _weighted(lapsed, worth, self.assign(past.features))
        # The segments only share out the whole, which must not depend on how they were cut.
        if expected.sum() > 0:
            expected *= totals.sum() * np.average(lapsed, weights=worth) / expected.sum()
        if plan.total is None:
            label = f"the {roles.noun}, times the share of them that stayed away for {days}"
            return _value_at_risk(expected, label, roles.noun)
        what = value_noun(roles)
        return _value_at_risk(
            expected * past.days / (plan.history_days + 1),
            f"the usual {what} in {days}, times the share of {what} that came from those who then "
            "stayed away so long",
            f"units of {roles.value_name} per {days}",
        )


def _weighted(happened: pd.Series, worth: pd.Series, segments: pd.Series) -> pd.Series:
    """By segment, the share of the worth that it happened to."""
    return (worth * happened).groupby(segments).sum() / worth.groupby(segments).sum()


def _value_at_risk(amounts: pd.Series, label: str, unit: str) -> ValueAtRisk | None:
    amounts = amounts[amounts.index >= 0].dropna().clip(0).round(2)
    if not amounts.any():
        return None
    by_segment = amounts.sort_values(ascending=False, kind="stable").to_dict()
    return ValueAtRisk(label=label, by_segment=by_segment, unit=unit)


def _foretold(labelled: LabelledSplit, groups: np.ndarray) -> np.ndarray:
    """For each held-out entity, its group's mean among those that were learnt from."""
    learnt = pd.Series(labelled.scaled[labelled.learnt])
    means = learnt.groupby(groups[labelled.learnt]).mean()
    return means.reindex(groups[labelled.held_out]).fillna(learnt.mean()).to_numpy()


def _score(labelled: LabelledSplit, told: np.ndarray) -> float:
    score = roc_auc_score if labelled.yes_no else r2_score
    return round(float(score(labelled.scaled[labelled.held_out], told)), 4)
