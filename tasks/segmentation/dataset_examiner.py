"""DatasetExaminer: read the data, settle what it means, and profile it."""

from typing import Any

from segmentry.skills.errors import listing
from segmentry.skills.reading import sources, sql
from segmentry.skills.reading.summary import distributions
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.fit.features import require_usable
from segmentry.skills.stores import is_database
from segmentry.skills.words import joined
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.message import Message, Result
from segmentry.tasks.progress import tracking
from segmentry.tasks.segmentation.meaning import Drafter
from segmentry.tasks.segmentation.precedent import precedent_of

MANY_MISSING = 0.3


class DatasetProfile(Result):
    table: Table
    fingerprint: str
    missing_rates: dict[str, float]
    distribution_summary: dict[str, dict[str, Any]]
    suggested_feature_groups: list[str]
    dataset_readme: str


# A database may have changed since the last try, and only reading it can tell.
@agent(
    "DatasetExaminer",
    "Reading the data",
    reusable=lambda run: not is_database(str(run.settings.data)),
)
def examine_dataset(context: AgentContext) -> DatasetProfile:
    settings, drafter = context.settings, Drafter(context, precedent_of(context.run))
    with sql.connect(context.folder, settings.memory_limit) as db:
        with tracking("Reading the data", db):
            table = drafter.read(db, context.folder)
        summary = distributions(db, table)
        from_database = is_database(str(settings.data))
        fingerprint = (
            sources.fingerprint_rows(db, table) if from_database else context.run.fingerprint
        )
    require_usable(table, settings)
    readme, groups = drafter.readme, drafter.groups or _groups_by_rule(table)
    if not context.decided_by:
        context.decided_by.append("previous run" if drafter.precedent else "rule")
    missing = {column.name: round(column.missing / table.rows, 4) for column in table.columns}
    measured = table.of_type("number", "time", "category")
    issues = list(table.warnings)
    # The cells that `only_if` blanks are no gaps.
    if gappy := [
        c.name for c in measured if missing[c.name] > MANY_MISSING and not c.entry.only_if
    ]:
        issues.append(
            f"Over {MANY_MISSING:.0%} of the cells are missing in {listing(gappy)}. Gaps are "
            "filled from each entity's other features."
        )
    chosen = (settings.text_column or "").casefold()
    prose = [c.name for c in table.of_type("text") if measured and c.name.casefold() != chosen]
    wide = [c.name for c in table.columns if c.type == "category" and c.distinct > 100]
    related = f" Joined {joined([relation.table for relation in table.relations])}."
    return DatasetProfile(
        table=table,
        fingerprint=fingerprint,
        missing_rates=missing,
        distribution_summary=summary,
        suggested_feature_groups=groups,
        dataset_readme=readme,
        message=Message(
            what_was_done=f"Read {table.rows:,} rows and {len(table.columns)} columns from "
            f"{table.source}.{related * bool(table.relations)} Suggested features: "
            f"{joined(groups)}.",
            what_was_not_done=f"Names and free text are not used: {listing(prose)}. "
            "--text-column uses one."
            if prose
            else "",
            doubts=f"Only the commonest levels of {listing(wide)} get features." if wide else "",
            issues=issues,
            metrics={
                "n_rows": table.rows,
                "n_cols": len(table.columns),
                "n_suggested_groups": len(groups),
                "has_readme": bool(readme),
                "corrections": drafter.refused,
            },
        ),
    )


def _groups_by_rule(table: Table) -> list[str]:
    present = {column.type for column in table.columns}
    groups = {
        "number": ["value and volume"],
        "time": ["life cycle", "timing"],
        "category": ["category mix"],
    }
    found = [group for kind in groups if kind in present for group in groups[kind]]
    return found or ["topics"]
