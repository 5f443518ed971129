"""What a table's columns stand for: its main date, its keys, and the business terms they allow."""

from collections.abc import Sequence

from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.words import vocabulary

ORDERS = vocabulary("order invoice basket receipt transaction purchase booking")
LENGTHS = {"day": {"day": 1}, "week": {"week": 1, "day": 7}}
LENGTHS |= {"month": {"month": 1}, "year": {"year": 1, "age": 1, "month": 12}}
MONTHS = (
    "january february march april may june july august september october november december".split()
)
LEAVING = vocabulary("churn churned attrition exited")


def key_of(columns: Sequence[Column], kinds: frozenset[str]) -> Column | None:
    """The id of customers, orders or the like: 'Customer ID', or else 'Customer Name'."""

    def identifies(column: Column) -> bool:
        nouns = ["customer" if part == "cust" else part for part in names.nouns(column.name)]
        return len(nouns) == 2 and nouns[0] in kinds and nouns[1] in names.KEY_WORDS | {"name"}

    return min(filter(identifies, columns), key=lambda c: c.type != "id", default=None)


def main_times(columns: Sequence[Column]) -> list[Column]:
    """When a row happened: not when it was shipped, nor when its customer was born or joined."""
    times = [column for column in columns if column.type == "time"]
    entity = key_of(columns, names.PEOPLE)
    of_entity = names.BEGINNINGS - {"created", "creation", "start", "started"}
    for aside in (names.LATER, names.BIRTHS, of_entity if entity and not entity.unique else None):
        times = [t for t in times if not (aside and names.mentions(t.name, aside))] or times
    return times


def holds_years(column: Column) -> bool:
    ends = [end for end in (column.min, column.max) if isinstance(end, float)]
    return bool(ends) and column.whole and 1800 < min(ends) <= max(ends) < 2200


def calendar_parts(columns: Sequence[Column]) -> dict[str, Column]:
    """The columns that are called a year, a month or a day, and hold one."""

    def holds(part: str, column: Column) -> bool:
        if part == "month" and column.all_levels:
            return {level[:3].lower() for level in column.levels} <= {m[:3] for m in MONTHS}
        ends = [end for end in (column.min, column.max) if isinstance(end, float)]
        most = 12 if part == "month" else 31
        is_part = bool(ends) and column.whole and 1 <= min(ends) <= max(ends) <= most
        return holds_years(column) if part == "year" else is_part

    return {
        part: column
        for part in ("year", "month", "day")
        for column in columns
        if part in (column.name.lower(), str(column.entry.label).lower()) and holds(part, column)
    }


def length_in(column: Column, unit: str) -> int | None:
    """How many of the column's own units make a day, week, month or year, if that is known."""
    nouns = names.nouns(column.name)
    if "tenure" in nouns and isinstance(column.max, float) and 60 < column.max <= 240:
        nouns = [*nouns, "month"]  # too long for years, and too short for days
    own = next((noun for noun in nouns if noun in LENGTHS or noun == "age"), "")
    return LENGTHS[unit].get(own)


def terms(columns: Sequence[Column]) -> dict[str, str]:
    """Patterns for business terms, and what each means in this table's columns."""

    def first(kinds: frozenset[str], is_flag: bool = False) -> str | None:
        fitting = (c for c in columns if (c.yes if is_flag else c.type == "number" and not c.yes))
        named = [c.name for c in fitting if set(names.nouns(c.name)) <= kinds | {"total", "is"}]
        return f"“{named[0]}”".replace("\\", "\\\\") if named else None

    money, left = first(names.TOTALS), first(LEAVING, is_flag=True)
    profit = next((f"“{c.name}”" for c in columns if names.nouns(c.name) == ["profit"]), None)
    known = {}
    if money and key_of(columns, ORDERS):
        known[r"(?:order|basket) (?:value|total)"] = f"{money} of orders"
        known[r"(?<=orders )(?:(?:are|were) )?worth"] = f"with {money}"
        known[r"orders (over|under|above|below) ([$€£]?[\d,.]+k?)(?=\W*$| by| in \d)"] = (
            rf"orders with {money} \1 \2"
        )
        known["aov"] = f"average {money} of orders"
    if profit and money:
        known[r"(?:overall )?(?:profit )?margins?|(?<!to )profit ratio"] = f"{profit} / {money}"
    if profit:
        known[r"(most|least) profitable"] = rf"\1 {profit}"
        losing = "unprofitable|loss-making"
        known[rf"(?:are|were|is|was) (?:{losing}|losing money)|los[et] money|ma[dk]e a loss"] = (
            f"have negative {profit}"
        )
        known[r"(?:are|were|is|was) profitable"] = f"have positive {profit}"
        known[rf"(?:{losing}) ([\w-]+)"] = rf"\1 with negative {profit}"
        known[r"profitable ([\w-]+)"] = rf"\1 with positive {profit}"
    if discount := first(vocabulary("discount")):
        known["discount rates?"] = discount
        known["(?:are|were) discounted"] = f"have {discount} > 0"
        known[r"discounted ([a-z]+)"] = rf"\1 with {discount} > 0"
    counts = [c.name for c in columns if c.whole and names.nouns(c.name) == ["sale"]]
    goods = (names.THINGS | names.KINDS) - vocabulary("region country city state store shop branch")
    has_goods = any(names.mentions(column.name, goods) for column in columns)
    if counts and calendar_parts(columns) and not has_goods:  # then any word for them will do
        after = "|".join(f"(?<={word} )" for word in r"many of total most fewer more by \d".split())
        known[rf"(?:{after})[a-z]+s (?:were )?sold"] = f"“{counts[0]}”"
    worth = money or first(names.PRICES)
    if worth and not any(names.mentions(column.name, names.QUANTITIES) for column in columns):
        known[r"(?<=total )(?:value|worth)"] = worth
    years = [time.max for time in main_times(columns)] or [
        part.max for name, part in calendar_parts(columns).items() if name == "year"
    ]
    if len(years) == 1:
        known[r"(?<=in )the (?:latest|most recent) year"] = str(years[0])[:4]
    if left:
        known["retention rate"] = f"percentage of rows that are not {left}"
        known["retained|stayed"] = f"not {left}"
    return known
