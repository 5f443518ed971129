"""How strong a word most of a segment's members bear out, on one feature."""

from dataclasses import dataclass, replace
from typing import Literal

from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.personas.profiles import MOST, Bounds, Contrast, far_apart

Side = Literal["high", "low", "middle"]
# Most members lie beyond: nobody in particular; the other segments' typical member; the typical
# entity; four in five of all the entities.
NONE, COMPARED, PLAIN, EXTREME = range(4)
LEANING = 0.1  # Cliff's delta. A trait needs more, but this much makes a segment higher on average


@dataclass(frozen=True)
class Standing:
    feature: Feature
    contrast: Contrast
    bounds: Bounds
    side: Side
    grade: int
    only_beside: bool = False  # it is so only beside the nearest sibling

    def pick(self, high: str, low: str, middle: str = "") -> str:
        """The side's word for the grade, from such as 'higher|high|very high'."""
        choices = {"high": high, "low": low, "middle": middle}[self.side].split("|")
        return choices[min(self.grade, len(choices)) - 1] if self.grade else ""

    @property
    def holds(self) -> bool:
        """Whether most members are on its side."""
        if self.feature.kind == "flag":
            return self.bounds.least == 1 if self.side == "high" else self.bounds.most == 0
        absent = self.side == "low" and self.bounds.least == self.bounds.most == 0
        return absent or self.grade > NONE

    @property
    def beyond_the_average(self) -> bool:
        """For a share, whose median may be 0: whether most members are beyond everyone's mean."""
        bounds, mean = self.bounds, self.contrast.overall
        beyond = bounds.least > mean if self.side == "high" else bounds.most < mean
        return beyond and self.grade > NONE and not self.only_beside

    def parts_from(self, other: Contrast | None) -> bool:
        """Whether the other segment's typical member is unlike most of this one's."""
        if other is None or not far_apart(self.feature, self.contrast.median, other.median):
            return False
        below, above = other.median < self.bounds.least, other.median > self.bounds.most
        return {"high": below, "low": above, "middle": below or above}[self.side]


def standing_of(
    feature: Feature, contrast: Contrast, size: float, sibling: Contrast | None = None
) -> Standing | None:
    """`size` is the segment's share of the entities, and `sibling` the nearest other segment."""
    bounds = contrast.bounds
    if bounds is None:
        return None
    side: Side = contrast.direction or ("high" if contrast.effect > 0 else "low")
    beyond = bounds.under if side == "high" else bounds.over
    of_others = (beyond - (1 - MOST) * size) / max(1 - size, 1e-9)
    compared = Standing(feature, contrast, bounds, side, COMPARED)
    if contrast.direction and beyond >= 0.5:
        return Standing(feature, contrast, bounds, side, EXTREME if beyond >= MOST else PLAIN)
    central = bounds.central >= MOST and contrast.exclusivity >= 0.25
    if central and abs(contrast.percentile - 0.5) <= 0.15:
        return Standing(feature, contrast, bounds, "middle", PLAIN)
    leans = (contrast.percentile - 0.5) * contrast.effect > 0
    if contrast.direction and of_others >= 0.5:
        return compared
    if leans and compared.parts_from(sibling):
        return replace(compared, only_beside=True)
    return Standing(feature, contrast, bounds, side, NONE) if contrast.direction else None
