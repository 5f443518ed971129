"""Whom a campaign is for, and who of them is held out as its control group."""

import hashlib
from datetime import datetime

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.outcomes.effects import POWER
from segmentry.skills.words import percent

CAMPAIGN, AUDIENCE, BASELINE = "campaign.json", "audience.parquet", "baseline.parquet"
CONTACT, CONTROL = "contact", "control"
FORMAT_VERSION = 1


class SegmentAudience(Frozen):
    persona: str
    contact: int
    control: int


class Campaign(Frozen):
    """A campaign's campaign.json."""

    format_version: int = FORMAT_VERSION
    name: str
    run: str
    created: str
    as_of: datetime | None  # where a log ended when the audience was drawn
    entities: str
    chosen: list[str]  # how the audience was narrowed down, step by step
    holdout: float
    n_contact: int
    n_control: int
    by_segment: dict[int, SegmentAudience]
    outcome: str  # that `detectable` is of
    detectable: float | None  # None with no control group
    warnings: list[str]

    @property
    def sentences(self) -> list[str]:
        sizes = f"Contact {self.n_contact:,} {self.entities}, and leave {self.n_control:,} alone."
        if self.detectable is None:
            return [sizes, "With no control group, its effect cannot be measured.", *self.chosen]
        size = f"{100 * self.detectable:.1f} points"
        power = (
            f"This audience can show an effect of {size} or more on {self.outcome}, "
            f"{percent(POWER)} of the time. A smaller one may well go unseen."
        )
        return [sizes, power, *self.chosen]


def lots(ids: pd.Index, name: str) -> pd.Series:
    """For each id a number from 0 to 1, the same in every release and on every machine."""
    digests = (hashlib.sha256(f"{name}\n{entity}".encode()).digest() for entity in ids)
    return pd.Series([int.from_bytes(digest[:8]) / 2**64 for digest in digests], ids, dtype=float)


def controls(segments: pd.Series, name: str, share: float, earlier: pd.Series) -> pd.Series:
    """Each is held out with the same chance. Those who had a group `earlier` keep it."""
    drawn = lots(segments.index, name) < share
    return earlier.reindex(segments.index).fillna(drawn).astype(bool)


def counted_controls(segments: pd.Series, name: str, count: int, earlier: pd.Series) -> pd.Series:
    """Exactly `count`, if those who had a group `earlier` allow it: each segment's lowest lots, in
    proportion to its size."""
    kept = earlier.reindex(segments.index)
    free = segments[kept.isna()]
    by_segment = lots(free.index, name).groupby(free)
    # A segment's offset gives its members the same chance as all others, however few they are.
    offsets = lots(pd.Index(free.unique()), f"{name}\noffset")
    places = (by_segment.rank() - 1 + free.map(offsets)) / by_segment.transform("size")
    wanted = int(np.clip(count - kept.eq(True).sum(), 0, len(free)))
    drawn = pd.Series(free.index.isin(places.nsmallest(wanted).index), free.index)
    return kept.fillna(drawn).astype(bool)
