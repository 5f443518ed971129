"""The columns of an answer about a change: the figures, their difference and its percentage."""

from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.team.analysis.meanings import holds_years
from segmentry.skills.team.analysis.question import Change, Question, passing
from segmentry.skills.team.analysis.selecting import Tree, condition, only_where, parsed
from segmentry.skills.team.analysis.sheet import Sheet

_STEPS = {"year": "1", "quarter": "INTERVAL 3 MONTH"}
_STEPS |= {unit: f"INTERVAL 1 {unit}" for unit in ("month", "week", "day")}


def changed(
    question: Question,
    change: Change,
    sheet: Sheet,
    keys: dict[str, Tree],
    figures: dict[str, Tree],
) -> dict[str, Tree]:
    if len(figures) != 1 or question.grain or question.share or question.part:
        raise InputError("Ask for the change in one total, count or average at a time.")
    ((label, figure),) = figures.items()
    if len(change.sides) == 2:
        tests = {side.values[0]: condition(passing(side), sheet) for side in change.sides}
        shown = {
            f"{label}, {side}": only_where(figure, test)
            for side, test in tests.items()
            if test is not None
        }
        if len(shown) != 2:
            raise InputError("A change needs two different periods or values.")
        base, other = shown.values()
    else:
        shown, base, other = figures, _previous(question, sheet, keys, figure), figure
    rise = exp.paren(base) - exp.paren(other) if change.falling else exp.paren(other) - base
    way, size = "decrease" if change.falling else "increase", exp.Abs(this=base.copy())
    percent = parsed("100.0") * exp.paren(rise) / exp.Nullif(this=size, expression=exp.convert(0))
    return shown | {way: rise, f"percent {way}": percent}


def _previous(question: Question, sheet: Sheet, keys: dict[str, Tree], figure: Tree) -> Tree:
    """The figure of the period just before. There is none after a period with no rows."""
    steps = {
        key.label: _STEPS[key.period or "year"]
        for key in (*question.groups, *question.within)
        if key.period in _STEPS or (not key.width and holds_years(sheet.figure(key.column)))
    }
    if len(steps) != 1:
        raise InputError("Say between which periods: 'from 2023 to 2024', or 'year over year'.")
    ((label, step),) = steps.items()
    others = ", ".join(tree.sql("duckdb") for name, tree in keys.items() if name != label)
    return parsed(
        f"max({figure.sql('duckdb')}) OVER ({others and f'PARTITION BY {others}'} ORDER BY "
        f"{keys[label].sql('duckdb')} RANGE BETWEEN {step} PRECEDING AND {step} PRECEDING)"
    )
