"""What `features` and `modeler` both do first: read the target, split the rows, choose columns."""

from dataclasses import dataclass

from pydantic import Field

from segmentry.skills.errors import listing
from segmentry.skills.reading import names
from segmentry.skills.team.analysis.labelling import our_columns
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.prediction.encoding import (
    Encoding,
    Split,
    Task,
    fit_encoding,
    split_rows,
)
from segmentry.skills.team.prediction.leaks import Inputs, choose_inputs
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import COLUMN, NOUN
from segmentry.tasks.supervision.work import AgentContext
from segmentry.tasks.team.rows import Narrowed, sandbox_of, take_filter, unused

MAX_CELLS = 10_000_000  # of the rows that a model sees
MAX_ROWS = 200_000
_OURS = (
    r"predict\w*|forecast|classif\w+|regress\w*|modell?ing|models?|ml|machine learning|training"
    r"|retrain|leak\w*|encod\w+|one-hot|one hot|categoricals?|numeric(?:al)?|numbers|turned"
    r"|xgboost|logistic|linear|random forest|gradient boosting|importan\w+|drives?|drivers"
    r"|baseline|held-out|accuracy|auc|likely|likelihood|probability|away|gives?|giving|well"
)


class Learning(Narrowed):
    target: str | None = None
    task: Task | None = None
    only: list[str] = Field(default=[], description="The columns to learn from. Empty for all.")
    ignore: list[str] = []  # noqa: RUF012
    trust: list[str] = Field(default=[], description="Columns that the user says are no leak.")


def check_learning(order: Learning, sheet: Sheet) -> None:
    for name in filter(None, [order.target, *order.only, *order.ignore, *order.trust]):
        sheet.column(name)


def take_target(phrase: Phrase) -> str | None:
    cues = (
        rf"({COLUMN}) (?:as|is) (?:my |our )?(?:target|label|outcome)",
        rf"(?:target|label|outcome)(?: column| variable)?(?: is| =)? ({COLUMN})",
        rf"(?:predict\w*|forecast|classify|estimate|regress|drives?|drivers|leak\w*|away|gives?)"
        rf"(?: (?:of|for|whether|if|who|which|how|much|likely|{NOUN}|will|would|is|are|to|going"
        rf"|their|each))* ({COLUMN})",
        rf"({COLUMN}) (?:model|classifier|regressor|prediction|leakage)",
        r"(?:model|classifiers?|forest|xgboost|regressors?|regression|automl|h2o|features|modell?ing"
        rf"|leakage)s? (?:for |of |on |against )?({COLUMN})",
    )
    found = next(filter(None, map(phrase.take, cues)), None)
    return phrase.column(found[1]).name if found else None


def read_learning(phrase: Phrase, sheet: Sheet) -> Learning:
    def columns(pattern: str) -> list[str]:
        return phrase.take_names(after=rf"(?:{pattern})(?: columns?)?")

    target = take_target(phrase)
    ignore = columns(
        r"without(?: using)?|ignor(?:e|ing)|exclud(?:e|ing)|except|drop|leave out"
        r"|(?:do )?not (?:use|using)"
    )
    trust = columns(r"keep(?:ing)?|trust")
    only = columns(r"(?:from|using|based on|by|on|encode|scale|for|dummies for)(?: only| just)?")
    task: Task | None = "classification" if phrase.has(r"classif\w+") else None
    where = take_filter(phrase, sheet)
    phrase.discard(_OURS)
    unused(phrase)
    outcomes = [column.name for column in sheet.columns if names.is_outcome(column.name)]
    if target is None and len(outcomes) == 1 and outcomes[0] not in only:
        target = outcomes[0]
        phrase.readings.append(f"No target was named, so it is {target}.")
    return Learning(target=target, task=task, only=only, ignore=ignore, trust=trust, where=where)


@dataclass(frozen=True)
class Prepared:
    split: Split
    inputs: Inputs
    encoding: Encoding

    @property
    def notes(self) -> list[str]:
        return self.split.notes + self.inputs.notes


def _kin(sheet: Sheet, left_out: list[str], target: str) -> list[str]:
    """What the target was made from, and what was made from it or from a column left out."""
    given = {sheet.column(name).name for name in left_out}
    found = set(given)
    for recipe in reversed(sheet.recipes):
        found |= set(recipe.columns) if recipe.name == sheet.column(target).name else set()
    for recipe in sheet.recipes:
        found |= {recipe.name} if found & set(recipe.columns) else set()
    return [name for name in sheet.names if name in found - given]


def prepare(context: AgentContext, order: Learning, sheet: Sheet) -> Prepared:
    seed, most = context.settings.seed, min(MAX_ROWS, MAX_CELLS // len(sheet.columns))
    rows = sandbox_of(context).sample(sheet, most, seed)
    split = split_rows(rows, sheet, order.target, order.task, seed)
    # Segments were formed from all the rows, and perhaps from the target itself.
    ours = [name for name in our_columns(sheet) if name not in (*order.only, *order.trust)]
    kin = [] if order.target is None else _kin(sheet, [order.target, *order.ignore], order.target)
    inputs = choose_inputs(
        sheet, split, order.only, [*order.ignore, *ours, *kin], order.trust, seed
    )
    inputs.notes.extend(
        [f"Not used, as they tell of what is left out: {listing(kin)}."] * bool(kin)
    )
    if ours and order.target not in ours:
        inputs.notes.append(
            "The segments are not used: they were formed from the held-out rows too."
        )
    return Prepared(split, inputs, fit_encoding(split.train, inputs.columns))
