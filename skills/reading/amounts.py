"""Which number is a log's amount, and whether its rows add up."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from segmentry.skills.errors import listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.numbers import CURRENCIES
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.reading.vocabulary import known
from segmentry.skills.words import vocabulary, words

FEW_STATUSES = 30
UNPAID, PAID, GIVEN_BACK = known("unpaid"), known("paid"), known("given back")
_CONVERTED = vocabulary(f"converted base home {CURRENCIES.lower().replace('|', ' ')}") - {"try"}


class Counting(Frozen):
    """How the rows' amounts add up to what an entity paid."""

    unpaid: dict[str, list[str]] = {}  # noqa: RUF012 (by column, the levels that count as nothing)
    given_back: dict[str, list[str]] = {}  # noqa: RUF012 (and those that count against it)
    outflow: bool = False  # money that is spent has a minus sign

    @property
    def columns(self) -> list[str]:
        return [*self.unpaid, *self.given_back]

    def sql(self, amount: str) -> str:
        if self.outflow:
            return f"CASE WHEN {amount} < 0 THEN -({amount}) END"
        cases = [
            f"WHEN {amount} > 0 AND {_level(column)} IN ({sql.texts(levels)}) THEN {then}"
            for marked, then in ((self.unpaid, "NULL"), (self.given_back, f"-({amount})"))
            for column, levels in marked.items()
        ]
        return f"CASE {' '.join(cases)} ELSE {amount} END" if cases else amount


def _level(column: str) -> str:
    return f"lower({sql.name(column)}::VARCHAR)"


def is_money(value: Collection[str]) -> bool:
    return any(
        names.mentions(name, names.TOTALS | names.PRICES | names.OUTFLOWS - {"out"})
        for name in value
    )


def is_total(value: Collection[str]) -> bool:
    return any(names.mentions(name, names.TOTALS) for name in value)


def counting_by(levels: Mapping[str, Sequence[str]]) -> Counting:
    """From the levels of each column that may be a status."""

    def marked(marks: Callable[[str, str], bool]) -> dict[str, list[str]]:
        found = {
            column: list(dict.fromkeys(v.lower() for v in own if marks(column, v.lower())))
            for column, own in levels.items()
            if len(own) <= FEW_STATUSES
        }
        return {name: own for name, own in found.items() if 0 < len(own) < len(levels[name])}

    return Counting(unpaid=marked(_is_unpaid), given_back=marked(lambda _, v: _is_given_back(v)))


def likeliest_value(numbers: list[Column], repeated: Collection[str]) -> tuple[list[Column], str]:
    """Return one column, or two to multiply; and the reason."""

    def named(wanted: frozenset[str], but: frozenset[str] = frozenset()) -> list[Column]:
        found = [
            column
            for column in numbers
            if names.mentions(column.name, wanted)
            and not names.mentions(column.name, names.SIDE_AMOUNTS | {"refunded"} | but)
        ]
        return sorted(
            found, key=lambda c: (c.name in repeated, not names.mentions(c.name, _CONVERTED))
        )[:1]

    totals, spent = named(names.TOTALS, names.QUANTITIES), named(names.OUTFLOWS)
    prices, quantities = named(names.PRICES), named(names.QUANTITIES, names.PRICES)
    if spent and named(names.INFLOWS, names.OUTFLOWS) and is_money([spent[0].name]):
        return spent, "it is the money that goes out"
    # Lines' own amounts also say what the money went on, which their order's total cannot.
    if totals and not (totals[0].name in repeated and prices and quantities):
        return totals, "its name is that of an amount"
    if prices and quantities:
        return quantities + prices, "quantity times price is the amount"
    if found := prices or named(names.MEASURES) or quantities:
        return found, "its name is that of a measure"
    if len(numbers) == 1:
        return numbers, "it is the only number that varies among an entity's rows"
    return [], "no number's name marks it as the amount, so each is a measure of its own"


def audit_value(
    db: sql.Connection,
    table: Table,
    value: list[str],
    columns: list[Column],
    varying: Collection[str],
) -> tuple[Counting, list[str]]:
    """Return how to count the amounts, and warnings of what was done, or could not be."""
    if not is_money(value):
        return Counting(), []
    amount, title = " * ".join(map(sql.name, value)), repr("*".join(value))
    unpaid, given_back, warnings = dict[str, list[str]](), dict[str, list[str]](), []
    for column in columns:
        flag = column.type == "number" and (column.min, column.max, column.distinct) == (0, 1, 2)
        if not (flag or (column.type == "category" and column.distinct <= FEW_STATUSES)):
            continue
        cell = _level(column.name)
        query = f"SELECT {cell} AS level, count(*) FROM {table.relation} WHERE {amount} > 0"
        rows = dict(db.execute(f"{query} AND level IS NOT NULL GROUP BY 1 ORDER BY 1").fetchall())
        warnings += _unaddable(column.name, list(rows), value, title)
        marked = [level for level in rows if _is_unpaid(column.name, level)]
        back = [level for level in rows if _is_given_back(level)]
        for found, levels, how in (
            (unpaid, marked, "is not counted"),
            (given_back, back, "is subtracted"),
        ):
            if levels and column.name in varying and len(levels) < column.distinct:
                found[column.name] = levels
                warnings.append(
                    f"{title} {how} in {sum(map(rows.__getitem__, levels)):,} row(s) whose "
                    f"{column.name!r} is {listing(levels)}. --exclude {column.name!r} counts "
                    "them as paid."
                )
    warnings += [
        f"{column.name!r} was not subtracted from {title}. For what was kept, give "
        "--value-column a net amount."
        for column in columns
        if column.type == "number"
        and column.distinct > 2
        and column.name not in value
        and names.mentions(column.name, frozenset({"refund", "refunded"}))
    ]
    signs = f"SELECT count_if({amount} < 0) > count_if({amount} > 0) FROM {table.relation}"
    outflow = table.column(value[0]).min != 0 and bool(sql.row(db, signs)[0])
    if outflow:
        warnings.append(
            f"Most of {title} is negative, as on a bank statement, so its value is the money that "
            "goes out. --value-column chooses another column."
        )
    return Counting(unpaid=unpaid, given_back=given_back, outflow=outflow), warnings


def _is_given_back(level: str) -> bool:
    return " ".join(words(level)) in GIVEN_BACK


def _is_unpaid(column: str, level: str) -> bool:
    if level in ("true", "yes", "y", "1.0"):
        return bool(UNPAID & set(words(column)))
    if level in ("false", "no", "n", "0.0"):
        return set(words(column)) - {"is", "was"} <= PAID
    return bool(UNPAID & set(words(level))) and not {"partially", "partial", "not"} & set(
        words(level)
    )


def _unaddable(column: str, levels: list[str], value: list[str], title: str) -> list[str]:
    """What cannot be mended from the data alone."""
    coded = all(re.fullmatch(CURRENCIES, level.upper()) for level in levels)
    converted = any(names.mentions(name, _CONVERTED) for name in value)
    if (
        len(levels) > 1
        and (coded or names.mentions(column, frozenset({"currency", "ccy"})))
        and not converted
    ):
        return [
            f"{title} is in several currencies ({column!r}: {listing(levels)}), which were added "
            "as they are, so the values are wrong. Give --value-column an amount in one "
            "currency, or none."
        ]
    return []
