"""charter: a validated description of a chart, drawn as a page that opens offline."""

from typing import ClassVar

from segmentry.skills.team.analysis.charting import Chart, draw
from segmentry.skills.team.analysis.display import SHOWN_ROWS, tabulated
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.analysis.sketching import sketch
from segmentry.skills.team.requests.charts import chart_for
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished
from segmentry.tasks.team.rows import Narrowed, sandbox_of, scope_of, take_filter


class ChartOrder(Narrowed):
    stored_only: ClassVar[bool] = False
    chart: Chart


@agent("charter", "Drawing a chart")
def chart(context: AgentContext, step: Step, slots: Slots) -> Work:
    ask = "Describe the chart that the task asks for."
    scope = scope_of(
        context,
        step,
        slots,
        ChartOrder,
        _read,
        ask,
        lambda o, s: o.chart.check(s),
        takes_groups=True,
    )
    if scope.nothing:
        return scope.nothing
    page, described = context.folder / "chart.html", scope.order.chart
    drawn = draw(sandbox_of(context), scope.sheet, described, page)
    still = page.with_suffix(".svg")
    sketch(described, drawn.points, still)
    body = ""
    if described.x and described.measure and len(drawn.points) <= SHOWN_ROWS:
        axes = {"x": described.x.label, "y": described.measure.label}
        body = tabulated(drawn.points.rename(columns={**axes, "colour": described.colour}))
    done = f"Drew a {described.kind} chart. {described.title}."
    notes = scope.notes + drawn.notes
    return finished(slots, scope.order, done, body, notes=notes, files={"chart": page}, still=still)


def _read(phrase: Phrase, sheet: Sheet) -> ChartOrder:
    bins = phrase.take(r"([2-9]|[1-9]\d\d?) bins")
    where = take_filter(phrase, sheet)
    described = chart_for(phrase, sheet).but(bins=int(bins[1]) if bins else None)
    if described.top and not phrase.has("line|trend") and described.kind == "line":
        described = described.but(kind="bar")
    return ChartOrder(chart=described, where=where)
