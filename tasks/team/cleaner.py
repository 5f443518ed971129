"""cleaner: typed steps that respect the user's constraints, with every change counted."""

import re

import pandas as pd

from segmentry.skills.team.analysis.cleaning import Cleaner, Cleaning
from segmentry.skills.team.analysis.display import size_of, tabulated
from segmentry.skills.team.requests.cleanups import cleaning_for, take_limits
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.routes import parts_of, worker_for
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.learning import take_target
from segmentry.tasks.team.rows import sandbox_of, sheet_for

ASK = "Which steps, in order, clean the table as the task says? Do only what it asks for."


@agent("cleaner", "Cleaning the table")
def clean(context: AgentContext, step: Step, slots: Slots) -> Work:
    box, (sheet, notes) = sandbox_of(context), sheet_for(step.task, slots)
    # From the user's own words, wherever they stand: a model's wording of the task may lose them.
    parts = parts_of(context.settings.request or step.task)
    words = " , ".join(p for p in parts if p == step.task or not re.match("keep|filter", p, re.I))
    limits = take_limits(Phrase.about(re.sub(r"[\[\]]", " ", words), sheet, stored_only=True))
    learning = (p for p in parts if worker_for(p, sheet.columns) in ("modeler", "features"))
    targets = {take_target(Phrase.about(part, sheet, stored_only=True)) for part in learning}
    own = Phrase.about(step.task, sheet, stored_only=True)
    limits = limits.but(targets=frozenset(filter(None, targets)) - set(own.names_in(own.text)))

    def by_rule() -> Cleaning:
        phrase = Phrase.about(step.task, sheet, stored_only=True)
        take_limits(phrase)
        cleaning = cleaning_for(phrase, sheet)
        notes.extend(phrase.readings)
        return cleaning

    def cleaned(cleaning: Cleaning) -> Cleaner:
        cleaner = Cleaner(box, sheet, limits)
        for one in cleaning.steps:
            cleaner.apply(one)
        return cleaner

    evidence = {"columns": sheet.outline()}
    cleaning = operation_for(context, step, Cleaning, by_rule, ASK, evidence, cleaned)
    cleaner = cleaned(cleaning)
    after, changes = cleaner.sheet, pd.DataFrame(change.model_dump() for change in cleaner.changes)
    cells = sum(change.count for change in cleaner.changes if "dropped" not in change.what)
    dropped = {
        "rows_dropped": sheet.rows - after.rows,
        "columns_dropped": len(sheet.columns) - len(after.columns),
    }
    done = (
        f"Changed {cells:,} cell(s), and dropped {dropped['rows_dropped']:,} row(s) and "
        f"{dropped['columns_dropped']} column(s). The table has {size_of(after)}."
    )
    notes += cleaner.notes
    if limits.untouched:
        notes.append(f"Left alone, as you asked: {', '.join(sorted(limits.untouched))}.")
    if gappy := [f"{c.name} ({c.missing:,})" for c in after.columns if c.missing]:
        notes.append(f"Gaps remain in {', '.join(gappy[:20])}{', …' * (len(gappy) > 20)}.")
    return finished(
        slots.working_on(after),
        cleaning,
        done,
        "" if changes.empty else tabulated(changes),
        notes=notes,
        metrics={"cells_changed": cells, **dropped},
        files={"table": after.path},
    )
