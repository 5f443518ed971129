"""One bounded loop for every team: route, run, record."""

from dataclasses import dataclass, field

from segmentry.skills.answers.answer import Status
from segmentry.skills.errors import InputError, NotUnderstood
from segmentry.tasks.supervision.supervisor import Roster, supervisor_of
from segmentry.tasks.supervision.thread import Entry
from segmentry.tasks.supervision.work import Run, Slots, Step, Work


@dataclass
class Outcome:
    slots: Slots
    status: Status = "answered"
    entries: list[Entry] = field(default_factory=list)
    works: list[Work] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: InputError | None = None  # that ended the work after some of it was done


def supervise(
    run: Run, roster: Roster, waiting: list[Step], slots: Slots, earlier: list[Entry]
) -> Outcome:
    choose, outcome, skipped = supervisor_of(roster), Outcome(slots), list[Step]()
    try:
        while True:
            routing = choose(run, waiting, outcome.entries, earlier, outcome.slots)
            step, waiting = routing.step, routing.waiting
            if step is None:
                break
            if len(outcome.works) == run.settings.max_steps:
                outcome.status, waiting = "capped", [step, *waiting]
                outcome.warnings.append(
                    f"Stopped at the cap of {len(outcome.works)} steps (--max-steps)."
                )
                break
            work = roster.workers[str(step.worker)].work(run, step, outcome.slots)
            if work.reroute:
                again = Step(task=step.task, worker=work.reroute, why=work.message.what_was_done)
                step, waiting = step.but(implied=True), [again, *waiting]
            elif work.empty:  # what follows would work on rows that were not meant
                skipped, waiting = waiting, []
            outcome.works.append(work)
            outcome.entries.append(Entry.of(run.settings.request or "", step, work))
            outcome.slots = work.slots
    except InputError as error:
        if isinstance(error, NotUnderstood):
            error = NotUnderstood(_with_examples(str(error), roster, run.settings.model))
        if all(entry.step.implied for entry in outcome.entries):
            raise error from None
        outcome.status, outcome.error, waiting = "stopped", error, []
        outcome.warnings.append(f"Stopped early. {str(error).splitlines()[0]}")
    if outcome.status == "answered" and outcome.works[-1].empty:
        outcome.status, waiting = "empty", skipped
    outcome.warnings += [f"Not done: {step.task}" for step in waiting]
    return outcome


def _with_examples(cause: str, roster: Roster, model: str | None) -> str:
    offer = "" if model else " With --model, a language model reads others."
    return "\n  ".join(
        [f"{cause}\nThe rules serve requests such as these.{offer}", *roster.examples]
    )
