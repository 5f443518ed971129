"""Tell how the data was read: in a few sentences, and as a dictionary that can be edited."""

from collections.abc import Iterator

from segmentry.skills.errors import listing
from segmentry.skills.reading.dictionary.entries import (
    DATA,
    MODEL,
    OPTION,
    RULES,
    ColumnEntry,
    Dictionary,
    Role,
    layered,
)
from segmentry.skills.reading.dictionary.files import as_yaml
from segmentry.skills.reading.dictionary.question import Interpretation
from segmentry.skills.reading.join_graph import JoinGraph
from segmentry.skills.reading.roles import CHOSEN, Roles
from segmentry.skills.reading.table import Table
from segmentry.skills.words import joined, singular, spoken

HEADING = (
    "What this data means. Correct it, and give it to --dictionary.",
    "Every key is optional, and what is left out is guessed. 'by' tells who said so.",
)
LISTED_LEVELS = 12


def account_of(roles: Roles, interpretation: Interpretation) -> list[str]:
    """What a row is, the chief roles, and all that the user said which changes the figures."""
    who = singular(roles.noun)
    if roles.kind == "table":
        key = f"named by {roles.entity!r}" if roles.entity else "known by its number"
        first = f"Each row is one {who}, {key}."
    else:
        row = roles.dictionary.table.row or "event"
        parts = [f"one {row} of the {who} in {roles.entity!r}"]
        parts += [f"dated by {roles.time!r}"] if roles.time else []
        parts += [f"worth {' times '.join(map(repr, roles.value))}"] if roles.value else []
        first = f"Each row is {joined(parts)}."
    weights = roles.dictionary.with_role("weight")
    weighted = [f"Shares and profiles are weighted by {listing(weights)}; counts are not."]
    changes = changes_by(interpretation.stated)
    return [first, *(weighted if weights else []), *changes, *_of_the_model(interpretation)]


def _of_the_model(interpretation: Interpretation) -> Iterator[str]:
    if worded := [n for n, e in interpretation.dictionary.columns.items() if MODEL in e.by]:
        yield (
            f"A language model said what {listing(worded, 4)} means. Check its words: they are "
            "marked 'by: model' in the dictionary."
        )
    for draft in interpretation.drafts.values():
        yield from (f"The language model asks. {question}" for question in draft.asked)


def changes_by(stated: Dictionary) -> Iterator[str]:
    for name, table in stated.tables.items():
        rows = "Rows" if name == DATA else f"Rows of {name}"
        if table.keep:
            yield f"{rows} count where {' and '.join(table.keep)}."
        if table.valid_from or table.valid_to:
            yield f"{rows} are versions, and the one that holds at the as-of time counts."
        if table.key:
            yield f"{rows} that share {listing(table.key)} count once."
        if table.clock == "own":
            yield "Each entity is measured from its own start."
    for name, column in stated.columns.items():
        if column.only_if:
            yield f"{name!r} counts only where {column.only_if}."
        if column.times:
            yield f"{name!r} is multiplied by {column.times}."
    if unused := stated.with_role("bookkeeping"):
        yield f"No part is played by {listing(unused)}."


def dictionary_used(
    roles: Roles, interpretation: Interpretation, join_graph: JoinGraph | None
) -> Dictionary:
    """With the roles that were found, and the labels that options gave."""
    found: dict[Role, tuple[str | None, ...]] = {
        "entity": (roles.entity,),
        "time": (roles.time,),
        "value": roles.value or (roles.worth,),
        "order": (roles.order,),
        "text": (roles.text,),
    }
    parts = {
        name: ColumnEntry(role=role, by=(OPTION if roles.reasons.get(role) == CHOSEN else RULES,))
        for role, names in found.items()
        for name in filter(None, names)
    }
    labelled = {n: e for n, e in roles.dictionary.columns.items() if OPTION in e.by and e.label}
    labels = {name: ColumnEntry(label=entry.label, by=entry.by) for name, entry in labelled.items()}
    layers = [_by_own_names(parts, join_graph), _by_own_names(labels, join_graph)]
    whole = interpretation.dictionary
    # A role that was stated keeps its author; one that an option overruled gives way.
    new = {n: e for n, e in layers[0].columns.items() if whole.column(n).role != e.role}
    return layered([whole, Dictionary(columns=new), layers[1]])


def _by_own_names(entries: dict[str, ColumnEntry], join_graph: JoinGraph | None) -> Dictionary:
    if join_graph is None or len(join_graph.members) == 1:
        return Dictionary(columns=entries)
    own = {
        name: f"{DATA if member.name == join_graph.given else member.name}.{column}"
        for member in join_graph.members
        for name, column in member.columns.items()
    }
    return Dictionary(columns={own[name]: entry for name, entry in entries.items() if name in own})


def written(dictionary: Dictionary, interpretation: Interpretation) -> str:
    return as_yaml(dictionary, _heading(interpretation), {})


def draft_of(table: Table, roles: Roles, levels: dict[str, list[str]]) -> str:
    """Every column has a line, with its name as a label and its codes as their own words."""
    blanks, notes = {}, {}
    for column in (c for each in (table, *table.sides.values()) for c in each.columns):
        if column.name[0] == "\t":
            continue
        is_told = column.type in ("number", "time", "category") and column.name not in roles.columns
        is_told &= column.role != "bookkeeping" and not column.choices
        codes = levels.get(column.name, []) if is_told and column.role != "scale" else []
        blanks[column.name] = ColumnEntry(
            label=spoken(column.name.rpartition(".")[2] if table.sides else column.name)
            if is_told and not (table.sides and "." in column.name)
            else None,
            levels={code: code for code in codes} if 0 < len(codes) <= LISTED_LEVELS else None,
            by=(RULES,),
        )
        ends = f", from {column.min:g} to {column.max:g}" if isinstance(column.min, float) else ""
        notes[column.name] = ColumnEntry(label=f"{column.type}, {column.distinct:,} values{ends}")
    used = dictionary_used(roles, table.interpretation, table.join_graph)
    comments = _by_own_names(notes, table.join_graph).columns
    return as_yaml(
        used.over(_by_own_names(blanks, table.join_graph)),
        _heading(table.interpretation),
        {name: str(entry.label) for name, entry in comments.items()},
    )


def _heading(interpretation: Interpretation) -> list[str]:
    lines = list(HEADING)
    for question in interpretation.told:
        lines += ["", f"{'Guessed' if question.taken else 'OPEN QUESTION'}: {question.text}"]
        lines += [
            f"  {'Or' if place else 'Now'} {words}: {line}"
            for place, (words, line) in enumerate(question.answers.items())
        ]
    told = list(_of_the_model(interpretation))
    return [*lines, *(["", *told] if told else []), ""]
