"""The supervisor: choose who works next. Which workers there are is a roster's business."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.team.requests.clauses import sql_in
from segmentry.tasks.agent import agent
from segmentry.tasks.decide import propose
from segmentry.tasks.message import Message, Result
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.thread import Entry
from segmentry.tasks.supervision.work import AgentContext, Run, Slots, Step, Work

FINISH = "finish"
ASK = (
    f"Choose the worker for the next step of the request, or '{FINISH}' if the steps done serve it "
    "or no worker can. Give as the task the request's own words for that step, with every "
    "condition. Prefer a table, unless a chart or a model is asked for. Data is loaded for you."
)


@dataclass(frozen=True)
class Worker:
    does: str
    work: Callable[[Run, Step, Slots], Work]


@dataclass(frozen=True)
class Roster:
    supervisor: str
    workers: Mapping[str, Worker]
    route: Callable[[str, Slots, AskSettings], str | None]  # the rules
    before: Callable[[Step, Slots, AskSettings], Step | None]  # what a step needs done first
    examples: Sequence[str]
    split: Callable[[str], list[str]]  # a request, into its steps


class Route(Frozen):
    worker: str
    task: str = Field(default="", max_length=1_000)
    reason: str = Field(default="", max_length=300)


class Routing(Result):
    step: Step | None  # None when the work is over
    waiting: list[Step]


def supervisor_of(
    roster: Roster,
) -> Callable[[Run, list[Step], list[Entry], list[Entry], Slots], Routing]:
    @agent(roster.supervisor, "Choosing the next step")
    def choose(
        context: AgentContext,
        waiting: list[Step],
        done: list[Entry],
        earlier: list[Entry],
        slots: Slots,
    ) -> Routing:
        step, rest = _by_rule(roster, context.settings, waiting, slots), waiting[1:]
        if step and (first := roster.before(step, slots, context.settings)):
            return _routing(first, waiting)  # it is routed again once its columns are known
        if step:
            settled = bool(waiting[0].worker or sql_in(step.task))
        else:  # steps that came already routed are all that was asked for
            settled = bool(done) and done[-1].step.decided_by in ("user", "replay")
        if not settled:
            reply = _by_model(context, roster, step, done, earlier, slots)
            if reply and reply.worker == FINISH:
                step, rest = None, waiting
            elif reply:
                serves = step and (step.worker in (None, reply.worker) or step.task == reply.task)
                rest = rest if serves else waiting
                # Where the rules agree, the user's own words stand: a rewording may lose a filter.
                agreed = step.task if step and step.worker == reply.worker else ""
                task = agreed or reply.task or str(context.settings.request)
                step = Step(task=task, worker=reply.worker, why=reply.reason, decided_by="model")
                if first := roster.before(step, slots, context.settings):
                    return _routing(first, [step, *rest])
            elif step:
                _require_routes(roster, context.settings, waiting, slots, context.issues)
        if step is None and all(entry.step.implied for entry in done):
            raise NotUnderstood(f"No worker serves {context.settings.request!r}.")
        return _routing(step, rest)

    return choose


def _routing(step: Step | None, waiting: list[Step]) -> Routing:
    said = f"Next is {step.worker}: {step.task}" if step else "Nothing is left to do."
    return Routing(step=step, waiting=waiting, message=Message(what_was_done=said))


def _by_rule(
    roster: Roster, settings: AskSettings, waiting: list[Step], slots: Slots
) -> Step | None:
    if not waiting or waiting[0].worker:
        return waiting[0] if waiting else None
    task = waiting[0].task
    return Step(task=task, worker=roster.route(task, slots, settings), why="Its words ask for it.")


def _require_routes(
    roster: Roster, settings: AskSettings, waiting: list[Step], slots: Slots, issues: list[str]
) -> None:
    """Refuse a later step now, before any work is spent on the earlier ones."""
    for step in waiting:
        worker = step.worker or roster.route(step.task, slots, settings)
        if worker is None:
            raise NotUnderstood(" ".join([f"No worker serves {step.task!r}.", *issues]))
        if slots.table is None or worker not in ("cleaner", "explorer", "charter", "features"):
            return  # what follows may name columns that are not known yet


def _by_model(
    context: AgentContext,
    roster: Roster,
    by_rule: Step | None,
    done: list[Entry],
    earlier: list[Entry],
    slots: Slots,
) -> Route | None:
    request, asked = str(context.settings.request), [e for e in done if not e.step.implied]

    def check(reply: Route) -> None:
        if reply.worker == FINISH:
            if by_rule and by_rule.worker and not asked:
                raise ValueError(f"nothing is done yet, and {by_rule.worker} can serve the request")
        elif reply.worker not in roster.workers:
            raise ValueError(f"the workers are {listing(roster.workers, 30)}")
        elif asked and reply.worker == asked[-1].step.worker:
            served = (entry.step.task.lower() for entry in asked)
            task = reply.task.lower()
            repeated = any(task in old or old in task for old in served)
            if not task or task not in request.lower() or repeated:
                raise ValueError(
                    f"{reply.worker} has just worked; it may go again only for another part of the "
                    "request, quoted as the task"
                )

    sheet = slots.table or slots.result
    given = context.settings.model_dump(exclude_defaults=True).keys()
    evidence = {
        "request": request,
        "workers": {name: worker.does for name, worker in roster.workers.items()},
        "given": sorted(given & {"data", "db", "run", "image", "papers", "cif"}),
        "columns": sheet.outline() if sheet else None,
        "earlier_in_this_conversation": [entry.for_model() for entry in earlier],
        "steps_done": [entry.for_model() for entry in done],
    }
    return propose(context, Route, ASK, evidence, check)
