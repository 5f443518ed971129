"""UserInput, again: a model rewords what the rules could not read, and the rules read that."""

from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.disclosure import is_excluded
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.goal import FEEDBACK, Wish
from segmentry.skills.segmentation.wishes.read import WishReader
from segmentry.tasks.agent import AgentContext, Run, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.precedent import precedent_of

ASK = (
    "Reword each clause in one of these forms, where one says the same: 'ignore X', 'keep X', 'by "
    "X', '4 segments', '3 to 5 segments', 'no segment over 30%', 'no segment under 5%'. X is one "
    "of the columns or views. A clause may have several entries. Leave out a clause that none "
    "fits, such as a filter on rows."
)


class Reworded(Frozen):
    clause: str
    plainly: str = Field(max_length=200)


class Rewording(Frozen):
    clauses: list[Reworded]


class Interpretation(Result):
    wishes: list[Wish]


def interpreted(run: Run, wishes: list[Wish], plan: Plan) -> list[Wish]:
    new = {wish.said for wish in wishes if wish.wants == "unknown"} - precedent_of(run).unknown
    # A purpose can only choose among columns, and a lone text leaves no choice.
    is_idle = len(plan.columns) < 2 and all(wish.source == "purpose" for wish in wishes)
    return (
        reword(run, wishes, plan).wishes if new and run.settings.model and not is_idle else wishes
    )


@agent("UserInput", "Reading your words")
def reword(context: AgentContext, wishes: list[Wish], plan: Plan) -> Interpretation:
    reader, unknown = WishReader(plan, FEEDBACK), [w.said for w in wishes if w.wants == "unknown"]

    def check(reply: Rewording) -> None:
        for each in reply.clauses:
            if each.clause not in unknown:
                raise ValueError(f"there is no clause {each.clause!r}")
            if {wish.wants for wish in reader.read(each.plainly)} & {"unknown"} or not each.plainly:
                raise ValueError(f"{each.plainly!r} is in none of the forms, or names no column")

    columns = [name for name in plan.columns if not is_excluded(name, context.settings.exclude)]
    evidence = {"clauses": unknown, "columns": columns[:150], "views": plan.views}
    reply = decide(context, Question(ASK, evidence, Rewording(clauses=[]), check))
    read: dict[str, list[Wish]] = {}
    for each in reply.clauses:  # one clause may say several things
        read.setdefault(each.clause, []).extend(reader.read(each.plainly))
    amended = []
    for wish in wishes:
        # A model's reading of a purpose guides a cut, and does not bind it.
        meant = [
            new.but(wants="cut_on") if (new.wants, wish.source) == ("only_on", "purpose") else new
            for new in read.get(wish.said, [])
        ]
        own = {"source": wish.source, "said": wish.said, "round": wish.round, "by_model": True}
        amended += [new.but(**own) for new in meant] or [wish]
    done = (
        f"A model reworded {len(read)} of {len(unknown)} clause(s) that the rules could not read."
    )
    return Interpretation(wishes=amended, message=Message(what_was_done=done))
