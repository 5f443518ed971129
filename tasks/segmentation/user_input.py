"""UserInput: what the user wants, whether from the questions, options, YAML or a deployment."""

from segmentry.skills.errors import UnclearInput
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.interview import VAGUE_BELOW
from segmentry.tasks.settings import Settings


class Intent(Result):
    target_entity: str
    business_purpose: str
    constraints: str
    n_clusters_requested: int | None
    must_have_clusters: list[str]


@agent("UserInput", "Noting what you asked for")
def collect_intent(context: AgentContext, warnings: list[str]) -> Intent:
    settings = context.settings
    if settings.data is None:
        raise UnclearInput("No data was given. Set 'data' to a file, a folder or a URL.", "data")
    purpose, doubts = settings.purpose or "", ""
    if not purpose:
        doubts = "Running with defaults: no purpose was given."
    elif len(purpose) < VAGUE_BELOW:
        doubts = "The purpose may be too vague to steer the segments."
    goal = f"; the purpose: {purpose.rstrip('.')}" if purpose else ", with no stated purpose"
    return intent_of(
        settings,
        Message(
            what_was_done=f"Segmenting {settings.entity or 'the entities in the data'}{goal}.",
            doubts=doubts,
            issues=warnings,
            metrics={"n_clusters_requested": settings.k, "must_have_clusters": settings.must_have},
            decided_by="user",
        ),
    )


def intent_of(settings: Settings, message: Message) -> Intent:
    return Intent(
        target_entity=settings.entity or "",
        business_purpose=settings.purpose or "",
        constraints=settings.constraints or "",
        n_clusters_requested=settings.k,
        must_have_clusters=settings.must_have,
        message=message,
    )
