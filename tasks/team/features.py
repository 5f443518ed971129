"""features: encodings fitted on training rows only, and any column that gives the target away."""

import numpy as np
import pandas as pd

from segmentry.skills.reading.layout import unique_names
from segmentry.skills.storage.files import write_json
from segmentry.skills.team.analysis.display import tabulated
from segmentry.skills.words import counted
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished
from segmentry.tasks.team.learning import Learning, check_learning, prepare, read_learning
from segmentry.tasks.team.rows import sandbox_of, scope_of

SHOWN_COLUMNS = 40
HOW = {
    "number": "standardised; a gap takes the median",
    "time": "day, month and weekday, standardised",
    "category": "one-hot",
}


@agent("features", "Encoding the columns")
def encode(context: AgentContext, step: Step, slots: Slots) -> Work:
    ask = "Which columns are to be encoded, and for which target, if any?"
    scope = scope_of(context, step, slots, Learning, read_learning, ask, check_learning)
    if scope.nothing:
        return scope.nothing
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
