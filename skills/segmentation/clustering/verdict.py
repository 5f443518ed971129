"""Say, in one plain sentence, what kind of segments these are."""

from collections.abc import Mapping

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import Structure
from segmentry.skills.segmentation.clustering.lineage import Part
from segmentry.skills.segmentation.clustering.stability import DOUBTFUL, STABLE


class Evidence(Frozen):
    """What speaks for one segment."""

    share: float
    natural: bool  # valleys part it from every other segment
    stability: float
    trusted: bool


class Verdict(Frozen):
    structure: Structure
    sentence: str
    stability: float  # the segments' mean
    segments: dict[int, Evidence]


def judge(
    parts: Mapping[int, Part],
    segment_of: Mapping[int, int],
    shares: Mapping[int, float],
    natural_groups: int,
    noun: str,
) -> Verdict:
    """`shares` are those of the final parts. `natural_groups` were found, used or not."""
    segments = {}
    for segment in sorted(set(segment_of.values())):
        own = [part for part in segment_of if segment_of[part] == segment]
        share = sum(shares[part] for part in own)
        stability = round(sum(shares[part] * parts[part].stability for part in own) / share, 3)
        natural = all(_is_natural(part, parts) for part in own)
        trusted = natural or stability >= DOUBTFUL
        segments[segment] = Evidence(
            share=round(share, 4), natural=natural, stability=stability, trusted=trusted
        )
    count, naturals = (
        len(segments),
        [evidence for evidence in segments.values() if evidence.natural],
    )
    structure: Structure
    if len(naturals) == count:
        structure = "natural"
        sentence = f"These {count} segments are really there: few {noun} lie between them."
    elif sum(evidence.share for evidence in naturals) > 0.5:
        structure = "natural"
        sentence = (
            f"{len(naturals)} of these {count} segments are really there, with few {noun} between "
            "them; the others are cuts through a group that has no gaps."
        )
    else:
        if natural_groups > 1:
            ground = (
                f"The {noun} form {natural_groups} natural groups, but these {count} segments are"
            )
        else:
            ground = f"No natural groups were found among the {noun}: these {count} segments are"
        if all(evidence.natural or evidence.stability >= STABLE for evidence in segments.values()):
            structure = "reproducible"
            sentence = f"{ground} cuts through a continuum, which come out the same each time."
        else:
            structure = "constructive"
            sentence = (
                f"{ground} one convenient cut of many, and another sample could give another."
            )
    mean = round(sum(evidence.stability for evidence in segments.values()) / count, 3)
    return Verdict(structure=structure, sentence=sentence, stability=mean, segments=segments)


def _is_natural(part: int, parts: Mapping[int, Part]) -> bool:
    return part not in parts or (parts[part].natural and _is_natural(parts[part].parent, parts))
