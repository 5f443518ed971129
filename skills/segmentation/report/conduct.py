"""What the segments did, in words and as a table."""

from dataclasses import dataclass

from segmentry.skills.errors import listing
from segmentry.skills.segmentation.outcomes.conduct import Conduct, Estimate, Measure
from segmentry.skills.words import counted, figure, percent, sentence_case

NO_CAUSE = (
    "A difference between segments is not a cause: changing a trait need not change the outcome. "
    "Test an action on a random part of a segment."
)
SHOWN_STAKES = 3
IN_BRIEF = 3  # measures


@dataclass(frozen=True)
class Block:
    """Some measures, and whom and when they are of."""

    heading: str
    measures: list[Measure]


def shown(measure: Measure, value: float) -> str:
    return percent(value) if measure.is_share else figure(value)


def interval(measure: Measure, estimate: Estimate) -> str:
    return f"{shown(measure, estimate.low)} to {shown(measure, estimate.high)}"


def blocks_of(conduct: Conduct, noun: str = "entities") -> list[Block]:
    """The one that was asked for first."""
    blocks = []
    if outcome := conduct.outcome:
        blocks.append(Block(f"Among {outcome.overall.n:,} held-out {noun}", [outcome]))
    if conduct.described:
        blocks.append(Block("Columns that only describe", conduct.described))
    for test in reversed(conduct.backtests):
        heading = (
            f"In the {counted(test.days, 'day')} after {test.cut_off}, of "
            f"{test.came_back.overall.n:,} {noun} by their segment on that day"
        )
        if test.undated:
            heading += f", but with {listing(test.undated)} as of today, which may flatter it"
        blocks.append(Block(heading, [test.came_back, *filter(None, [test.spent])]))
    return blocks


def conduct_phrases(conduct: Conduct, segment: int) -> list[str]:
    """Such as 'churn 42% (39% to 45%)', for the first block."""
    measures = [m for block in blocks_of(conduct)[:1] for m in block.measures[:IN_BRIEF]]
    return [
        f"{measure.label} {shown(measure, own.rate)} ({interval(measure, own)})"
        for measure in measures
        if (own := measure.by_segment.get(segment))
    ]


def score_sentence(conduct: Conduct) -> str:
    """The cost of segmenting."""
    if (outcome := conduct.outcome) is None:
        return ""
    rfm = "" if outcome.rfm is None else f", and as many RFM segments {outcome.rfm:.2f}"
    return (
        f"Held-out {outcome.metric} for {outcome.label}: {outcome.held_out:.2f}. A model with no "
        f"segments gets {outcome.unsegmented:.2f}{rfm}."
    )


def stakes_sentence(conduct: Conduct) -> str:
    stakes = conduct.at_risk
    if stakes is None or min(stakes.by_segment.values(), default=0) < 0:
        return ""
    total = sum(stakes.by_segment.values())
    most = [
        f"segment {n} has {figure(value)} ({percent(value / total)})"
        for n, value in list(stakes.by_segment.items())[:SHOWN_STAKES]
        if value
    ]
    unit = f", in {stakes.unit}" if stakes.unit else ""
    return f"Most at stake{unit}: {'; '.join(most)}. That is {stakes.label}." if most else ""


def conduct_sentences(conduct: Conduct, noun: str) -> list[str]:
    """To go with `conduct_phrases`."""
    if not (blocks := blocks_of(conduct, noun)):
        return []
    basis = f"{sentence_case(blocks[0].heading)}; in brackets, 95% intervals."
    return [*filter(None, [basis, score_sentence(conduct), stakes_sentence(conduct), NO_CAUSE])]
