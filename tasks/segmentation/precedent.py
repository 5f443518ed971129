"""The run that this one continues, and the decisions that it left to start from."""

from functools import lru_cache
from pathlib import Path

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.clustering.choices import ClassifierModel
from segmentry.skills.segmentation.personas.persona import Draft
from segmentry.skills.segmentation.runs.stored import StoredRun, open_run
from segmentry.skills.storage.folder import RESULT
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.parameters import Parameters


class Choice(Frozen):
    """The selector's outcome: all that the clusterer needs of it."""

    searched: list[str]  # the features in which natural groups are looked for
    focus: list[str]  # the features on which a continuum is cut
    has_purpose: bool  # someone asked for this focus
    dropped: list[str]  # by the model


class Decisions(Frozen):
    """A run's model/decisions.json."""

    parameters: Parameters
    choice: Choice
    classifier: ClassifierModel
    drafts: list[Draft]
    next_number: int  # no segment of this line of runs has had it yet


def previous_run(run: Run) -> StoredRun | None:
    if run.previous is None:
        return None
    if not (run.previous / RESULT).exists():
        raise InputError(
            f"This run continues {run.previous}, which is gone. Restore it, or run again."
        )
    return _opened(run.previous, (run.previous / RESULT).stat().st_mtime_ns)


def previous_decisions(run: Run) -> Decisions | None:
    previous = previous_run(run)
    return Decisions.model_validate(previous.decisions) if previous else None


def starting_parameters(run: Run) -> Parameters:
    """What last time's tuning and review arrived at, except where a setting has changed since."""
    given, decisions = Parameters.of(run.settings), previous_decisions(run)
    if decisions is None:
        return given
    settable = set(Parameters.model_fields) & set(type(run.settings).model_fields)
    changes = {name: getattr(given, name) for name in settable if not unchanged(run, name)}
    if not unchanged(run, "purpose", "constraints"):
        changes["feature_focus"] = ""
    if changes.get("algorithm") == "dbscan":
        changes["k"] = None
    return decisions.parameters.but(**changes)


def unchanged(run: Run, *settings: str) -> bool:
    """Whether there is a previous run, and it had the same values for these settings."""
    previous = previous_run(run)
    now = run.settings.model_dump(mode="json")
    return previous is not None and all(
        previous.result["settings"].get(s) == now[s] for s in settings
    )


@lru_cache(maxsize=1)
def _opened(folder: Path, _modified: int) -> StoredRun:
    return open_run(folder)
