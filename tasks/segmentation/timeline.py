"""A candidate's timeline."""

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.months import month_ends, monthly_features
from segmentry.skills.segmentation.runs.timeline import MONTHLY, Month, has_features, timeline_of
from segmentry.skills.storage.files import write_whole
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import (
    FinishedAttempt,
    attempts_of,
    groundwork_of,
    solutions_of,
)
from segmentry.tasks.segmentation.precedent import precedent_of


def months_of(run: Run, candidate: FinishedAttempt) -> list[Month]:
    """The months' features are built while the events are at hand, and stay with the run.

    They are those of every solution, and for later rules all that need no pass of their own.
    """
    features, assigner = candidate.features, candidate.clustering.fit.assigner
    plan, path, today = features.plan, features.path.with_name(MONTHLY), candidate.segments
    models = [assigner, *(model for _, model in solutions_of(attempts_of(run)))]
    wanted = {name for model in models for name in model.preprocessor.features}
    wanted = {f.name for f in plan.features if f.name in wanted or not f.row.per_level}
    wanted -= {feature.name for feature in plan.features if feature.is_text}
    possible = features.parts and month_ends(plan) and {*assigner.preprocessor.features} <= wanted
    if possible and not has_features(path, wanted):
        table, each = groundwork_of(run).profile.table, features.rows_used / features.n_entities
        with sql.connect(run.workspace.folder, run.settings.memory_limit) as db:
            monthly = monthly_features(db, plan.only(wanted), table, today.index, each)
        write_whole(path, monthly.to_parquet(compression="zstd"))
    sizes = features.segment_counts(assigner, precedent_of(run).assigner).sizes
    return timeline_of(path, plan, assigner, today, sizes)
