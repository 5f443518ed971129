"""Read a request for a chart."""

import re
from typing import Any

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.charting import MAX_COLOURS, Chart
from segmentry.skills.team.analysis.measures import Key, Measure, usual_period
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.grouping import (
    KEY,
    only_time,
    take_grain,
    take_keys,
    take_measures,
)
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.ranking import HIGH, LOW
from segmentry.skills.team.requests.symbols import COLUMN
from segmentry.skills.words import vocabulary

KINDS = {
    "scatter": r"scatter(?:plot)?",
    "histogram": r"histograms?|hist",
    "box": r"box(?:plots?)?(?: and whiskers?)?",
    "heatmap": r"heat ?map|correlations?(?: matrix)?",
    "pie": r"pie|donut",
    "line": r"line|trend|time series",
    "bar": r"bars?|barchart|column(?= chart)",
}
DRAWING = r"plot(?:s|ted)?|charts?|graphs?|draw|visuali[sz](?:e|ation)|picture|diagram|sketch"
_SPARE = vocabulary(
    "create generate produce build showing shows comparing compare interactive simple plotly nice "
    "stacked grouped breakdown split changed changes varies vary make value values side"
)


def chart_for(phrase: Phrase, sheet: Sheet) -> Chart:
    """Call it once the filters are taken."""
    end = rf"(?P<end>{HIGH}|{LOW})"
    top = phrase.take(rf"{end} (?P<n>[1-9]\d*) ({KEY}) by", r"| by \3 |") or phrase.take(
        rf"{end} (?P<n>[1-9]\d*)(?: only)?"
    )
    if top and top["end"].lower() in ("best", "worst", "latest", "newest", "earliest"):
        raise NotUnderstood(f"Say 'top' or 'bottom' in place of {top['end']!r}.")
    if top and (key := top.groups()[2:]) and phrase[key[0]].column is None and key[0][0] == "#":
        raise NotUnderstood("Name the column that labels each bar, as in: top 10 cities by sales.")
    chart = _chart_for(phrase, sheet)
    is_low = bool(top and re.fullmatch(LOW, top["end"], re.I))
    return chart.but(top=int(top["n"]), lowest=is_low) if top else chart


def _chart_for(phrase: Phrase, sheet: Sheet) -> Chart:
    kinds = [kind for kind, said in KINDS.items() if phrase.discard(said)]
    kind: Any = kinds[0] if kinds else None
    phrase.discard(DRAWING)
    if kind == "pie":  # which shows shares anyway
        phrase.take("share|percentage|proportion")
    spread = phrase.take(r"distribut(?:ions?|ed)|spread")
    coloured = phrase.take(
        r"(?:colou?r(?:ed)?(?: coded)?(?: it| points)? by|(?:one|separate)(?: \|)? "
        rf"(?:per|for each)) ({COLUMN})"
    )
    colour = phrase.column(coloured[1]).name if coloured else None
    placed = phrase.take_all(rf"({COLUMN}) on ([xy])(?:[- ]axis)?")
    axes = {found[2].lower(): found[1] for found in placed}
    if len(axes) == 2:
        phrase.text += f" {axes['y']} against {axes['x']}"
    pair = phrase.take(
        r"(?<!average )(?<!total )(?<!mean )(@n\d+) (?:against|vs|versus) (@n\d+)"
        r"|(?:relationship )?between (@n\d+) and (@n\d+)"
    ) or (phrase.take(r"(@n\d+) (?:and|by|,) (@n\d+)") if kind == "scatter" else None)
    phrase.rewrite(r"against|vs|versus", lambda _: "by")
    if take_grain(phrase):
        raise NotUnderstood("Ask for these figures first, as in: ..., then chart that.")
    keys, measures = take_keys(phrase), take_measures(phrase)
    if pair:
        y, x = (phrase.column(symbol) for symbol in pair.groups() if symbol)
        phrase.finish(_SPARE)
        if kind in ("line", "bar") and not measures:
            measure = Measure(aggregate="average", column=y.name)
            return Chart(
                kind=kind, x=Key(column=x.name), measure=measure, colour=_colour(colour, keys)
            )
        _at_most(measures, 0)
        return Chart(kind="scatter", x=Key(column=x.name), y=y.name, colour=_colour(colour, keys))

    if not measures and (kind in ("histogram", "box") or spread or not (keys or kind == "line")):
        found = phrase.take(COLUMN)
        if found or not keys:
            phrase.finish(_SPARE)
            if found is None:
                return Chart(kind=kind) if kind == "heatmap" else _of_whole_table(sheet, kind)
            return _of_one_column(phrase.column(found[0]), kind, keys, colour)
    measures = measures or take_measures(phrase, implied=True)
    if found := phrase.take(r"@[cf]\d+"):  # "plan by region" counts the rows of each pair
        keys.append(Key(column=phrase.column(found[0]).name))
    phrase.finish(_SPARE)
    _at_most(measures, 1)
    if not keys and (kind == "line" or not measures):
        time = only_time(phrase)
        keys = [Key(column=time.name, period=usual_period(time))]
    if not keys:
        raise NotUnderstood(f"Say what to chart {measures[0].label} by, as in: ... by region.")
    keys.sort(key=lambda key: key.period is None)
    x = sheet.figure(keys[0].column)
    many_numbers = x.type == "number" and not keys[0].width and x.distinct > MAX_COLOURS
    along = keys[0].period not in (None, "weekday") or many_numbers
    return Chart(
        kind=kind or ("line" if along else "bar"),
        x=keys[0],
        measure=measures[0] if measures else Measure(aggregate="count"),
        colour=_colour(colour, keys[1:]),
    )


def _at_most(measures: list[Measure], count: int) -> None:
    if len(measures) > count:
        raise NotUnderstood("A chart shows one measure. Ask for the others with 'then'.")


def _colour(named: str | None, keys: list[Key]) -> str | None:
    columns = list(dict.fromkeys(filter(None, [named, *(key.column for key in keys)])))
    if len(columns) > 1 or any(key.period for key in keys):
        raise NotUnderstood("A chart has one axis to group by, and one column for its colours.")
    return columns[0] if columns else None


def _of_one_column(column: Column, kind: Any, keys: list[Key], colour: str | None) -> Chart:
    if kind == "box":
        x = keys[0] if keys else None
        return Chart(kind="box", y=column.name, x=x, colour=_colour(colour, keys[1:]))
    if column.type == "number" and not column.yes and kind != "pie":
        return Chart(kind="histogram", x=Key(column=column.name), colour=_colour(colour, keys))
    is_time = column.type == "time"
    return Chart(
        kind=kind if kind in ("pie", "line", "bar") else "line" if is_time and not kind else "bar",
        x=Key(column=column.name, period=usual_period(column) if is_time else None),
        measure=Measure(aggregate="count"),
        colour=_colour(colour, keys),
    )


def _of_whole_table(sheet: Sheet, kind: Any) -> Chart:
    """'Chart that', of an answer with one or two groups and then one figure."""
    *groups, figure = sheet.columns
    if figure.type != "number" or not 1 <= len(groups) <= 2:
        raise NotUnderstood("Say what to chart, as in: chart total sales by region.")
    along = groups[0].type == "time" or (groups[0].type == "number" and sheet.rows > MAX_COLOURS)
    measure = Measure(aggregate="as is", column=figure.name)
    return Chart(
        kind=kind or ("line" if along else "bar"),
        x=Key(column=groups[0].name),
        measure=measure,
        colour=groups[1].name if len(groups) == 2 else None,
    )
