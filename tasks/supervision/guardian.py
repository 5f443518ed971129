"""Guardian: pick the parts of a thread's history that bear on the request."""

from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.words import FILLER, counted, singular, vocabulary, words
from segmentry.tasks.agent import agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.supervision.thread import Entry
from segmentry.tasks.supervision.work import AgentContext

LOOKED_AT, MOST = 80, 12  # entries
_NO_TOPIC = FILLER | vocabulary(
    "a an the by recap report write summarise summarize summary found finding far learned learnt "
    "conversation thread everything done"
)


class Relevant(Frozen):
    indices: list[int] = Field(max_length=MOST)


class Memory(Result):
    entries: list[Entry]


@agent("Guardian", "Recalling the conversation")
def recall(context: AgentContext, history: list[Entry]) -> Memory:
    request = context.settings.request or ""
    recent = [entry for entry in history if not (entry.step.implied or entry.empty)][-LOOKED_AT:]

    def check(reply: Relevant) -> None:
        if not set(reply.indices) <= set(range(len(recent))):
            raise ValueError(f"an index runs from 0 to {len(recent) - 1}")

    by_rule = _by_overlap(request, recent)
    evidence = {"request": request, "entries": dict(enumerate(e.for_model() for e in recent))}
    ask = "Which entries of the conversation bear on the request?"
    chosen = decide(context, Question(ask, evidence, by_rule, check)).indices or by_rule.indices
    done = f"Recalled {len(set(chosen))} of {counted(len(recent), 'earlier step')}."
    return Memory(
        entries=[recent[n] for n in sorted(set(chosen))], message=Message(what_was_done=done)
    )


def _by_overlap(request: str, entries: list[Entry]) -> Relevant:
    """Those that share most words with the request; the latest, if it names no topic."""
    topic = _stems(request)
    shared = [len(topic & _stems(f"{e.step.task} {e.step.worker} {e.said}")) for e in entries]
    ranked = sorted(range(len(entries)), key=lambda n: (-shared[n], -n))
    return Relevant(indices=[n for n in ranked if shared[n] or not topic][:MOST])


def _stems(text: str) -> set[str]:
    return {singular(word) for word in words(text) if word not in _NO_TOPIC} - _NO_TOPIC
