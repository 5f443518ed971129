"""explorer: summaries, missing values, correlations, and a Sweetviz report on request."""

from pydantic import Field

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.team.analysis.display import tabulated
from segmentry.skills.team.analysis.exploring import LOOKS, Look, sweetviz_report
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests import cleanups
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import COLUMN, NOUN
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished
from segmentry.tasks.team.rows import Narrowed, sandbox_of, scope_of, take_filter, unused

SHOWN_ROWS, SHOWN_PAIRS = 60, 12
CUES: dict[Look, str] = {
    "sweetviz": r"sweetviz|(?:eda|exploratory|profiling|profile|html)(?: \w+){0,2} report",
    "missing": cleanups.GAPS,
    "duplicates": cleanups.DUPLICATES,
    "outliers": cleanups.OUTLIERS,
    "correlations": r"correlat\w+|related|relationship|associated",
    "values": r"distribut\w+|range",
    "summary": r"summar\w+|overview|describe|statistics|stats|exploratory|eda|dtypes|dimensions",
}


class Exploration(Narrowed):
    looks: list[Look] = Field(min_length=1)
    columns: list[str] = Field(default=[], description="Empty for all.")


@agent("explorer", "Looking at the table")
def explore(context: AgentContext, step: Step, slots: Slots) -> Work:
    ask = "What should be looked at?"
    scope = scope_of(
        context, step, slots, Exploration, _read, ask, lambda o, s: [s.column(n) for n in o.columns]
    )
    if scope.nothing:
        return scope.nothing
    box, sheet, order = sandbox_of(context), scope.sheet, scope.order
    columns = [sheet.column(name) for name in order.columns] or sheet.columns
    sentences, tables, files = [], [], {}
    for look in order.looks:
        if look == "sweetviz":
            files["sweetviz"] = context.folder / "sweetviz.html"
            seen = sweetviz_report(box, sheet, columns, files["sweetviz"])
        else:
            seen = LOOKS[look](box, sheet, columns)
        sentences.append(seen.sentence)
        if seen.table is not None:
            most = SHOWN_PAIRS if look == "correlations" else SHOWN_ROWS
            tables.append(tabulated(seen.table[:most]))
            if len(seen.table) > most:
                tables.append(f"These are the first {most} of {len(seen.table):,}.")
            files[look if "table" in files else "table"] = box.save(seen.table, look).path
    shareable = set(order.looks) <= {"missing", "correlations", "outliers"}
    done, shared = " ".join(sentences), "\n".join(tables) if shareable else ""
    return finished(slots, order, done, *tables, notes=scope.notes, files=files, statistics=shared)


def _read(phrase: Phrase, sheet: Sheet) -> Exploration:
    if phrase.has(CUES["correlations"]):  # here 'with churn' names a column, and is no filter
        phrase.rewrite(r"with|between|to|against|vs|versus", lambda _: "|")
    phrase.rewrite(
        rf"(?:{cleanups.GAPS})(?= {COLUMN})|(?<=\d )(?:is |are )?(?:{cleanups.GAPS})",
        lambda m: f"| {m[0]} |",
    )
    phrase.rewrite(rf"for(?= @f\d+(?! {NOUN}))", lambda _: "|")
    if phrase.take(rf"(?:with )?{COLUMN} as target"):
        phrase.readings.append("The report treats every column alike, the target too.")
    where = take_filter(phrase, sheet)
    if phrase.has(rf"(?:by|per|each|across) {COLUMN}"):
        raise NotUnderstood(
            "The explorer does not group. Filter first, or ask for a count by group."
        )
    looks = [look for look, cue in CUES.items() if phrase.discard(cue)]
    named = phrase.take_names()
    if "duplicates" in looks and not named:
        named = [c.name for found in phrase.take_all(NOUN) if (c := phrase[found[0]].column)]
    phrase.discard(r"numeric(?:al)?|ids?|strong(?:ly|est)?|each other|or|entries|cells")
    unused(phrase)
    if len(looks) > 1 and "summary" in looks and not phrase.has("and"):
        looks.remove("summary")  # "a summary of the missing values"
    if looks in ([], ["summary"], ["values"]):
        looks = ["values" if named else "summary"]
    return Exploration(looks=looks, columns=list(dict.fromkeys(named)), where=where)
