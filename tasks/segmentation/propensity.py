"""The model behind each entity's own score, fitted once for a run's features and outcome."""

from pathlib import Path

from segmentry.skills.segmentation.outcomes.history import PAST
from segmentry.skills.segmentation.outcomes.labelled import labelled_split
from segmentry.skills.segmentation.outcomes.propensity import fit_propensity
from segmentry.skills.segmentation.runs.scores import write_scores
from segmentry.skills.storage.files import write_json
from segmentry.skills.threads import one_thread
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import FinishedAttempt
from segmentry.tasks.workspace import digest


def scores_of(run: Run, candidate: FinishedAttempt) -> tuple[Path, Path] | None:
    """The files of the model and of everyone's scores. None unless the outcome can be foretold."""
    features, choice, wish = candidate.features, candidate.selection.choice, candidate.goal.outcome
    outcome, past = candidate.clustering.outcomes.outcome, features.period(PAST)
    if not (outcome and outcome.related and wish) or (wish.forecast and past is None):
        return None
    model = features.path.with_name(f"score-{digest(wish, choice.focus)}.json")
    scores = model.with_suffix(".parquet")
    labelled = (
        None
        if model.exists()
        else labelled_split(features.plan, features.load(), candidate.goal, past)
    )
    if labelled:
        with one_thread():
            fitted, own = fit_propensity(features.plan, labelled, choice.focus, run.settings.seed)
            # A forecast learnt from an earlier day, so today's entities are all new to it.
            parts = features.parts or [features.path]
            write_scores(parts, features.plan, fitted, scores, None if wish.forecast else own)
        write_json(model, fitted, indent=None)
    return model, scores
