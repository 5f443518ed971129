"""Measure a campaign against its results."""

import shlex
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.read import read_table
from segmentry.skills.segmentation.campaigns import results
from segmentry.skills.segmentation.campaigns.audience import (
    AUDIENCE,
    BASELINE,
    CAMPAIGN,
    FORMAT_VERSION,
    Campaign,
)
from segmentry.skills.segmentation.campaigns.measurement import (
    MEASURE,
    Measurement,
    measure_campaign,
)
from segmentry.skills.segmentation.campaigns.report import measurement_page
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.scoring.score import read_again
from segmentry.skills.storage.files import read_json, write_json
from segmentry.skills.storage.folder import claimed, find_run, staged
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import password_for
from segmentry.tasks.settings import MeasureSettings
from segmentry.tasks.workspace import plain_disk_errors, work_root

OUTCOMES = "outcomes.parquet"


@dataclass(frozen=True)
class MeasureResult:
    measurement: Measurement
    folder: Path
    next_run: str  # the options that find out whom it moved


def measure_results(settings: MeasureSettings, folder: Path) -> MeasureResult:
    home = find_run(settings.campaign, place(settings.outputs)) if settings.campaign else None
    if home is None or not (home / CAMPAIGN).is_file():
        raise InputError(
            f"{settings.campaign or 'That'} is not a campaign's folder. Give the one that "
            "'segmentry campaign' wrote."
        )
    if (stored := read_json(home / CAMPAIGN))["format_version"] > FORMAT_VERSION:
        raise InputError(f"{settings.campaign} was drawn by a later Segmentry. Upgrade this one.")
    if settings.data is None:
        raise InputError("No results were given. Set 'data' to a file, a folder or a URL.")
    campaign, plan = Campaign(**stored), Plan.model_validate(read_json(home / "model/plan.json"))
    audience = pd.read_parquet(home / AUDIENCE).set_index(ENTITY)
    known = np.hstack([pd.read_parquet(home / BASELINE), audience.filter(["score"]).rank(pct=True)])
    with (
        plain_disk_errors(),
        claimed(folder),
        TemporaryDirectory(dir=work_root(settings.work_dir)) as scratch,
        sql.connect(Path(scratch), settings.memory_limit) as db,
    ):
        read = _from_table if settings.outcome else _from_log
        found = read(db, settings, campaign, plan, audience.index, Path(scratch))
        measurement = measure_campaign(campaign, audience, np.nan_to_num(known), found, settings)
        outcomes = pd.DataFrame({f"campaign {name}": y for name, y in found.outcomes.items()})
        outcomes = audience[["group"]].add_prefix("campaign ").join(outcomes)
        outcomes = outcomes.rename_axis(plan.roles.entity or ENTITY).reset_index()
        with staged(folder, last=MEASURE) as staging:
            outcomes.to_parquet(staging / OUTCOMES, index=False)
            (staging / "report.html").write_text(measurement_page(measurement), "utf-8")
            write_json(staging / MEASURE, measurement)
    as_of = f" --as-of {campaign.as_of.isoformat()}" if campaign.as_of and plan.roles.time else ""
    options = (
        f"--treatment 'campaign group=control' --outcome {shlex.quote(outcomes.columns[2])}{as_of}"
    )
    return MeasureResult(
        measurement, folder, f"--related {shlex.quote(shown(folder / OUTCOMES))} {options}"
    )


def _from_table(
    db: sql.Connection,
    settings: MeasureSettings,
    _: Campaign,
    plan: Plan,
    audience: pd.Index,
    work: Path,
) -> results.Results:
    if settings.start or settings.days or settings.as_of or settings.related:
        raise InputError(
            "--start, --days, --as-of and --related are for a log. With --outcome, give only "
            "the rows that count."
        )
    usual = plan.roles.entity
    types = dict.fromkeys(filter(None, [settings.entity_column, usual, ENTITY]), "id")
    table = read_table(
        db, str(settings.data), settings.hints().but(types=types), work, password_for(settings)
    )
    key = results.id_column(
        table, settings.entity_column, usual, "Name the id with --entity-column."
    )
    folded = bool(plan.roles.dictionary.column(usual).ignore_case)
    found = results.from_table(db, table, key, audience, settings, folded)
    return replace(found, warnings=[*table.warnings, *found.warnings])


def _from_log(
    db: sql.Connection,
    settings: MeasureSettings,
    campaign: Campaign,
    plan: Plan,
    audience: pd.Index,
    work: Path,
) -> results.Results:
    if not (plan.roles.time and plan.roles.entity and campaign.as_of):
        raise InputError(
            "The campaign was drawn from a table. Give --outcome, the column of results."
        )
    if settings.entity_column or settings.absent:
        raise InputError(
            "--entity-column and --absent go with --outcome. A log is read as the run's was."
        )
    after = campaign.as_of
    if settings.start:
        try:
            after = datetime.fromisoformat(settings.start).replace(tzinfo=None) - timedelta(
                microseconds=1
            )
        except ValueError:
            raise InputError(
                f"--start {settings.start!r} is not a date such as 2024-06-30."
            ) from None
        if after.date() < campaign.as_of.date() - timedelta(1):
            raise InputError(
                f"--start is before the audience was drawn, on {campaign.as_of:%Y-%m-%d}. "
                "Give that day or a later one."
            )
    plan = plan.only([plan.total.name] if plan.total else [])
    table = read_again(db, plan, settings, work, password_for(settings))
    found = results.from_log(db, table, plan, audience, after, settings.days, settings.as_of_time)
    return replace(found, warnings=[*table.warnings, *found.warnings])
