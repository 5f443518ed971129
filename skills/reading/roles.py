"""Which column plays which part, by name and by content."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import model_validator

from segmentry.skills.errors import InputError, UnclearInput, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.amounts import Counting, audit_value, likeliest_value
from segmentry.skills.reading.dictionary.entries import Dictionary
from segmentry.skills.reading.keys import REPEATS, entity_noun, find_entity
from segmentry.skills.reading.orders import find_orders
from segmentry.skills.reading.placeholders import placeholder_ids
from segmentry.skills.reading.table import (
    EXACT_ROWS,
    MAX_LEVELS,
    MAX_UNREADABLE,
    Column,
    ColumnType,
    Table,
)

NONE = "none"  # given for a role, says that no column plays it
CHOSEN = "it was chosen"
STATIC_SHARE = 0.95  # of entities with several rows: a few customers move, and country is static
MIN_FILLED = 0.1  # an emptier column would be mostly guesses
ENTITIES_SAMPLED = 5_000


class Choices(Frozen):
    """What the user said about roles."""

    entity: str | None = None
    entity_column: str | None = None
    time_column: str | None = None
    value_column: str | None = None
    order_column: str | None = None
    text_column: str | None = None
    weight_column: str | None = None
    category_column: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    describe_only: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """Those that an option gives a part."""
        single = (self.entity_column, self.time_column, self.order_column, self.text_column)
        value = (self.value_column or "").split("*")
        named = (*single, *value, *self.category_column, *self.describe_only)
        return [name.strip() for name in named if name and name != NONE]

    def over(self, table: Table) -> "Choices":
        """With the roles of the table's dictionary, where no option was given."""
        said = {}
        for role in ("entity", "time", "value", "order", "text"):
            found = [column.name for column in table.columns if column.role == role]
            if getattr(self, f"{role}_column") is None and found:
                if len(found) > (2 if role == "value" else 1):
                    raise InputError(
                        f"The dictionary gives {listing(found)} the role {role}. Give it to one."
                    )
                said[f"{role}_column"] = "*".join(found)
        return self.but(**said)

    def types(self) -> dict[str, ColumnType]:
        """The types that these choices imply, for the reader."""
        types: dict[str, ColumnType] = dict.fromkeys(self.category_column, "category")
        value = self.value_column or ""
        types |= {factor.strip(): "number" for factor in [value, *value.split("*")]}
        types[self.text_column or ""] = "text"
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
    order: str | None = None  # the key that the lines of one order share
    per_order: tuple[
        str, ...
    ] = ()  # figures of the order, which count once however many lines it has
    counting: Counting = Counting()
    nobody: tuple[str, ...] = ()  # ids that stand for no entity
    describing: tuple[str, ...] = ()  # attributes that cannot form segments
    warnings: tuple[str, ...] = ()
    dictionary: Dictionary = Dictionary()  # by the columns' names among all the tables
    worth: str | None = None  # the attribute of a table that was named as the value
    event: str = ""  # what a row of a related table is called
    since: str | None = None  # in a related table of attributes, when the row came to be
    text: str | None = None  # what was written, if segments are to follow it

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Its only words for columns were labels."""
        labels = {name: {"label": text} for name, text in stored.get("labels", {}).items()}
        return {"dictionary": {"columns": labels}} | stored

    @property
    def has_habits(self) -> bool:
        """Whether events are draws from an entity's habits. In a short life each is a fact."""
        return self.kind == "events" and not self.has_own_clock

    @property
    def has_own_clock(self) -> bool:
        return self.dictionary.table.clock == "own" and bool(self.time) and not self.event

    @property
    def columns(self) -> list[str]:
        """Those that every feature may depend on."""
        return [
            *filter(None, [self.entity, self.time, self.order, self.since]),
            *self.value,
            *self.counting.columns,
        ]

    @property
    def value_name(self) -> str | None:
        return "*".join(self.value) or None

    def only(self, columns: Collection[str]) -> "Roles":
        return self.but(attributes=tuple(name for name in self.attributes if name in columns))

    def in_words(self) -> str:
        parts = {"entity": self.entity or "the row", "time": self.time, "value": self.value_name}
        parts |= {"order": self.order, "text": self.text}
        parts["categories"] = ", ".join(self.categories)
        return " ".join(f"{role.capitalize()}: {name}." for role, name in parts.items() if name)

    def entity_sql(self, table: Table) -> str:
        """An id is text, and a whole number has no '.0'. With none, it is the user's row number."""
        if self.entity is None:
            return "(file_row_number + 1)::VARCHAR"
        numbered = table.column(self.entity).min is not None
        return self.somebody(sql.name(self.entity) + "::HUGEINT::VARCHAR" * numbered)

    def somebody(self, key: str) -> str:
        return (
            f"CASE WHEN {key} NOT IN ({sql.texts(self.nobody)}) THEN {key} END"
            if self.nobody
            else key
        )

    def cell_sql(self, column: str) -> str:
        """A column, with an order's figure on only one of its lines."""
        cell, order = sql.name(column), sql.name(self.order or "")
        if column not in self.per_order:
            return cell
        whose = f"{sql.name(str(self.entity))}, {order}"  # two shops may give out one number
        lines = f"PARTITION BY {whose} ORDER BY {cell} DESC NULLS LAST, file_row_number"
        line = f"row_number() OVER ({lines})"
        return f"CASE WHEN {order} IS NULL OR {line} = 1 THEN {cell} END"

    @property
    def value_sql(self) -> str:
        return self.counting.sql(" * ".join(map(self.cell_sql, self.value))) or "NULL::DOUBLE"


def find_roles(
    db: sql.Connection, table: Table, choices: Choices, earlier: Roles | None = None
) -> Roles:
    """The roles of an `earlier` run stand where the user chose none and they still fit."""
    choices = choices.over(table)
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
                and set(columns) <= {c.name for c in table.used} - set(choices.exclude)
            }
        )
    excluded = {table.column(name, "--exclude").name for name in choices.exclude}
    declared = [table.column(name, "--category-column") for name in choices.category_column]
    usable = [c for c in table.used if c.name not in excluded and c.type != "empty"]
    text, wrote = _text(table, usable, choices)
    keys = [column for column in usable if column.name != text]
    entity, why = _entity(db, table.model_copy(update={"columns": keys}), table, choices)
    dictionary = table.dictionary
    reasons = {"entity": why}
    noun = entity_noun(entity, choices.entity or _noun_of(dictionary.column(entity).label))
    reasons |= {"text": wrote} if wrote else {}
    nobody, warnings = (
        placeholder_ids(db, table, entity) if entity else ([], _skipped_rows(db, table))
    )
    known = Roles(
        kind="table",
        noun=noun,
        entity=entity,
        reasons=reasons,
        nobody=tuple(nobody),
        text=text,
        dictionary=dictionary,
    )
    others = [column for column in usable if column.name != entity and column.distinct > 1]
    varying = _varying(db, table, known, others) if entity else {}
    describing = [column for column in others if column.type in ("number", "time", "category")]
    warnings += _taken_for_ids(table, others)
    if not (text in varying or any(column.name in varying for column in describing)):
        numbers = {c.name.casefold(): c.name for c in describing if c.type == "number"}
        worth = numbers.get((choices.value_column or "").casefold())
        for option in ("time_column", "order_column", *["value_column"] * (not worth)):
            if (name := getattr(choices, option)) and not _is_none(table, name):
                table.column(name.split("*")[0], f"--{option.replace('_', '-')}")
                warnings.append(
                    f"--{option.replace('_', '-')} was not used: each entity has one row."
                )
        attributes, quiet, notes = _attributes(table, describing, entity)
        if (row := dictionary.table.row) and not choices.entity:
            known = known.but(noun=entity_noun(entity, row))
        return known.but(
            attributes=attributes, describing=quiet, worth=worth, warnings=warnings + notes
        )

    time, reasons["time"] = _time(db, table, [c for c in usable if c.name in varying], choices)
    if time is None and why == REPEATS and not names.is_key(str(entity)):
        warnings.append(
            f"Rows that share {entity!r} were taken for one entity's events, though they have no "
            "dates. If each row is an entity, give --entity-column none."
        )
    orders = None
    if not _is_none(table, choices.order_column):
        chosen = choices.order_column and table.column(choices.order_column, "--order-column")
        inner = [column for column in others if column.name in varying]
        orders = find_orders(
            db, table, str(entity), time.name if time else None, inner, chosen or None
        )
    repeated, order = (orders.repeated, orders.key) if orders else ([], None)
    describing = [column for column in describing if column.name != order]
    changing = [c for c in describing if varying.get(c.name, 0) > 1 - STATIC_SHARE]
    for column in (column for column in changing if column.role == "weight"):
        raise InputError(
            f"The weights in {column.name!r} vary among an entity's rows. Give one for each entity."
        )
    plain = [c for c in changing if c.role is None or choices.value_column]
    value, reasons["value"] = _value(table, plain, choices, repeated)
    if repeated:
        warnings.append(
            f"{listing(repeated)} is the same on every line of one {order!r}, and counts once for "
            "it. --order-column none counts every line."
        )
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
    static = [c for c in describing if c not in changing and c.name not in in_roles]
    attributes, quiet, notes = _attributes(table, static, None)
    counting, doubts = audit_value(
        db, table, [c.name for c in value], others, [c.name for c in changing]
    )
    return known.but(
        kind="events",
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
            and column.name != order
            and column.distinct < table.rows / 2
        ),
        attributes=attributes,
        reasons=reasons,
        order=order,
        per_order=orders.repeated + orders.once if orders else (),
        counting=counting,
        describing=quiet,
        warnings=warnings + doubts + notes,
    )


def _noun_of(label: str | None) -> str | None:
    """'Donor number' and 'donor' say what an entity is. 'Unique key of the record' does not."""
    said = [word for word in (label or "").split() if word.lower() not in names.KEY_WORDS]
    is_plain = 0 < len(said) <= 2 and names.NO_THINGS.isdisjoint(map(str.lower, said))
    return " ".join(said) if is_plain else None


def prose_in(columns: Iterable[Column]) -> list[str]:
    return [c.name for c in columns if c.type == "text" and not names.is_personal(c.name)]


def _text(table: Table, usable: list[Column], choices: Choices) -> tuple[str | None, str]:
    if _is_none(table, choices.text_column):
        return None, ""
    if choices.text_column:
        column = table.column(choices.text_column, "--text-column")
        if column not in usable:
            raise InputError(f"--text-column {column.name!r} is empty or excluded. Give another.")
        return column.name, CHOSEN
    prose = prose_in(usable)
    if not prose:
        return None, ""
    if table.sides or any(
        c.type in ("number", "time", "category") and c.distinct > 1 for c in usable
    ):
        return None, f"--text-column would segment by what is written in {listing(prose)}"
    if prose[1:]:
        question = (
            f"The table holds nothing but text. Say which of {listing(prose)} with --text-column."
        )
        raise UnclearInput(question, "text_column", prose)
    return prose[0], "the table holds nothing else"


def _attributes(
    table: Table, columns: list[Column], entity: str | None
) -> tuple[list[str], list[str], list[str]]:
    """Return the attributes, those of them that only describe, and warnings."""
    unsaid = [column for column in columns if column.role is None]
    recorded = [
        c.name for c in unsaid if names.BOOKKEEPING.fullmatch(" ".join(names.nouns(c.name)))
    ]
    is_survey = len(recorded) >= 3 or names.mentions(
        entity or "", frozenset({"response", "respondent", "submission"})
    )
    recorded = recorded * is_survey
    places = [c.name for c in unsaid if is_survey and names.mentions(c.name, names.COORDINATES)]
    sparse = [c.name for c in columns if c.missing - c.unreadable > (1 - MIN_FILLED) * table.rows]
    told = {
        "is about the response and not an answer, so it only describes segments. In a "
        "dictionary, the role 'feature' lets it form them.": recorded,
        "says where a respondent was, and is left out.": places,
        f"is over {1 - MIN_FILLED:.0%} empty, so it only describes segments.": sparse,
    }
    warnings = [f"{listing(found)} {why}" for why, found in told.items() if found]
    return [c.name for c in columns if c.name not in places], recorded + sparse, warnings


def _skipped_rows(db: sql.Connection, table: Table) -> list[str]:
    (skipped,) = sql.row(db, f"SELECT max(file_row_number) + 1 - count(*) FROM {table.relation}")
    told = (
        f"Entities are the data's row numbers. {skipped:,} blank or unused row(s) have no segment."
    )
    return [told] * bool(skipped)


def _taken_for_ids(table: Table, columns: list[Column]) -> list[str]:
    return [
        f"{c.name!r} has about {c.distinct:,} values and was taken for an id. --category-column "
        f"{c.name!r} gives its commonest ones features."
        for c in columns
        if c.type == "id"
        and 3 * c.distinct < table.rows - c.missing
        and not names.is_key(c.name)
        and not names.mentions(c.name, names.OCCASIONS)
    ]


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
        return table.column(choices.entity_column, "--entity-column").name, CHOSEN
    return find_entity(db, usable, choices.entity)


def _varying(
    db: sql.Connection, table: Table, roles: Roles, columns: list[Column]
) -> dict[str, float]:
    """For each column that does, the share of entities with several rows in which it varies."""
    key, owner = roles.entity_sql(table), table.column(str(roles.entity))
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


def _time(
    db: sql.Connection, table: Table, varying: list[Column], choices: Choices
) -> tuple[Column | None, str]:
    if _is_none(table, choices.time_column):
        return None, "you said that there is none"
    if choices.time_column:
        return table.column(choices.time_column, "--time-column"), CHOSEN
    times = [c for c in varying if c.type == "time" and isinstance(c.min, datetime)]
    times = [c for c in times if not names.mentions(c.name, names.BIRTHS)]
    if not times:
        return None, "no column of dates varies among an entity's rows"
    best = min(
        times, key=lambda c: (names.mentions(c.name, names.LATER), c.missing > table.rows / 10)
    )
    for finer in (
        c for c in times if c.has_clock and not best.has_clock and c.missing <= best.missing
    ):
        apart = f"abs(date_diff('day', {sql.name(best.name)}, {sql.name(finer.name)}))"
        (agreement,) = sql.row(db, f"SELECT avg(({apart} <= 1)::INT) FROM {table.relation}")
        if (agreement or 0) > STATIC_SHARE:  # a day apart is another time zone
            return finer, f"it is {best.name!r} with the time of day"
    return best, "it is the first column of dates that varies among an entity's rows"


def _value(
    table: Table, changing: list[Column], choices: Choices, repeated: list[str]
) -> tuple[list[Column], str]:
    if _is_none(table, choices.value_column):
        return [], "you said that there is none"
    if chosen := choices.value_column:
        factors = [chosen] if chosen in table.names else chosen.split("*")
        return [table.column(factor, "--value-column") for factor in factors], CHOSEN
    return likeliest_value([column for column in changing if column.type == "number"], repeated)
