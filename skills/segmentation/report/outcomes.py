"""What the segments did, in words and as a table."""

from dataclasses import dataclass

from segmentry.skills.errors import listing
from segmentry.skills.segmentation.outcomes.evaluation import (
    Estimate,
    SegmentMeasure,
    SegmentOutcomes,
)
from segmentry.skills.words import counted, figure, percent, sentence_case

NO_CAUSE = (
    "A difference between segments is not a cause: changing a trait need not change the outcome. "
    "Test an action on a random part of a segment."
)
SHOWN_AT_RISK = 3
IN_BRIEF = 3  # measures


@dataclass(frozen=True)
class MeasureGroup:
    """Some measures, and whom and when they are of."""

    heading: str
    measures: list[SegmentMeasure]


def shown(measure: SegmentMeasure, value: float) -> str:
    return percent(value) if measure.is_share else figure(value)


def interval(measure: SegmentMeasure, estimate: Estimate) -> str:
    return f"{shown(measure, estimate.low)} to {shown(measure, estimate.high)}"


def measure_groups(outcomes: SegmentOutcomes, noun: str = "entities") -> list[MeasureGroup]:
    """The one that was asked for first."""
    blocks = []
    if outcome := outcomes.outcome:
        blocks.append(MeasureGroup(f"Among {outcome.overall.n:,} held-out {noun}", [outcome]))
    if outcomes.described:
        blocks.append(MeasureGroup("Columns that only describe", outcomes.described))
    for test in reversed(outcomes.backtests):
        heading = (
            f"In the {counted(test.days, 'day')} after {test.cut_off}, of "
            f"{test.came_back.overall.n:,} {noun} by their segment on that day"
        )
        if test.undated:
            heading += f", but with {listing(test.undated)} as of today, which may flatter it"
        blocks.append(MeasureGroup(heading, [test.came_back, *filter(None, [test.spent])]))
    return blocks


def outcome_phrases(outcomes: SegmentOutcomes, segment: int) -> list[str]:
    """Such as 'churn 42% (39% to 45%)', for the first block."""
    measures = [m for block in measure_groups(outcomes)[:1] for m in block.measures[:IN_BRIEF]]
    return [
        f"{measure.label} {shown(measure, own.rate)} ({interval(measure, own)})"
        for measure in measures
        if (own := measure.by_segment.get(segment))
    ]


def score_sentence(outcomes: SegmentOutcomes) -> str:
    """The cost of segmenting."""
    if (outcome := outcomes.outcome) is None:
        return ""
    rfm = "" if outcome.rfm is None else f", and as many RFM segments {outcome.rfm:.2f}"
    return (
        f"Held-out {outcome.metric} for {outcome.label}: {outcome.held_out:.2f}. A model with no "
        f"segments gets {outcome.unsegmented:.2f}{rfm}."
    )


def at_risk_sentence(outcomes: SegmentOutcomes) -> str:
    at_risk = outcomes.at_risk
    if at_risk is None or min(at_risk.by_segment.values(), default=0) < 0:
        return ""
    total = sum(at_risk.by_segment.values())
    most = [
        f"segment {n} has {figure(value)} ({percent(value / total)})"
        for n, value in list(at_risk.by_segment.items())[:SHOWN_AT_RISK]
        if value
    ]
    unit = f", in {at_risk.unit}" if at_risk.unit else ""
    return f"Most at stake{unit}: {'; '.join(most)}. That is {at_risk.label}." if most else ""


def outcome_sentences(outcomes: SegmentOutcomes, noun: str) -> list[str]:
    """To go with `outcome_phrases`."""
    if not (blocks := measure_groups(outcomes, noun)):
        return []
    basis = f"{sentence_case(blocks[0].heading)}; in brackets, 95% intervals."
    return [*filter(None, [basis, score_sentence(outcomes), at_risk_sentence(outcomes), NO_CAUSE])]
