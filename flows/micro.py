"""One microscopy step on one file."""

from prefect import flow

from segmentry.flows.ask import respond
from segmentry.skills.answers.answer import Answer
from segmentry.skills.microscopy.images.choices import MicroStep
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.work import Step

AGENTS = {"match": "CrystalForge", "properties": "MatProphet"}  # the others are AnalyzerHub's tools


@flow(name="micro", persist_result=False)
def micro(step: MicroStep, settings: AskSettings) -> Answer:
    """Run one step on the settings' `image`, or on their `cif`."""
    operation = None if step in AGENTS else {"tool": step}
    only = Step(
        task=step, worker=AGENTS.get(step, "AnalyzerHub"), decided_by="user", operation=operation
    )
    return respond(settings.model_copy(update={"request": step}), [only], "micro")
