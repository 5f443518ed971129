"""`segmentry export`: print a run's query, or write it as a dbt model."""

from pathlib import Path

from segmentry.skills.display.terminal import say
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.export import dbt, query
from segmentry.skills.segmentation.export.rows import tables_of
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.segmentation.scorer import finished_run
from segmentry.tasks.settings import ScoreSettings
from segmentry.tasks.workspace import plain_disk_errors


def export_run(
    settings: ScoreSettings,
    dialect: Dialect,
    given: list[str],
    entity_column: str | None,
    project: Path | None,
) -> None:
    with storage_credentials(settings.storage_block):
        run = finished_run(settings.run, settings.outputs)
    plan = query.plan_of(run, entity_column)
    sources = query.sources_of(tables_of(plan), given)
    markers = dbt.markers_for(sources) if project else {}
    tables = {
        name: markers[name][0] if name in markers else query.table_named(table, dialect)
        for name, table in sources.items()
    }
    exported = query.export(run, plan, dialect, tables, settings.as_of_time)
    if project:
        with plain_disk_errors():
            for path in dbt.write_model(project, run, exported.sql, markers):
                say(f"Wrote {path}")
    else:
        print(exported.sql, end="")
    for warning in exported.warnings:
        say(f"Warning: {warning}", "yellow", error=True)
