"""Draw a campaign's audience from data that a finished run scores."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from segmentry.skills.errors import InputError, NoRows, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.table import Hints
from segmentry.skills.segmentation.campaigns.audience import (
    AUDIENCE,
    BASELINE,
    CAMPAIGN,
    CONTACT,
    CONTROL,
    Campaign,
    SegmentAudience,
)
from segmentry.skills.segmentation.campaigns.choosing import Chooser, spread_of
from segmentry.skills.segmentation.campaigns.results import id_column, ids_sql
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.features.preprocessing import scale
from segmentry.skills.segmentation.outcomes.effects import detectable
from segmentry.skills.segmentation.runs.members import PREVIOUS
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.scoring.score import score_source
from segmentry.skills.storage.database import check_audience_table, write_audience
from segmentry.skills.storage.files import write_csv, write_json
from segmentry.skills.storage.folder import staged, store_of
from segmentry.skills.stores import is_database, place, shown
from segmentry.tasks.access import database_of, password_for
from segmentry.tasks.segmentation.scorer import scoring
from segmentry.tasks.settings import CampaignSettings


@dataclass(frozen=True)
class Drawn:
    """`audience` has the columns of audience.csv."""

    campaign: Campaign
    audience: pd.DataFrame
    folder: Path


def draw_campaign(settings: CampaignSettings, run: StoredRun, folder: Path) -> Drawn:
    if not settings.name:
        raise InputError("A campaign needs a --name, by which its control group is drawn.")
    chooser = Chooser(run, settings)
    if settings.write_table:
        check_audience_table(*database_of(settings), settings.write_table, bool(settings.write_db))
    with scoring(settings, run, folder) as (db, work):
        given = db, run, settings, work, password_for(settings)
        scored, lists = score_source(*given, also=chooser.features)
        if scored.faults and not settings.force:
            raise InputError(f"{'. '.join(scored.faults)}. If the data is right, give --force.")
        members = (
            lists.members(scored.as_of, run.by_segment).set_index(ENTITY).drop(columns=PREVIOUS)
        )
        features = pd.read_parquet(work / "features.parquet").set_index(ENTITY)
        never, doubts = _never(db, settings, run, members.index, work)
        earlier, repeated = _earlier(settings, folder)
        audience = chooser.audience(members, features, never, earlier)
        doubts += [scored.drift.summary] * scored.drift.drifted + repeated
        campaign = _summary(settings, run, audience, chooser.steps, [*scored.warnings, *doubts])
        campaign = campaign.but(as_of=scored.coverage.as_of)
        scalers = run.assigner.preprocessor.scalers
        known = pd.DataFrame(scale(scalers, features.loc[audience.index]), audience.index)
        audience = audience.reset_index()
        with staged(folder, last=CAMPAIGN) as staging:
            write_csv(staging / "audience.csv", audience)
            audience.to_parquet(staging / AUDIENCE, index=False)
            known.set_axis([s.feature for s in scalers], axis=1).to_parquet(staging / BASELINE)
            write_json(staging / "model/plan.json", run.plan)
            write_json(staging / CAMPAIGN, campaign)
    if settings.write_table:
        write_audience(*database_of(settings), settings.write_table, settings.name, audience)
    return Drawn(campaign, audience, folder)


def _summary(
    settings: CampaignSettings,
    run: StoredRun,
    audience: pd.DataFrame,
    steps: list[str],
    warnings: list[str],
) -> Campaign:
    sizes = pd.crosstab(audience.segment, audience.group).reindex(
        columns=[CONTACT, CONTROL], fill_value=0
    )
    (contact, control), (outcome, spread) = sizes.sum(), spread_of(run, audience)
    if not run.plan.roles.entity:
        warnings.append(
            "The rows have no id, so their numbers stand in. Keep their order as it is."
        )
    if run.summary.uplift and not run.summary.uplift.randomised:
        warnings.append(
            "The run's treatment did not look random, so its best actions may be wrong."
        )
    judged = run.summary.uplift.by_segment if run.summary.uplift else {}
    if unclear := [n for n in sizes.index if n in judged and not judged[n].clear]:
        warnings.append(f"It is not clear that treating segment(s) {listing(unclear)} pays.")
    if settings.top and contact > settings.top:
        warnings.append(f"{contact:,} are to be contacted, since earlier groups stand.")
    names = {n: persona.name for n, persona in run.personas.items()}
    return Campaign(
        name=settings.name,
        run=shown(run.folder),
        created=datetime.now(UTC).isoformat(),
        as_of=None,
        entities=run.summary.entities,
        chosen=steps,
        holdout=settings.holdout,
        n_contact=contact,
        n_control=control,
        by_segment={
            n: SegmentAudience(persona=names.get(n, "In no segment"), **own)
            for n, own in sizes.iterrows()
        },
        outcome=outcome,
        detectable=round(detectable(spread, contact, control), 4) if contact and control else None,
        warnings=warnings,
    )


def _never(
    db: sql.Connection, settings: CampaignSettings, run: StoredRun, everyone: pd.Index, work: Path
) -> tuple[set[str], list[str]]:
    """The ids, whatever their case. A list that matches nobody is likelier wrong than idle."""
    never, warnings, known = set[str](), [], set(everyone.str.casefold())
    for n, entry in enumerate(settings.never):
        in_database = is_database(str(settings.data)) and not (
            "://" in entry or Path(entry).exists()
        )
        source, hints = (
            (str(settings.data), Hints(table=entry)) if in_database else (entry, Hints())
        )
        hints = hints.but(types=dict.fromkeys([ENTITY, run.plan.roles.entity or ENTITY], "id"))
        try:
            table = read_table(db, source, hints, work / f"never{n}", password_for(settings))
        except NoRows:
            warnings.append(f"--never {entry} has no rows under its heading.")
            continue
        key = id_column(table, None, run.plan.roles.entity, "Give --never a list with that column.")
        found = db.execute(
            f"SELECT DISTINCT {ids_sql(table, key)} FROM {table.relation}"
        ).fetchall()
        # In a bare list, the first id was taken for the heading.
        own = {str(entity).strip().casefold() for (entity,) in [*found, (key,)] if entity}
        if own.isdisjoint(known) and not settings.force:
            raise InputError(
                f"No id in --never {entry} is in the data, whose ids look like {everyone[0]!r}. "
                "Check its column; if that is right, give --force."
            )
        never |= own
    return never, warnings


def _earlier(settings: CampaignSettings, folder: Path) -> tuple[pd.Series, list[str]]:
    """Who was a control when a campaign of this name was drawn before, here or in `outputs`."""
    found = {}
    for home in dict.fromkeys([folder.parent, place(settings.outputs)]):
        for other, content in store_of(home).read_each(home, CAMPAIGN).items():
            with suppress(ValidationError):  # it is another program's file
                stored = Campaign.model_validate_json(content)
                if stored.name == settings.name and store_of(other).fetch(other):
                    found[stored.created] = other
    if not found:
        return pd.Series(dtype=object), []
    lists = (
        pd.read_parquet(found[at] / AUDIENCE, columns=[ENTITY, "group"]) for at in sorted(found)
    )
    groups = pd.concat(lists).drop_duplicates(ENTITY).set_index(ENTITY).group
    said = (
        f"This campaign was drawn before, in {shown(found[min(found)])}. Everyone keeps their "
        "group."
    )
    return (groups == CONTROL).astype(object), [said]
