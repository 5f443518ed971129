"""From everyone who was scored to a campaign's audience."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.segmentation.campaigns.audience import (
    CONTACT,
    CONTROL,
    controls,
    counted_controls,
)
from segmentry.skills.segmentation.campaigns.options import Targeting
from segmentry.skills.segmentation.conditions import Predicate, predicate_of
from segmentry.skills.segmentation.outcomes.propensity import SCORE
from segmentry.skills.segmentation.runs.members import ACTION
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.words import counted


@dataclass
class Chooser:
    """It refuses what cannot be done before any data is read."""

    run: StoredRun
    wanted: Targeting
    steps: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        run, wanted = self.run, self.wanted
        if unknown := [n for n in wanted.segment if n not in run.personas]:
            known = ", ".join(f"{n} ({persona.name})" for n, persona in run.personas.items())
            raise InputError(f"The run has no segment {listing(unknown)}. It has {known}.")
        if wanted.top and run.propensity is None:
            raise InputError(
                "--top ranks by each one's score, and this run has none. Fit one with an --outcome "
                "or a --forecast that the data foretells; or choose by --segment or --where."
            )
        if wanted.by == "value" and not (
            run.plan.total and run.propensity and run.propensity.link == "logit"
        ):
            raise InputError(
                "--by value multiplies a chance by what each one is worth. It needs a run with a "
                "yes-or-no outcome and a --value-column."
            )
        self.filter: Predicate | None = None
        if wanted.where:
            self.filter = predicate_of(wanted.where, run.plan, "--where")

    @property
    def features(self) -> list[str]:
        """Those that it reads."""
        worth = [self.run.plan.total.name] if self.wanted.by and self.run.plan.total else []
        return [
            *(self.filter.features if self.filter else ()),
            *worth * (self.wanted.by == "value"),
        ]

    def audience(
        self,
        members: pd.DataFrame,
        features: pd.DataFrame,
        never: Collection[str],
        earlier: pd.Series,
    ) -> pd.DataFrame:
        """The `members` who are chosen, each with its `group`. `earlier` says who was a control."""
        wanted, uplift = self.wanted, self.run.summary.uplift
        self.steps.append(f"{counted(len(members), self.run.summary.entities)} were scored.")
        if wanted.segment:
            said = f"in segment {' or '.join(map(str, wanted.segment))}"
            members = self._kept(members, members.segment.isin(wanted.segment), said)
        elif uplift:
            treated = members[ACTION].notna() & (members[ACTION] != uplift.control)
            members = self._kept(members, treated, "in a segment that is best treated")
        if self.filter:
            met = self.filter.met(features.loc[members.index])
            members = self._kept(members, met, f"among those with {self.filter.said}")
        if wanted.never:
            free = ~members.index.str.strip().str.casefold().isin(never)
            members = self._kept(members, free, "not on a list of those never to contact")
        if wanted.top:
            members = self._top(members, features, wanted.top)
            count = len(members) - min(wanted.top, round(len(members) * (1 - wanted.holdout)))
            held = counted_controls(members.segment, wanted.name, count, earlier)
        else:
            held = controls(members.segment, wanted.name, wanted.holdout, earlier)
        members.insert(1, "group", np.where(held, CONTROL, CONTACT))
        return members

    def _kept(self, members: pd.DataFrame, kept: pd.Series | np.ndarray, how: str) -> pd.DataFrame:
        if not kept.any():
            raise InputError(
                f"Nobody is {how}, of the {len(members):,} so far. Choose more widely."
            )
        self.steps.append(f"{kept.sum():,} of them are {how}.")
        return members[kept].copy()

    def _top(self, members: pd.DataFrame, features: pd.DataFrame, top: int) -> pd.DataFrame:
        """The highest first. Enough of them for `top` to be left once the controls are drawn."""
        worth, by = members[SCORE], "score"
        if self.wanted.by == "value" and (total := self.run.plan.total):
            worth, by = (
                worth * features[total.name][members.index].fillna(0),
                f"score times {total.label}",
            )
            members = members.assign(at_stake=worth.round(2))
        size = round(top / (1 - self.wanted.holdout))
        chosen = worth.sort_values(ascending=False, kind="stable").index[:size]
        short = f" That is all there are, and too few to contact {top:,}." * (len(chosen) < size)
        self.steps.append(f"The {len(chosen):,} with the highest {by} were taken.{short}")
        return members.loc[chosen]


def spread_of(run: StoredRun, audience: pd.DataFrame) -> tuple[str, float]:
    """The yes-or-no outcome that is likeliest to be measured, and its standard deviation here."""
    result = run.summary
    if result.uplift and result.uplift.is_share:
        rates = {
            n: e.control
            for n, own in result.uplift.by_segment.items()
            for e in own.effects.values()
        }
        label, rate = result.uplift.outcome, audience.segment.map(rates).mean()
    elif result.outcome and result.outcome.is_share:
        label, rate = result.outcome.label, audience.get(SCORE, audience.expected).mean()
    elif result.backtests:
        test = result.backtests[-1]
        rates = {n: own.rate for n, own in test.came_back.by_segment.items()}
        label, rate = f"coming back within {test.days} days", audience.segment.map(rates).mean()
    else:
        label, rate = "any yes-or-no outcome", 0.5
    rate = float(np.clip(np.nan_to_num(rate, nan=0.5), 0.01, 0.99))
    return label, (rate * (1 - rate)) ** 0.5
