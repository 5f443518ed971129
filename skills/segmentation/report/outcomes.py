"""What the segments did, in words and as a table."""

from dataclasses import dataclass

from segmentry.skills.errors import listing
from segmentry.skills.segmentation.outcomes.effects import Effect
from segmentry.skills.segmentation.outcomes.evaluation import SegmentOutcomes
from segmentry.skills.segmentation.outcomes.uplift import Uplift
from segmentry.skills.segmentation.personas.measures import Estimate, SegmentMeasure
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
    if measure.is_difference:
        return difference(value, measure.is_share)
    return percent(value) if measure.is_share else figure(value)


def difference(value: float, is_share: bool) -> str:
    """With its sign. That of two shares is in percentage points."""
    digits = 1 if abs(value) >= 0.001 or not value else 2
    return f"{100 * value:+.{digits}f} points" if is_share else "+" * (value > 0) + figure(value)


def _effects(uplift: Uplift) -> list[SegmentMeasure]:
    def estimate(own: Effect) -> Estimate:
        return Estimate(
            n=own.n_treated + own.n_control, rate=own.effect, low=own.low, high=own.high
        )

    return [
        SegmentMeasure(
            label=f"effect of {_arm(uplift, arm)} on {uplift.outcome}",
            is_share=uplift.is_share,
            is_difference=True,
            overall=estimate(overall),
            by_segment={
                n: estimate(own.effects[arm])
                for n, own in uplift.by_segment.items()
                if arm in own.effects
            },
        )
        for arm, overall in uplift.overall.items()
    ]


def _arm(uplift: Uplift, arm: str) -> str:
    return f"“{arm}”" if any(map(str.isalpha, arm)) else f"{uplift.treatment} {arm}"


def best_action(uplift: Uplift, segment: int) -> str:
    if (own := uplift.by_segment.get(segment)) is None:
        return "none of them was measured"
    best = "do nothing" if own.best == uplift.control else _arm(uplift, own.best)
    return f"best: {best}" + ", though not clearly" * (not own.clear)


def uplift_sentences(uplift: Uplift) -> list[str]:
    said = [
        f"The effect on {uplift.outcome} differs between the segments, beyond chance."
        if uplift.differs
        else f"The effect on {uplift.outcome} is not shown to differ between the segments: take it "
        "to be the same for everyone. So they all have one best action."
    ]
    said += [
        f"For everyone, the {own.label} is {shown(own, own.overall.rate)} "
        f"({interval(own, own.overall)})."
        for own in _effects(uplift)
    ]
    if not uplift.randomised:
        said.insert(0, "The treatment does not look random, so these may not be its effects.")
    is_plain = abs(uplift.value) == 1 and not uplift.cost
    aim = f"{'more' if uplift.value > 0 else 'less'} {uplift.outcome}, at no cost"
    if not is_plain:
        aim = f"{figure(uplift.value)} for {uplift.outcome}, less {figure(uplift.cost)} a treatment"
    said.append(f"The best action is judged by {aim}; --value and --cost set that.")
    for arm, own in uplift.policy.items():
        in_points = uplift.is_share and is_plain
        gain, ends = difference(own.gain, in_points), between(own.low, own.high, in_points)
        rival = (
            "treating nobody" if arm == uplift.control else f"giving everyone {_arm(uplift, arm)}"
        )
        if own.low < own.high:  # or they are the same policy
            said.append(f"Against {rival}, the best actions gain {gain} a head ({ends}).")
    return said


def between(low: float, high: float, is_share: bool) -> str:
    """A difference's interval, to follow its figure, which has the unit."""
    return " to ".join(difference(end, is_share).split()[0] for end in (low, high))


def interval(measure: SegmentMeasure, estimate: Estimate) -> str:
    if measure.is_difference:
        return between(estimate.low, estimate.high, measure.is_share)
    return f"{shown(measure, estimate.low)} to {shown(measure, estimate.high)}"


def measure_groups(outcomes: SegmentOutcomes, noun: str = "entities") -> list[MeasureGroup]:
    """The one that was asked for first."""
    blocks = []
    if outcome := outcomes.outcome:
        blocks.append(MeasureGroup(f"Among {outcome.overall.n:,} held-out {noun}", [outcome]))
    if uplift := outcomes.uplift:
        heading = (
            f"Among {uplift.n:,} {'held-out ' * uplift.held_out}{noun}, against “{uplift.control}”"
        )
        blocks += [MeasureGroup(heading, _effects(uplift))] * bool(uplift.overall)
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


def measures_by_name(outcomes: SegmentOutcomes) -> dict[str, SegmentMeasure]:
    """The outcome, each effect, and the latest backtest."""
    named = [
        *filter(None, [outcomes.outcome]),
        *(_effects(outcomes.uplift) if outcomes.uplift else ()),
    ]
    later = {
        f"{measure.label} in the next {counted(test.days, 'day')}": measure
        for test in outcomes.backtests[-1:]
        for measure in filter(None, [test.came_back, test.spent])
    }
    return {f"outcome: {measure.label}": measure for measure in named} | later


def outcome_phrases(outcomes: SegmentOutcomes, segment: int) -> list[str]:
    """Such as 'churn 42% (39% to 45%)', for the first block."""
    measures = [m for block in measure_groups(outcomes)[:1] for m in block.measures[:IN_BRIEF]]
    return [
        f"{measure.label} {shown(measure, own.rate)} ({interval(measure, own)})"
        for measure in measures
        if (own := measure.by_segment.get(segment))
    ] + ([best_action(outcomes.uplift, segment)] if outcomes.uplift else [])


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
    if outcomes.uplift:
        return [basis, *uplift_sentences(outcomes.uplift)]
    return [*filter(None, [basis, score_sentence(outcomes), at_risk_sentence(outcomes), NO_CAUSE])]
