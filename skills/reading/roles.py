"""Which column plays which part, by name and by content."""

from datetime import datetime
from typing import Literal

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.keys import entity_noun, find_entity
from segmentry.skills.reading.table import (
    EXACT_ROWS,
    MAX_LEVELS,
    MAX_UNREADABLE,
    Column,
    ColumnType,
    Table,
)

NONE = "none"  # given for a role, says that no column plays it
STATIC_SHARE = 0.95  # of entities with several rows: a few customers move, and country is static
ENTITIES_SAMPLED = 5_000


class Choices(Frozen):
    """What the user said about roles."""

    entity: str | None = None
    entity_column: str | None = None
    time_column: str | None = None
    value_column: str | None = None
    category_column: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def types(self) -> dict[str, ColumnType]:
        """The types that these choices imply, for the reader."""
        types: dict[str, ColumnType] = dict.fromkeys(self.category_column, "category")
        value = self.value_column or ""
        types |= {factor.strip(): "number" for factor in [value, *value.split("*")]}
        return types | {self.time_column or "": "time", self.entity_column or "": "id"}


class Roles(Frozen):
    kind: Literal["events", "table"]
    noun: str  # the entities, in the plural
    entity: str | None
    time: str | None = None
    value: tuple[str, ...] = ()  # one column, or two to multiply
    categories: tuple[str, ...] = ()  # these four vary among an entity's events
    measures: tuple[str, ...] = ()
    items: tuple[str, ...] = ()  # keys of other things, such as products
    attributes: tuple[str, ...] = ()  # one value an entity
    reasons: dict[str, str]

    @property
    def value_name(self) -> str | None:
        return "*".join(self.value) or None

    def in_words(self) -> str:
        parts = {"entity": self.entity or "the row", "time": self.time, "value": self.value_name}
        parts["categories"] = ", ".join(self.categories)
        return " ".join(f"{role.capitalize()}: {name}." for role, name in parts.items() if name)

    def entity_sql(self, table: Table) -> str:
        """An id is text, and a whole number has no '.0'."""
        if self.entity is None:
            return "(row_number() OVER (ORDER BY file_row_number))::VARCHAR"
        is_number = table.column(self.entity).min is not None
        return f"{sql.name(self.entity)}{'::HUGEINT::VARCHAR' if is_number else ''}"


def find_roles(
    db: sql.Connection, table: Table, choices: Choices, earlier: Roles | None = None
) -> Roles:
    """The roles of an `earlier` run stand where the user chose none and they still fit."""
    if earlier:
        stood = {
            "entity_column": [earlier.entity],
            "time_column": [earlier.time],
            "value_column": earlier.value,
        }
        choices = choices.model_copy(
            update={
                role: "*".join(map(str, columns))
                for role, columns in stood.items()
                if getattr(choices, role) is None
                and columns
                and set(columns) <= set(table.names) - set(choices.exclude)
            }
        )
    excluded = {table.column(name, "--exclude").name for name in choices.exclude}
    declared = [table.column(name, "--category-column") for name in choices.category_column]
    usable = [c for c in table.columns if c.name not in excluded and c.type != "empty"]
    entity, why = _entity(db, table.model_copy(update={"columns": usable}), table, choices)
    reasons = {"entity": why}
    others = [column for column in usable if column.name != entity and column.distinct > 1]
    varying = _varying(db, table, entity, others) if entity else {}
    noun = entity_noun(entity, choices.entity)
    describing = [column for column in others if column.type in ("number", "time", "category")]
    time, reasons["time"] = _time(table, [c for c in usable if c.name in varying], choices)
    changing = [c for c in describing if varying.get(c.name, 0) > 1 - STATIC_SHARE]
    value, reasons["value"] = _value(table, changing, choices)

    if not any(column.name in varying for column in describing):
        attributes = tuple(column.name for column in describing)
        reasons = {"entity": why}
        return Roles(kind="table", noun=noun, entity=entity, attributes=attributes, reasons=reasons)

    unused = [column for column in others if column.name in varying]
    if not (time or choices.time_column):
        _refuse_misreading(unused, names.DATES - {"day", "at"}, "dates", "--time-column")
    if not (value or choices.value_column):
        _refuse_misreading(unused, names.TOTALS | names.PRICES, "numbers", "--value-column")
    for column in filter(None, [time, *value]):
        require_readable(table, column)
    for column in declared:
        if column.distinct > MAX_LEVELS:
            raise InputError(
                f"--category-column {column.name!r} has about {column.distinct:,} levels; the "
                f"limit is {MAX_LEVELS:,}. Choose a coarser column."
            )
    categories = declared or [column for column in changing if column.type == "category"]
    in_roles = {column.name for column in [*filter(None, [time]), *value, *categories]}
    factors = value if len(value) > 1 else []
    return Roles(
        kind="events",
        noun=noun,
        entity=entity,
        time=time.name if time else None,
        value=tuple(column.name for column in value),
        categories=tuple(column.name for column in categories),
        measures=tuple(
            c.name for c in changing if c.type == "number" and (c not in value or c in factors)
        ),
        items=tuple(
            column.name
            for column in others
            if column.type == "id"
            and varying.get(column.name, 0) > 1 - STATIC_SHARE
            and not names.mentions(column.name, names.OCCASIONS)
            and column.distinct < table.rows / 2
        ),
        attributes=tuple(
            c.name for c in describing if c not in changing and c.name not in in_roles
        ),
        reasons=reasons,
    )


def require_readable(table: Table, column: Column) -> None:
    filled = table.rows - column.missing + column.unreadable
    if column.unreadable > MAX_UNREADABLE * filled:
        cure = "--dates" if column.type == "time" else "--decimal"
        raise InputError(
            f"{column.unreadable:,} of the {filled:,} filled cells of {column.name!r} cannot be "
            f"read as a {column.type}, such as {listing(column.examples)}. Mend them, declare them "
            f"with --missing, set {cure}, or choose another column."
        )


def _refuse_misreading(
    columns: list[Column], known: frozenset[str], kind: str, option: str
) -> None:
    """A log whose amounts or dates were read as labels must not go on as if it had none."""
    for column in columns:
        if (
            column.min is None
            and column.distinct > 20
            and known & set(names.nouns(column.name)[-1:])
        ):
            raise InputError(
                f"By its name {column.name!r} holds {kind}, but most of its cells cannot be read "
                f"so. {option} {column.name!r} shows examples; {option} none goes on without it."
            )


def _is_none(table: Table, choice: str | None) -> bool:
    return choice is not None and choice.casefold() == NONE and choice not in table.names


def _entity(
    db: sql.Connection, usable: Table, table: Table, choices: Choices
) -> tuple[str | None, str]:
    if _is_none(table, choices.entity_column):
        return None, "you said that each row is an entity"
    if choices.entity_column:
        return table.column(choices.entity_column, "--entity-column").name, "it was chosen"
    return find_entity(db, usable, choices.entity)


def _varying(
    db: sql.Connection, table: Table, entity: str, columns: list[Column]
) -> dict[str, float]:
    """For each column that does, the share of entities with several rows in which it varies."""
    key, owner = sql.name(entity), table.column(entity)
    if not columns or owner.distinct == table.rows - owner.missing <= EXACT_ROWS:
        return {}
    cells = [
        f"lower({sql.name(c.name)})" if c.type == "category" else sql.name(c.name) for c in columns
    ]
    differs = ", ".join(f"min({cell}) != max({cell}) AS d{n}" for n, cell in enumerate(cells))
    shares = ", ".join(f"avg(coalesce(d{n}, false)::INT)" for n in range(len(cells)))
    sampled = f"hash({key}) % {max(1, owner.distinct // ENTITIES_SAMPLED)} = 0"
    found = sql.row(
        db,
        f"""SELECT {shares} FROM (SELECT {differs} FROM {table.relation}
        WHERE {key} IS NOT NULL AND {sampled} GROUP BY {key} HAVING count(*) > 1)""",
    )
    return {column.name: share for column, share in zip(columns, found, strict=True) if share}


def _time(table: Table, varying: list[Column], choices: Choices) -> tuple[Column | None, str]:
    if _is_none(table, choices.time_column):
        return None, "you said that there is none"
    if choices.time_column:
        return table.column(choices.time_column, "--time-column"), "it was chosen"
    times = [c for c in varying if c.type == "time" and isinstance(c.min, datetime)]
    if not times:
        return None, "no column of dates varies among an entity's rows"
    later = frozenset("ship shipped delivery delivered due end updated modified return".split())
    best = min(times, key=lambda c: (names.mentions(c.name, later), c.missing > table.rows / 10))
    return best, "it is the first column of dates that varies among an entity's rows"


def _value(table: Table, changing: list[Column], choices: Choices) -> tuple[list[Column], str]:
    if _is_none(table, choices.value_column):
        return [], "you said that there is none"
    if chosen := choices.value_column:
        factors = [chosen] if chosen in table.names else chosen.split("*")
        return [table.column(factor, "--value-column") for factor in factors], "it was chosen"
    numbers = [column for column in changing if column.type == "number"]

    def named(known: frozenset[str], but: frozenset[str] = frozenset()) -> list[Column]:
        return [
            column
            for column in numbers
            if names.mentions(column.name, known)
            and not names.mentions(column.name, names.SIDE_AMOUNTS | but)
        ][:1]

    totals = named(names.TOTALS, names.QUANTITIES)
    prices, quantities = named(names.PRICES), named(names.QUANTITIES, names.PRICES)
    if totals:
        return totals, "its name is that of an amount"
    if prices and quantities:
        return quantities + prices, "quantity times price is the amount"
    if found := prices or named(names.MEASURES) or quantities:
        return found, "its name is that of a measure"
    if len(numbers) == 1:
        return numbers, "it is the only number that varies among an entity's rows"
    return [], "no number's name marks it as the amount, so each is a measure of its own"
