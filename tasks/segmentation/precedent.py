"""The way from a run to what it inherits."""

from segmentry.skills.segmentation.precedent import Precedent
from segmentry.tasks.agent import Run


def precedent_of(run: Run) -> Precedent:
    return Precedent(run.settings, run.previous)
