"""features: new columns; or encodings fitted on training rows, and what gives the target away."""

import numpy as np
import pandas as pd
from pydantic import Field

from segmentry.skills.errors import InputError
from segmentry.skills.reading.layout import unique_names
from segmentry.skills.storage.files import write_json
from segmentry.skills.team.analysis.display import shown, size_of, tabulated
from segmentry.skills.team.analysis.engineering import Making, engineered
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.makings import MAKING, take_makings
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.words import counted, vocabulary
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished
from segmentry.tasks.team.learning import Learning, check_learning, prepare, read_learning
from segmentry.tasks.team.rows import Scope, sandbox_of, scope_of

SHOWN_COLUMNS = 40
HOW = {
    "number": "standardised; a gap takes the median",
    "time": "day, month and weekday, standardised",
    "category": "one-hot",
}


_SPARE = vocabulary(
    "add create make engineer generate build derive extract take apply transform new feature "
    "features model modelling modeling"
)


class Engineering(Learning):
    make: list[Making] = Field(default=[], description="New columns. With none, all is encoded.")


def _read(phrase: Phrase, sheet: Sheet) -> Engineering:
    if phrase.has(MAKING):
        make = take_makings(phrase)
        phrase.finish(_SPARE)
        return Engineering(make=make)
    return Engineering(**read_learning(phrase, sheet).model_dump())


def _check(order: Engineering, sheet: Sheet) -> None:
    check_learning(order, sheet)
    if order.make and order.where:
        raise InputError("New columns are made for all the rows. Filter in a step of its own.")


def _made(context: AgentContext, scope: Scope[Engineering], slots: Slots) -> Work:
    box = sandbox_of(context)
    after = engineered(box, scope.sheet, scope.order.make)
    made = [after.column(r.name) for r in after.recipes if r not in scope.sheet.recipes]
    listed = pd.DataFrame(
        [(c.name, ", ".join(c.levels[:12]) or f"{shown(c.min)} to {shown(c.max)}") for c in made],
        columns=["new column", "values"],
    )
    done = f"Made {counted(len(made), 'column')}. The table has {size_of(after)}."
    notes = [*scope.notes, "A model that learns from them makes them for new rows too."]
    slots, files = slots.working_on(after), {"table": after.path}
    return finished(slots, scope.order, done, tabulated(listed), notes=notes, files=files)


@agent("features", "Making features")
def encode(context: AgentContext, step: Step, slots: Slots) -> Work:
    ask = "Which columns are to be made? Or else, which are to be encoded, and for which target?"
    scope = scope_of(context, step, slots, Engineering, _read, ask, _check)
    if scope.nothing:
        return scope.nothing
    if scope.order.make:
        return _made(context, scope, slots)
    prepared = prepare(context, scope.order, scope.sheet)
    split, encoding, leaks = prepared.split, prepared.encoding, prepared.inputs.leaks
    encoded = encoding.apply(split.rows)
    ids = [column.name for column in scope.sheet.of_type("id")]
    sides = pd.Series(np.where(split.is_train, "train", "test"), name="split")
    target = split.rows[[split.target] if split.target else []]
    table = pd.concat([split.rows[ids], encoded, target, sides], axis=1)
    table.columns = unique_names(list(table.columns))[0]
    write_json(stored := context.folder / "encoding.json", encoding)
    done = (
        f"Encoded {counted(len(encoding.codings), 'column')} as "
        f"{counted(encoded.shape[1], 'feature')}, "
        f"fitted on {split.is_train.sum():,} training rows; {(~split.is_train).sum():,} are held "
        "out."
    )
    if split.target:
        done += f" {', '.join(leaks) or 'No column'} gives {split.target} away."
    ways = pd.DataFrame(
        [(c.column, HOW[c.kind]) for c in encoding.codings[:SHOWN_COLUMNS]],
        columns=["column", "encoding"],
    )
    files = {"table": sandbox_of(context).save(table, "features").path, "encoding": stored}
    notes = scope.notes + prepared.notes
    return finished(slots, scope.order, done, tabulated(ways), notes=notes, files=files)
