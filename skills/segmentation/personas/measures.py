"""A rate or a mean in each segment, with its interval."""

from segmentry.skills.frozen import Frozen


class Estimate(Frozen):
    n: int
    rate: float  # or the mean
    low: float
    high: float


class SegmentMeasure(Frozen):
    label: str
    is_share: bool
    overall: Estimate
    by_segment: dict[int, Estimate]  # a segment with nobody to measure is missing
    is_difference: bool = False
