"""A measurement in words, and as a page."""

from pathlib import Path

from segmentry.skills.display.markdown import bullets, escape, paragraphs, table
from segmentry.skills.display.pages import data_uri, templates
from segmentry.skills.segmentation.campaigns.measurement import Measured, Measurement
from segmentry.skills.segmentation.outcomes.effects import Effect, Gain
from segmentry.skills.segmentation.report.charts import effects_chart
from segmentry.skills.segmentation.report.outcomes import between, difference
from segmentry.skills.words import figure, percent, sentence_case

NOTICEABLE = 0.05


def _interval(own: Measured, effect: Effect) -> str:
    return between(effect.low, effect.high, own.is_share)


def _gain(gain: Gain) -> str:
    return f"{figure(gain.gain)} ({figure(gain.low)} to {figure(gain.high)})"


def finding(own: Measured) -> str:
    effect, what = own.overall, own.outcome
    size = f"{difference(effect.effect, own.is_share)} (95% interval: {_interval(own, effect)})"
    if effect.too_few:
        return (
            f"It is too small to tell: there are too few cases of {what}. So far the effect is "
            f"{size}."
        )
    if not effect.is_clear:
        return f"No effect on {what} is shown: {size}. One within that interval is not ruled out."
    each = "" if own.is_share else " for each one contacted"
    return f"The campaign {'raised' if effect.effect > 0 else 'lowered'} {what}{each}: {size}."


def sentences(found: Measurement) -> list[str]:
    said = [finding(own) for own in (found, *found.also)]
    if found.profit:
        open_ = " It may have been a gain or a loss." * (found.profit.low < 0 < found.profit.high)
        said.append(f"The profit is {_gain(found.profit)}.{open_}")
    if len(found.by_segment) > 1:
        said.append(
            "The effect differs between the segments, beyond chance."
            if found.differs
            else "The segments' effects are not shown to differ, so go by the overall one."
        )
    when = f", in {found.period}" * bool(found.period)
    said.append(
        f"This compares {found.overall.n_treated:,} {found.entities} who were to be "
        "contacted, whether "
        f"reached or not, with {found.overall.n_control:,} controls{when}."
    )
    if found.narrowed >= NOTICEABLE:
        said.append(
            f"What was known beforehand made the interval {percent(found.narrowed)} shorter."
        )
    return said


def rows_of(found: Measurement, own: Measured) -> tuple[list[str], list[list[str]]]:
    """A heading, and a row for each segment and for all."""
    shown, priced = percent if own.is_share else figure, own is found and found.profit is not None
    heading = ["Segment", "Contacted", "Controls", "Effect", "95% interval", *["Profit"] * priced]
    rows = []
    named = [
        (f"{n}: {name}", own.by_segment.get(n), found.profit_by_segment.get(n))
        for n, name in found.personas.items()
    ]
    for name, effect, gain in [*named, ("All", own.overall, found.profit)]:
        if effect is None:
            rows.append([name, "", "", "too few to tell", *[""] * (len(heading) - 4)])
            continue
        means = (effect.treated, effect.n_treated), (effect.control, effect.n_control)
        interval = _interval(own, effect) + ", on too few cases" * effect.too_few
        row = [name, *(f"{shown(mean)} of {n:,}" for mean, n in means)]
        row += [difference(effect.effect, own.is_share), interval]
        rows.append([*row, _gain(gain)] if priced and gain else row)
    return heading, rows


def _chart(found: Measurement, own: Measured) -> str:
    return data_uri(effects_chart(own.by_segment, own.overall, own.is_share))


def measurement_markdown(found: Measurement) -> str:
    first, *others = sentences(found)
    return paragraphs(
        f"**{escape(first)}**",
        bullets([*found.warnings, *others]),
        table(*rows_of(found, found)),
        f"![The effect by segment]({_chart(found, found)})",
    )


def measurement_page(found: Measurement) -> str:
    sections = [
        (sentence_case(own.outcome), _chart(found, own), *rows_of(found, own))
        for own in (found, *found.also)
    ]
    page = templates(Path(__file__).parent).get_template("measure.html.jinja")
    return page.render(found=found, said=sentences(found), sections=sections)
