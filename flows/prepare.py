"""Everything before the search. Input that is unclear is escalated to a person, if there is one."""

from datetime import UTC, datetime

from segmentry.flows.people import ask_for_setting, reviewer_of
from segmentry.skills.errors import UnclearInput
from segmentry.skills.reading.dictionary.question import Question
from segmentry.skills.segmentation.goal import Goal
from segmentry.tasks.access import check_write_back, require_date
from segmentry.tasks.agent import Run, publish
from segmentry.tasks.message import Message
from segmentry.tasks.segmentation.attempt import Brief, Groundwork
from segmentry.tasks.segmentation.dataset_examiner import examine_dataset
from segmentry.tasks.segmentation.feature_engineer import engineer_features
from segmentry.tasks.segmentation.fingerprint import fingerprint_of
from segmentry.tasks.segmentation.interpreter import interpreted
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.segmentation.user_input import collect_intent
from segmentry.tasks.settings import Settings
from segmentry.tasks.waiting import waiting


def prepare(run: Run, warnings: list[str]) -> tuple[Run, Brief]:
    """Return the run, with any setting that a person had to supply, and its first brief."""
    started = datetime.now(UTC).isoformat()
    check_write_back(run.settings)
    asked: set[str] = set()
    while True:
        try:
            intent = collect_intent(run, warnings)
            profile = examine_dataset(run)
            if lines := _answers(run, profile.table.interpretation.told, asked):
                run = _with_setting(run, "dictionary", [*run.settings.dictionary, *lines])
                continue
            precedent = precedent_of(run)
            features = engineer_features(run, intent, profile, precedent.parameters.more_features)
            require_date(run.settings, features.covered.as_of)
            if reviewer_of(run.settings) == "terminal" and features.open_question:
                raise features.open_question.as_error()
        except UnclearInput as unclear:
            run = _escalate(run, unclear)
        else:
            run.workspace.record(Groundwork(intent=intent, profile=profile, started=started))
            wishes = interpreted(run, precedent.goal(features.plan).wishes, features.plan)
            return run, Brief(goal=Goal(wishes=wishes), parameters=precedent.parameters)


def _answers(run: Run, questions: list[Question], asked: set[str]) -> list[str]:
    """A person's answers to the open questions, as lines of a dictionary. Each is put once."""
    lines = []
    for question in (q for q in questions if not q.taken and q.text not in asked):
        answers = question.answers
        with waiting(run):
            unclear = UnclearInput(f"{question.text} Which is right?", "dictionary", [*answers])
            answer = ask_for_setting(run.settings, unclear)
        asked.add(question.text)
        if answer is None:  # nobody is there, so the rest stay open too
            asked.update(each.text for each in questions)
            break
        lines.append(answers[answer])
    return lines


def _escalate(run: Run, unclear: UnclearInput) -> Run:
    if unclear.setting == "data" and run.settings.data and reviewer_of(run.settings) == "form":
        raise unclear  # a pause would look like a review, and hold up the deployment's next runs
    with waiting(run):
        answer = ask_for_setting(run.settings, unclear)
    if answer is None:
        raise unclear
    value = [*run.settings.join, answer] if unclear.setting == "join" else answer
    return _with_setting(run, unclear.setting, value)


def _with_setting(run: Run, name: str, value: object) -> Run:
    settings = Settings.parse(run.settings.model_dump() | {name: value})
    done = f"Asked a person, who set {name} to {value!r}."
    publish(run, Message(agent="Orchestrator", what_was_done=done, decided_by="user"))
    fingerprint = fingerprint_of(settings) if name == "data" else run.fingerprint
    return run.model_copy(update={"settings": settings, "fingerprint": fingerprint})
