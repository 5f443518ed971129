"""evaluator: the last model's confusion matrix, curves or residuals, on its held-out rows."""

from pathlib import Path

from pydantic import Field

from segmentry.skills.display.markdown import escape
from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.team.analysis.display import tabulated
from segmentry.skills.team.analysis.sandbox import DATA
from segmentry.skills.team.prediction.evaluation import View, evaluate, usual_views
from segmentry.skills.team.prediction.predictor import Predictor
from segmentry.skills.team.requests.charts import DRAWING
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.routes import EVALUATING, VIEWS
from segmentry.skills.words import joined, sentence_case
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.rows import sandbox_of

_SPARE = "model curve curves last best test set held-out holdout generate produce create".split()


class Evaluation(Frozen):
    views: list[View] = Field(default=[], description="Empty for the usual ones.")


def take_views(phrase: Phrase) -> list[View]:
    return [view for view, said in VIEWS.items() if phrase.discard(said)]


@agent("evaluator", "Evaluating the model")
def evaluate_model(context: AgentContext, step: Step, slots: Slots) -> Work:
    def by_rule() -> Evaluation:
        phrase = Phrase(step.task, slots.table.columns if slots.table else ())
        views, target = take_views(phrase), Predictor(_trained(slots)).card.target
        phrase.discard(rf"{EVALUATING}|{DRAWING}")
        phrase.rewrite(
            r"@\w+", lambda found: "|" if phrase.names_in(found[0]) == [target] else None
        )
        phrase.finish(_SPARE)
        return Evaluation(views=views)

    ask = "Which views of the model does the task ask for?"
    return evaluation_of(context, slots, operation_for(context, step, Evaluation, by_rule, ask, {}))


def _trained(slots: Slots) -> Path:
    if slots.model is None or slots.held_out is None:
        raise InputError(
            "There is no model to evaluate. Train one first, as in: predict churn, then show the "
            "confusion matrix."
        )
    return slots.model


def evaluation_of(context: AgentContext, slots: Slots, order: Evaluation) -> Work:
    box, card = sandbox_of(context), Predictor(_trained(slots)).card
    assert slots.held_out is not None
    views, picture = order.views or usual_views(card.classes), context.folder / "evaluation.png"
    tables = evaluate(box.frame(f"FROM {DATA}", slots.held_out), card.classes, views, picture)
    shown = [f"{escape(sentence_case(v))}:\n\n{tabulated(rows)}" for v, rows in tables.items()]
    done = (
        f"The {joined(views)} of the model of {card.target} ({card.name}), on its "
        f"{slots.held_out.rows:,} held-out rows."
    )
    notes = ["Each row is predicted as its likeliest class."] * ("confusion matrix" in views)
    files = {"table": box.save(tables[views[0]], "evaluation").path, "evaluation": picture}
    return finished(slots, order, done, *shown, notes=notes, files=files, statistics=shown[0])
