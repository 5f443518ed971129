"""`segmentry export`: print a run's query, or write it as a dbt model."""

from pathlib import Path
from tempfile import TemporaryDirectory

from segmentry.skills.display.terminal import say
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.export import dbt, query
from segmentry.skills.segmentation.export.agreement import Agreement, in_warehouse, on_own_rows
from segmentry.skills.segmentation.export.rows import tables_of
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.tasks.access import password_for, storage_credentials
from segmentry.tasks.segmentation.fingerprint import fingerprint_of
from segmentry.tasks.segmentation.scorer import finished_run
from segmentry.tasks.settings import ScoreSettings, Settings
from segmentry.tasks.workspace import plain_disk_errors, work_root

MEASURED_ROWS = 2_000_000  # more would keep the user waiting
UNMEASURED = (
    "Its agreement with the run was not measured: the run's files are gone, changed or too large. "
    "--check measures it in the warehouse."
)


def _measured(run: StoredRun, plan: Plan, given: ScoreSettings) -> Agreement | None:
    stored, account = run.result["settings"], run.result["input"]
    if "://" in str(stored["data"]) or account["rows_read"] > MEASURED_ROWS:
        return None
    settings = Settings.parse({k: v for k, v in stored.items() if k in Settings.model_fields})
    if fingerprint_of(settings) != account["fingerprint"]:
        return None
    with plain_disk_errors(), TemporaryDirectory(dir=work_root(given.work_dir)) as scratch:
        return on_own_rows(run, plan, settings, Path(scratch))


def export_run(
    settings: ScoreSettings,
    dialect: Dialect,
    given: list[str],
    entity_column: str | None,
    project: Path | None,
    check: str | None,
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
    written = query.query_of(run, plan, dialect, tables, settings.as_of_time)
    if check and (markers or not run.plan.roles.entity):
        raise InputError(
            "--check needs a run whose entities have ids, and sources that are tables' names."
        )
    agreement = (
        in_warehouse(run, plan, dialect, tables, check, password_for(settings))
        if check
        else _measured(run, plan, settings)
    )
    said = agreement.sentence if agreement else UNMEASURED
    if agreement and agreement.examples:
        since = "Rows may have changed since the run; if not, " if check else ""
        raise InputError(
            f"The query does not repeat the run. {said} {since or 'So '}use 'segmentry score'."
        )
    exported = query.with_heading(written, run, plan, dialect, settings.as_of_time, said)
    say(said, error=True)
    if project:
        with plain_disk_errors():
            for path in dbt.write_model(project, run, exported.sql, markers):
                say(f"Wrote {path}")
    else:
        print(exported.sql, end="")
    for warning in exported.warnings:
        say(f"Warning: {warning}", "yellow", error=True)
