"""A candidate's timeline."""

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.months import month_ends, monthly_features
from segmentry.skills.segmentation.runs.timeline import MONTHLY, Month, timeline_of
from segmentry.skills.storage.files import write_whole
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import FinishedAttempt, groundwork_of
from segmentry.tasks.segmentation.precedent import precedent_of


def months_of(run: Run, candidate: FinishedAttempt) -> list[Month]:
    """The months' features are built once, while the events are at hand, and stay with the run."""
    features, assigner = candidate.features, candidate.clustering.fit.assigner
    plan, path, today = features.plan, features.path.with_name(MONTHLY), candidate.segments
    by_text = any(plan.by_name[name].is_text for name in assigner.preprocessor.features)
    if features.parts and month_ends(plan) and not (by_text or path.exists()):
        table, each = groundwork_of(run).profile.table, features.rows_used / features.n_entities
        with sql.connect(run.workspace.folder, run.settings.memory_limit) as db:
            monthly = monthly_features(db, plan, table, today.index, each)
        write_whole(path, monthly.to_parquet(compression="zstd"))
    sizes = features.segment_counts(assigner, precedent_of(run).assigner).sizes
    return timeline_of(path, plan, assigner, today, sizes)
