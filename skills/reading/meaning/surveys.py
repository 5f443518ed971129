"""Guess what a survey's columns hold: weights, scales, codes for no answer, and tick boxes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from segmentry.skills.errors import listing
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.dictionary.entries import (
    DATA,
    ColumnEntry,
    Dictionary,
    TableEntry,
    number_in,
)
from segmentry.skills.reading.dictionary.question import Answer, Question, for_columns
from segmentry.skills.reading.keys import entity_noun
from segmentry.skills.reading.meaning.outline import Outline
from segmentry.skills.reading.placeholders import CODES
from segmentry.skills.reading.scales import are_graded
from segmentry.skills.reading.table import Column
from segmentry.skills.reading.vocabulary import known
from segmentry.skills.words import figure

LONGEST_SCALE = 11  # from 0 to 10
BATTERY = 3  # columns with the same answers are a survey's questions


def _points(outline: Outline) -> dict[str, tuple[list[int], list[int]]]:
    """For each column that may be a scale: its run of answers, and the codes that lie apart."""
    found = {}
    for column in outline.of_type("number"):
        if column.whole and 1 < column.distinct <= LONGEST_SCALE + 3:
            values = sorted(int(float(level)) for level in outline.levels(column))
            signed = -1 in values and 0 in values  # a scale around zero
            codes = [n for n in values if n in CODES and not (signed and -5 <= n < 0)]
            run = [n for n in values if n not in codes]
            if run and run[-1] in (8, 9) and (lower := [n for n in run if n < 8]) and lower[-1] < 6:
                codes, run = sorted([*codes, *run[len(lower) :]]), lower
            if run and run[-1] - run[0] < LONGEST_SCALE and run[0] <= 1:
                found[column.name] = run, codes
    return found


def scales(outline: Outline) -> Iterator[Question | Dictionary]:
    """Several columns run over the same few whole numbers. What lies apart is no answer."""
    if outline.is_log:
        return
    points = _points(outline)
    ends = Counter((run[0], run[-1]) for run, _ in points.values())
    shared = Counter(code for _, codes in points.values() for code in codes)
    # Counts begin at 0 too, so a battery that does must reach 10, or lie around zero.
    rated = [
        name
        for name, (run, _) in points.items()
        if len(run) > 2 and ends[run[0], run[-1]] >= BATTERY and (run[0] or run[-1] == 10)
    ]
    if 2 * len(rated) > len(outline.columns):  # in a survey, so is a question that stands alone
        rated += [name for name, (run, _) in points.items() if len(run) > 2 and run[0] == 1]
    if rated:
        columns = dict.fromkeys(rated, ColumnEntry(role="scale"))
        yield Dictionary(columns={n: e for n, e in columns.items() if not _is_coded(outline, n)})
    is_survey, blanks = bool(rated), defaultdict(list)
    for name, (run, codes) in points.items():
        codes = [code for code in codes if shared[code] >= 2]
        # Beside a lone 1, a -1 is a box that was not ticked. From 0 upward, 9 may be a count.
        if codes and len(run) > 1 and (is_survey or run[0] == 1):
            blanks[tuple(map(str, codes))].append(name)
    for codes_written, found in blanks.items():
        yield _no_answer(outline, found, codes_written, "lies outside the scale of")


def _briefly(columns: list[str]) -> list[str]:
    """For an answer that leaves every column as it is."""
    return ["*"] if len(columns) > BATTERY else columns


def _is_coded(outline: Outline, name: str) -> bool:
    return outline.dictionary.column(name).levels is not None


def _no_answer(outline: Outline, columns: list[str], codes: tuple[str, ...], why: str) -> Question:
    counts = [outline.levels(outline.table.column(name)) for name in columns]
    cells = sum(
        n for own in counts for level, n in own.items() if level.removesuffix(".0") in codes
    )
    shown = " or ".join(codes)
    return Question(
        finding=f"In {cells:,} cells, {shown} {why} {listing(columns, 3)}." if cells else "",
        columns=columns,
        proposed=for_columns("it stands for no answer", *columns, missing=codes),
        as_it_is=for_columns("it is an answer", *_briefly(columns), missing=()),
        taken=True,
    )


def worded_codes(outline: Outline) -> Iterator[Question | Dictionary]:
    """The words of a column's numbers say which are no answer, and whether they have an order."""
    coded = {
        column.name: levels
        for column in outline.of_type("number")
        if (levels := outline.dictionary.column(column.name).levels)
    }
    uses, blanks = Counter(tuple(levels.values()) for levels in coded.values()), defaultdict(list)
    for name, levels in coded.items():
        none = tuple(code for code, said in levels.items() if said.lower() in known("no answer"))
        answers = {code: said for code, said in levels.items() if code not in none}
        answers = {c: s for c, s in answers.items() if c in outline.dictionary.column(name).answers}
        if none:
            blanks[none].append(name)
        present = {number_in(level) for level in outline.levels(outline.table.column(name))}
        is_worded = len(answers) > 2 and present and present <= {*map(number_in, levels)}
        if is_worded and not (are_graded(answers.values()) or uses[tuple(levels.values())] > 1):
            yield Question(
                finding=f"The levels of {name!r} show no order: {listing(answers.values(), 4)}.",
                columns=[name],
                proposed=for_columns("it is a category", name, role="category"),
                as_it_is=for_columns("they are the steps of a scale", name, role="scale"),
                taken=True,
            )
    for codes, found in blanks.items():
        yield _no_answer(outline, found, codes, "is labelled as no answer in")


def tick_boxes(outline: Outline) -> Iterator[Question]:
    """Each box has a column, which holds one thing if it was ticked and else nothing."""
    boxes = [
        column.name
        for column in outline.of_type("category", "text", "number")
        if column.distinct == 1 and column.missing and column.min in (None, 1)
    ]
    if len(boxes) > 1 and not outline.is_log:
        yield Question(
            finding=f"{listing(boxes, 3)} each hold one value or a blank.",
            columns=boxes,
            proposed=for_columns("they are tick boxes, and a blank is no", *boxes, ticked=True),
            as_it_is=for_columns("a blank is unknown", *_briefly(boxes), ticked=False),
            taken=True,
        )


def weights(outline: Outline) -> Iterator[Question | Dictionary]:
    """A survey's weights average 1, or their name says so. A body's weight does neither."""
    if outline.is_log:
        return
    rated = [n for n, e in outline.dictionary.columns.items() if e.role == "scale" or e.levels]
    is_survey = len(rated) >= BATTERY
    found = [c for c in outline.of_type("number") if _may_weigh(c)]
    sure = [c for c in found if abs((c.mean or 0) - 1) < 0.1 and c.distinct > 2]
    qualified = [c for c in found if names.mentions(c.name, known("of a sample"))]
    sure = [c for c in found if c in sure or (c in qualified and is_survey)]
    has_a_body = any(names.mentions(c.name, frozenset({"height"})) for c in outline.columns)
    likely = sure or qualified or (found if is_survey and not has_a_body else [])
    given = outline.choices.weight_column or outline.dictionary.with_role("weight")
    if likely and not given:
        first, *others = likely
        low, high = outline.row(
            f"SELECT min({sql.name(first.name)}), max({sql.name(first.name)}) FROM {outline.sample}"
        )
        entries = dict.fromkeys((c.name for c in others), ColumnEntry(role="bookkeeping"))
        entries[first.name] = ColumnEntry(role="weight")
        rivals = f" So does {listing(c.name for c in others)}, which plays no part." * bool(others)
        yield Question(
            finding=f"{first.name!r} looks like a survey's weights, from {figure(low)} to "
            f"{figure(high)}.{rivals}",
            columns=[first.name],
            proposed=Answer(
                words="shares and profiles are weighted by it", entries=Dictionary(columns=entries)
            ),
            as_it_is=for_columns("it is a trait like any other", first.name, role="feature"),
            taken=bool(sure),
        )
    is_nameless = entity_noun(outline.entity.name if outline.entity else None, None) == "records"
    if is_nameless and (2 * len(rated) > len(outline.columns) or sure):
        yield Dictionary(tables={DATA: TableEntry(row="respondent")})


def _may_weigh(column: Column) -> bool:
    is_named = names.mentions(column.name, known("weights"))
    return is_named and isinstance(column.min, float) and column.min >= 0 and column.distinct > 1
