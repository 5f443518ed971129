"""Say, in one plain sentence, what kind of segments these are."""

from collections.abc import Mapping

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import Structure
from segmentry.skills.segmentation.evidence.stability import DOUBTFUL, STABLE
from segmentry.skills.words import percent

SURE = 0.95


class Part(Frozen):
    """A node of the lineage. The parts that are divided no further are the segments."""

    parent: int
    depth: int
    natural: bool  # valleys part it from all its siblings
    split_by: str  # the views in which it differs from them
    reason: str
    stability: float  # how well other samples repeat it
    by_rule: bool = False  # a person's rule defines it
    redrawn: bool = False  # a rule has changed its members, so no valley is its border any more


class SegmentEvidence(Frozen):
    """What speaks for one segment."""

    share: float
    natural: bool  # valleys part it from every other segment, and other samples find it again
    stability: float
    trusted: bool


class Verdict(Frozen):
    structure: Structure
    sentence: str
    stability: float  # the segments' mean
    segments: dict[int, SegmentEvidence]

    @property
    def instability(self) -> str | None:
        """Why the segments as a whole cannot be relied on, if they cannot."""
        shaky = sum(each.share for each in self.segments.values() if each.stability < DOUBTFUL)
        if shaky <= 0.5 and self.stability >= DOUBTFUL:
            return None
        return (
            f"The segments are unstable: their stability is {self.stability:.2f}, and those that "
            f"another sample does not find again hold {percent(shaky)} of everyone."
        )


def judge(
    parts: Mapping[int, Part],
    segment_of: Mapping[int, int],
    shares: Mapping[int, float],
    natural_groups: int,
    noun: str,
    sureness: float | None = None,
    outcome: str = "",
) -> Verdict:
    """`shares` are those of the final parts. `natural_groups` were found, used or not.

    `sureness` is a mixture's mean confidence. `outcome` is what they were cut to differ in.
    """
    segments, parted = {}, 0.0
    for segment in sorted(set(segment_of.values())):
        own = [part for part in segment_of if segment_of[part] == segment]
        share = sum(shares[part] for part in own)
        stability = round(sum(shares[part] * parts[part].stability for part in own) / share, 3)
        in_valleys, trusted = all(is_natural(part, parts) for part in own), stability >= DOUBTFUL
        parted += share * in_valleys
        segments[segment] = SegmentEvidence(
            share=round(share, 4),
            natural=in_valleys and trusted,
            stability=stability,
            trusted=trusted,
        )
    count = len(segments)
    # No sample found a rule's segment, so it must not flatter the others.
    found = {n for part, n in segment_of.items() if not parts[part].by_rule} or set(segments)
    mean = round(sum(segments[n].stability for n in sorted(found)) / len(found), 3)
    naturals = [evidence for evidence in segments.values() if evidence.natural]
    is_there = mean >= STABLE and sum(evidence.share for evidence in naturals) > 0.5
    structure: Structure
    apart = (
        f", but they overlap: about {percent(sureness)} of the {noun} are in the right one."
        if sureness is not None and sureness < SURE
        else f": few {noun} lie between them."
    )
    steady = all(evidence.stability >= STABLE for evidence in segments.values())
    if outcome:
        structure = "reproducible" if steady else "constructive"
        sentence = f"These {count} segments are no natural groups: they were cut to differ in "
        sentence += f"{outcome}. "
        sentence += (
            "They come out the same each time."
            if steady
            else "Another sample could give other borders."
        )
    elif is_there and len(naturals) == count:
        structure = "natural"
        sentence = f"These {count} segments are really there{apart}"
    elif is_there:
        structure = "natural"
        sentence = (
            f"{len(naturals)} of these {count} segments are really there{apart} The others are "
            "cuts through a group that has no gaps, or are not found again in another sample."
        )
    elif parted > 0.5:
        structure = "constructive"
        sentence = (
            f"These {count} segments are not shown to be natural. Gaps lie between most of them, "
            f"but another sample of the {noun} would give other segments."
        )
    elif sureness is not None:
        structure = "reproducible" if steady else "constructive"
        sentence = (
            f"These {count} segments are the likeliest groups of {noun}, but they are not shown to "
            "be natural: they may be stretches of one smooth scale, or repeat a column. "
            + (
                "They come out the same each time."
                if steady
                else "Another sample could give others."
            )
        )
    else:
        if natural_groups > 1:
            ground = (
                f"Gaps part the {noun} into {natural_groups} groups, but these {count} segments are"
            )
        else:
            ground = f"No natural groups were found among the {noun}: these {count} segments are"
        if steady:
            structure = "reproducible"
            sentence = f"{ground} cuts through a continuum, which come out the same each time."
        else:
            structure = "constructive"
            sentence = (
                f"{ground} one convenient cut of many, and another sample could give another."
            )
    if ruled := len({n for part, n in segment_of.items() if parts[part].by_rule}):
        sentence += (
            f" A reviewer's {'rules define' if ruled > 1 else 'rule defines'} {ruled} of them."
        )
    return Verdict(structure=structure, sentence=sentence, stability=mean, segments=segments)


def is_natural(part: int, parts: Mapping[int, Part]) -> bool:
    own = parts.get(part)
    return own is None or (own.natural and not own.redrawn and is_natural(own.parent, parts))
