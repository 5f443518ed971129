"""The deck: the answer, a slide for each persona, what backs them, and how far to trust them."""

from io import BytesIO

from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.outcomes.crosstab import Cell, CrossTab
from segmentry.skills.segmentation.personas.measures import SegmentMeasure
from segmentry.skills.segmentation.presenting import story
from segmentry.skills.segmentation.presenting.canvas import (
    FAINT,
    INK,
    MARGIN,
    WHITE,
    Deck,
    Paragraph,
)
from segmentry.skills.segmentation.report import outcomes
from segmentry.skills.segmentation.report.charts import colour
from segmentry.skills.segmentation.report.composition import composition
from segmentry.skills.segmentation.report.summary import HEADLINES, standing_of, timeline_sentences
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.runs.timeline import timeline_notes
from segmentry.skills.words import counted, joined, percent, sentence_case

WHOLE = MARGIN, 1.55, 12.1, 5.15
NARROW, WIDE = (MARGIN, 1.55, 4.9, 5.15), (5.7, 1.45, 7.1, 5.25)
SHADES = {1: "#cfdff1", 0: "#f6f7f9", -1: "#f8e1cb"}
TABLE_ROWS, TABLE_SLIDES = 13, 2


def deck_of(run: StoredRun) -> bytes:
    deck, result, file = Deck(), run.summary, BytesIO()
    title = f"{result.n_segments} segments of {result.n_entities:,} {result.entities}"
    lines = [
        result.settings.get("purpose"),
        result.input.as_of and f"Data up to {result.input.as_of.date()}",
        result.status != "approved" and standing_of(result),
    ]
    shares = [(colour(n), persona.pct_total) for n, persona in run.personas.items()]
    deck.cover(title, [line for line in lines if line] or [result.started[:10]], shares)
    blocks = outcomes.measure_groups(result.outcomes, result.entities)[:2]
    if blocks and (result.outcome or result.uplift):  # it is what was asked
        first = blocks.pop(0)
        for measure in first.measures:
            _measure(deck, run, measure, first.heading)
    _sizes(deck, run)
    for segment in run.personas:
        _persona(deck, run, segment)
    for block in blocks:
        _measure(deck, run, block.measures[0], block.heading)
    segments = run.segments_of(run.held.index)[run.held.index].to_numpy()
    for heading, tables in composition(run.plan, run.held, segments).items():
        _tables(deck, run, heading, [table for table in tables if table.differs])
    if result.timeline:
        _timeline(deck, run)
    _trust(deck, run)
    deck.file.core_properties.title = title
    deck.file.core_properties.author = deck.file.core_properties.last_modified_by = "Segmentry"
    deck.file.core_properties.comments = ""
    deck.file.save(file)
    return file.getvalue()


def _names(run: StoredRun) -> list[str]:
    return [persona.name for persona in run.personas.values()]


def _sizes(deck: Deck, run: StoredRun) -> None:
    result, personas, shares = run.summary, run.personas, story.value_shares(run)
    deck.new_slide(story.sizes(run))
    said: list[Paragraph] = [(HEADLINES[result.structure], 20, "bold"), (result.verdict, 16, "")]
    if result.at_risk and (total := sum(result.at_risk.by_segment.values())) > 0:
        n, most = next(iter(result.at_risk.by_segment.items()))
        lost = f"Of all that is likely to be lost, {percent(most / total)} is in"
        said.append((f"{lost} “{personas[n].name}”.", 16, ""))
    deck.text((MARGIN, 1.55, 3.9, 5.15), said)
    sizes, whose = (
        [persona.pct_total for persona in personas.values()],
        f"Share of {result.entities}",
    )
    box = 4.7, 1.45, 8.1, 5.5
    if shares:
        worth = f"Share of {value_noun(run.plan.roles)}"
        series = {whose: (sizes, FAINT), worth: ([shares[n] for n in personas], colour(0))}
        deck.bars(box, _names(run), series, "0%")
    else:
        deck.text((4.7, 1.55, 8, 0.4), [(whose, 14, "soft")])
        colours = [*map(colour, personas)]
        deck.bars((4.7, 1.9, 8.1, 5.1), _names(run), {whose: (sizes, colours)}, "0%")


def _persona(deck: Deck, run: StoredRun, segment: int) -> None:
    result, persona = run.summary, run.personas[segment]
    evidence, rule = result.segments[segment], persona.rule
    exact = rule.written or rule.recall == rule.precision == 1
    footer = f"Rule{'' if exact else ' of thumb'}: {rule.text}. Stability {evidence.stability:.2f}."
    deck.new_slide(persona.name, colour(segment), footer)
    size = f"{persona.n_entities:,} {result.entities}, {percent(persona.pct_total)} of all"
    if (share := story.value_shares(run).get(segment)) is not None:
        size += f", with {percent(share)} of all {value_noun(run.plan.roles)}"
    said: list[Paragraph] = [(persona.tagline, 20, "bold"), (f"{size}.", 16, "")]
    if not result.outcome or result.outcome.related:
        phrases, when = outcomes.outcome_phrases(result.outcomes, segment), ""
        if result.backtests and not (result.outcome or result.uplift or result.described):
            test = result.backtests[-1]
            when = f"in the {counted(test.days, 'day')} after {test.cut_off}: "
        said += [(sentence_case(f"{when}{'; '.join(phrases)}."), 16, "")] * bool(phrases)
    said += [(trait, 14, "bullet") for trait in persona.traits[:4]]
    if persona.suggestion:
        said.append((f"A model's suggestion, untested: {persona.suggestion}", 14, "soft"))
    if not evidence.trusted:
        said.append(("Not to be trusted: it dissolves when the data is resampled.", 14, "bold"))
    markers = story.markers(run, segment)
    deck.text(NARROW if markers else WHOLE, said)
    if markers:
        own, others = [m.own for m in markers], [m.others for m in markers]
        series = {"Share of this segment": (own, colour(segment)), "Of the others": (others, FAINT)}
        deck.bars(WIDE, [marker.label for marker in markers], series, "0%")


def _measure(deck: Deck, run: StoredRun, measure: SegmentMeasure, heading: str) -> None:
    uplift = run.summary.uplift if measure.is_difference else None
    footer = " ".join(outcomes.uplift_sentences(uplift)[:2]) if uplift else outcomes.NO_CAUSE
    deck.new_slide(story.range_of(run, measure), footer=footer)
    ranked = sorted(measure.by_segment.items(), key=lambda each: -each[1].rate)
    bars = [(run.personas[n].name, own, colour(n)) for n, own in ranked]
    bars.append(("All", measure.overall, FAINT))
    deck.text((MARGIN, 1.4, 12.1, 0.5), [(f"{heading}. In brackets, 95% intervals.", 14, "soft")])
    deck.bars(
        (MARGIN, 1.9, 12.1, 4.85),
        [f"{name} ({outcomes.interval(measure, own)})" for name, own, _ in bars],
        {measure.label: ([own.rate for _, own, _ in bars], [own for *_, own in bars])},
        "0" + ".0" * measure.is_difference + "%"
        if measure.is_share
        else "#,##0"
        if abs(measure.overall.rate) >= 100
        else "0.00",
    )


def _tables(deck: Deck, run: StoredRun, heading: str, tables: list[CrossTab]) -> None:
    """As many to a slide as fit."""
    pages: list[list[list[tuple[str, str]]]] = []
    for table in tables:
        rows = [[(table.label, "#dfe3e8"), *[("", "#dfe3e8")] * (len(run.personas) + 1)]]
        for line in table.lines:
            cells: list[Cell | None] = [line.by_segment.get(n) for n in run.personas]
            figures = [(line.shown(c.rate), SHADES[c.mark]) if c else ("–", WHITE) for c in cells]
            rows.append([(line.label, WHITE), *figures, (line.shown(line.overall.rate), WHITE)])
        if not pages or len(pages[-1]) + len(rows) > TABLE_ROWS:
            pages.append([])
        pages[-1] += rows
    top = [("", INK), *((p.name, colour(n)) for n, p in run.personas.items()), ("All", INK)]
    for rows in pages[:TABLE_SLIDES]:
        deck.new_slide(
            heading, footer="Blue is above the other segments and orange below, beyond chance."
        )
        deck.table((MARGIN, 1.45, 12.1, 0.7 + 0.32 * len(rows)), [top, *rows])


def _timeline(deck: Deck, run: StoredRun) -> None:
    months = run.summary.timeline
    notes = " ".join(timeline_notes(months, run.plan, run.assigner))
    title, *more = timeline_sentences(run.summary)
    deck.new_slide(title.removesuffix("."), footer=notes)
    deck.text((MARGIN, 1.35, 12.1, 0.45), [(sentence, 14, "soft") for sentence in more])
    series = {
        persona.name: ([month.sizes.get(n, 0) for month in months], colour(n))
        for n, persona in run.personas.items()
    }
    dates = [f"{month.as_of:%d %b %Y}" for month in months]
    deck.bars((MARGIN, 1.85, 12.1, 4.9), dates, series, "#,##0", stacked=True)


def _trust(deck: Deck, run: StoredRun) -> None:
    result = run.summary
    deck.new_slide("How far to trust this")
    stability = (
        f"Stability is {result.stability:.2f}. It tells how well other samples find the same "
        "segments, and 0.75 is stable."
    )
    rows = f"Of {result.input.rows_read:,} rows, {result.input.rows_used:,} were used."
    said = [result.verdict, stability, " ".join(result.how_read), rows, standing_of(result)]
    if shaky := [f"“{p.name}”" for n, p in run.personas.items() if not result.segments[n].trusted]:
        said.insert(2, f"Another sample might not show {joined(shaky)}.")
    said += [f"Still open: {question.finding}" for question in result.questions if question.open]
    if result.warnings:
        said.append(
            f"The run gave {counted(len(result.warnings), 'warning')}: see this slide's notes."
        )
        deck.notes(result.warnings)
    deck.text(WHOLE, [(text, 18, "bullet") for text in said if text])
