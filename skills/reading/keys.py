"""Find the column that names the entity."""

from dataclasses import dataclass

from segmentry.skills.errors import UnclearInput, listing
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.words import plural

MIN_KEYS = 20  # a column with no telling name needs this many values to be taken for a key
SPARSE = 0.2  # with more of its cells blank, the best-named key has fuller ones for rivals
_HANDLES = names.KEY_WORDS | {"name", "email", "mail", "address", "phone", "card", "unique"}
# How well a name fits, best first.
ASKED, PERSON, ACTOR, UNKNOWN, OCCASION_OR_THING = range(5)
REPEATS = "it is the key that repeats"


@dataclass(frozen=True)
class _Candidate:
    column: Column
    fit: int
    repeats: bool


def find_entity(db: sql.Connection, table: Table, entity: str | None) -> tuple[str | None, str]:
    """Return the entity's column, or None where rows are only numbered; and the reason."""
    asked = frozenset(names.nouns(entity or "")) - names.KEY_WORDS
    candidates = [candidate for column in table.columns if (candidate := _candidate(column, asked))]
    is_dated = any(column.type == "time" for column in table.columns)
    named = [candidate for candidate in candidates if candidate.fit <= ACTOR]
    if named:
        best = min(candidate.fit for candidate in named)
        equals = [candidate for candidate in named if candidate.fit == best]
        why = f"its name fits {entity!r}" if best == ASKED else "its name is that of an entity"
        equals = [candidate for candidate in equals if candidate.repeats] or equals
        gaps = min(candidate.column.missing for candidate in equals)
        if best != ASKED and gaps > SPARSE * table.rows:  # as when only some visitors sign in
            equals += [
                c
                for c in candidates
                if best < c.fit <= UNKNOWN
                and c.repeats
                and _is_key(c.column)
                and c.column.missing < gaps / 2
            ]
        return _one_of(db, table, equals), why

    unique = [candidate for candidate in candidates if not candidate.repeats]
    repeating = [candidate for candidate in candidates if candidate.repeats]
    lists_events = any(c.fit == OCCASION_OR_THING and _is_occasion(c.column) for c in candidates)
    if repeating and (is_dated or lists_events or not unique):
        keys = [c for c in repeating if c.fit == UNKNOWN and _is_key(c.column)]
        if keys:
            return _one_of(db, table, keys), REPEATS
        if lists_events or (is_dated and not unique):
            raise _unclear(repeating)
    for candidate in sorted(unique, key=lambda candidate: candidate.fit):
        if candidate.column.type == "id" and not _is_saved_index(candidate.column):
            return candidate.column.name, "it is a key with one row for each value"
    return None, "no column is a key, so each row is an entity, numbered from 1"


def names_an_entity(table: Table, entity: str | None) -> bool:
    """Whether some column's name says that it holds entities."""
    asked = frozenset(names.nouns(entity or "")) - names.KEY_WORDS
    return any((found := _candidate(c, asked)) and found.fit <= ACTOR for c in table.columns)


def _candidate(column: Column, asked: frozenset[str]) -> _Candidate | None:
    if column.type in ("time", "empty") or column.role not in (None, "entity", "order"):
        return None
    if column.type == "number" and not column.whole:
        return None
    nouns = {noun for noun in names.nouns(column.name) if not noun.isdigit()}
    subject = nouns - _HANDLES or nouns & names.OTHER_ACTORS
    repeats = not column.unique
    is_key = _is_key(column)
    many = column.distinct >= MIN_KEYS and (column.type != "number" or column.distinct > 100)
    only_subject = len(subject) == 1 or is_key  # "customer", "customer id", not "customer type"
    keyed_person = nouns & names.KEY_WORDS and subject & (names.PEOPLE | asked)
    if (is_key and column.type != "category") or many or (is_key and keyed_person):
        for fit, known in (ASKED, asked), (PERSON, names.PEOPLE), (ACTOR, names.OTHER_ACTORS):
            about_it = subject & known and not (subject - known) & (names.OCCASIONS | names.THINGS)
            if about_it and only_subject:
                return _Candidate(column, fit, repeats)
    if column.type == "number" or not (column.type == "id" or many):
        return None
    if column.type == "text" and (not repeats or not names.is_personal(column.name)):
        return None
    other = subject & (names.OCCASIONS | names.THINGS | names.CODES - {"uuid", "guid"})
    return _Candidate(column, OCCASION_OR_THING if other else UNKNOWN, repeats)


def _is_key(column: Column) -> bool:
    return column.type == "id" or names.is_key(column.name)


def _is_occasion(column: Column) -> bool:
    return names.mentions(column.name, names.OCCASIONS - {"row", "index", "unnamed", "record"})


def _is_saved_index(column: Column) -> bool:
    return names.mentions(column.name, frozenset({"unnamed", "index"})) and (
        column.form == "text" or column.min == 0
    )


def _one_of(db: sql.Connection, table: Table, candidates: list[_Candidate]) -> str:
    """Prefer ids to names; columns that tell the same entities apart are no rivals."""
    ids = [candidate for candidate in candidates if _is_key(candidate.column)] or candidates
    first = ids[0].column
    for rival in ids[1:]:
        one, other = sql.name(first.name), sql.name(rival.column.name)
        counts = f"count(DISTINCT {one}), count(DISTINCT {other}), count(DISTINCT ({one}, {other}))"
        both = f"{one} IS NOT NULL AND {other} IS NOT NULL"
        if len(set(sql.row(db, f"SELECT {counts} FROM {table.relation} WHERE {both}"))) > 1:
            raise _unclear(ids)
    return min((candidate.column for candidate in ids), key=lambda column: column.missing).name


def _unclear(candidates: list[_Candidate]) -> UnclearInput:
    found = [candidate.column.name for candidate in candidates]
    return UnclearInput(
        f"It is not clear which column names the entity to segment: {listing(found)}. Choose one "
        "with --entity-column, or give --entity-column none if each row is an entity.",
        "entity_column",
        [*found, "none"],
    )


def entity_noun(column: str | None, entity: str | None) -> str:
    """What to call the entities, in the plural."""
    if entity and entity.strip():
        *qualifiers, noun = entity.split()
        return " ".join([*qualifiers, plural(noun.lower())])
    known, said = names.PEOPLE | names.OTHER_ACTORS | names.THINGS | names.OCCASIONS, "record"
    match names.nouns(column or ""):
        case [stem, "id"] if len(stem) > 3 and stem.isalpha() and stem not in names.NO_THINGS:
            said = stem
    noun = next((noun for noun in names.nouns(column or "") if noun in known), said)
    spelled_out = {"cust": "customer", "acct": "account", "cc": "card", "email": "contact"}
    return plural(spelled_out.get(noun, noun))
