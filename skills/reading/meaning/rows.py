"""Guess which rows and amounts do not count."""

import re
from collections.abc import Iterator

from segmentry.skills.errors import listing
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.dictionary.question import Question, for_columns, for_table
from segmentry.skills.reading.meaning.outline import NEARLY_ALL, Outline
from segmentry.skills.reading.table import NO, YES, Column
from segmentry.skills.reading.vocabulary import VOCABULARY, known
from segmentry.skills.words import figure, words

_FILLERS = known("flag fillers") | names.OCCASIONS | names.PEOPLE


def _subject(column: Column) -> list[str]:
    """'deleted', for is_deleted, _fivetran_deleted, isdeleted and deleted_at."""
    said = words(column.name)[column.name.startswith("_") and "_" in column.name.strip("_") :]
    return [word.removeprefix("is") for word in said if word not in _FILLERS]


def _is_one_of(column: Column, levels: tuple[str, ...] | list[str]) -> str:
    cell = sql.name(column.name)
    if column.type == "number":
        return f"{cell} = {1 if '1' in levels else 0}"
    return f"lower({cell}) IN ({sql.texts(levels)})"


def _is_flag(outline: Outline, column: Column) -> bool:
    levels = {level.removesuffix(".0") for level in outline.levels(column)}
    return bool(levels) and levels <= {*YES, *NO}


def marked_rows(outline: Outline) -> Iterator[Question]:
    """Rows that a flag, a date or a status marks as deleted, as a test or as a robot's."""
    for column in outline.columns:
        subject, cell = _subject(column), sql.name(column.name)
        for mark, said in VOCABULARY["marks"].items():
            marks, others, unsure = (set(said[k].split()) for k in ("is", "is not", "unsure"))
            is_sure = " ".join(words(column.name)) not in unsure
            if len(subject) == 1 and subject[0] in marks | others:
                if column.type == "time" and mark == "deleted":
                    condition = f"{cell} IS NOT NULL"
                elif _is_flag(outline, column):
                    condition = _is_one_of(column, YES if subject[0] in marks else NO)
                else:
                    continue
            elif names.mentions(column.name, known("statuses")) and column.type == "category":
                if not (levels := [level for level in outline.levels(column) if level in marks]):
                    continue
                condition = _is_one_of(column, levels)
                is_sure = not unsure.issuperset(levels) or not others.isdisjoint(
                    outline.levels(column)
                )
            else:
                continue
            if mark == "deleted" and subject[:1] and subject[0] in unsure:
                is_sure = False  # an archived order was still paid for
            yield from _left_out(outline, column, condition, f"marked as {mark}", is_sure)


def robots(outline: Outline) -> Iterator[Question]:
    """A browser's user agent says so, whatever the column is called."""
    for column in outline.of_type("category", "text"):
        cell = sql.name(column.name)
        first = f"(SELECT {cell} FROM {outline.table.relation} LIMIT 1000)"
        (agents,) = outline.row(f"SELECT avg(prefix({cell}, 'Mozilla/')::INT) FROM {first}")
        if (agents or 0) > 0.3:
            condition = f"regexp_matches(lower({cell}), {sql.text(VOCABULARY['robots'])})"
            yield from _left_out(outline, column, condition, "visits by robots", True)


def _left_out(
    outline: Outline, column: Column, condition: str, what: str, is_sure: bool
) -> Iterator[Question]:
    count, rows, effect = outline.marked(condition)
    # A mark that no row has yet is kept in mind for the data that is scored later.
    if count < outline.table.rows and (count or is_sure):
        keep = f"{sql.name(column.name)} IS NULL OR NOT {condition}"
        keep = f"{sql.name(column.name)} IS NULL" if column.type == "time" else keep
        yield Question(
            finding=f"By {column.name!r}, {rows} are {what}.{effect}" if count else "",
            columns=[column.name],
            proposed=for_table("they are left out", keep=keep),
            as_it_is=for_columns("they count", column.name, role="feature"),
            taken=is_sure,
        )


def lost_deals(outline: Outline) -> Iterator[Question]:
    """A deal that is lost or still open keeps its amount. A lost bet was paid all the same."""
    if not (outline.money and outline.is_log):
        return
    for column in outline.of_type("category", "number"):
        if _subject(column) == ["won"] and _is_flag(outline, column):
            won = _is_one_of(column, YES)
        elif levels := [level for level in outline.levels(column) if "won" in words(level)]:
            won = _is_one_of(column, levels)
        else:
            continue
        count, rows, effect = outline.marked(f"NOT coalesce({won}, false)")
        if 0 < count < outline.table.rows:
            yield Question(
                finding=f"By {column.name!r}, {rows} were lost or are not yet won.{effect}",
                columns=[column.name],
                proposed=for_columns("only what was won counts", outline.money[-1], only_if=won),
                as_it_is=for_columns("every amount counts", column.name, role="feature"),
                taken=any(names.mentions(c.name, known("sales pipeline")) for c in outline.columns),
            )
            return


def money_in(outline: Outline) -> Iterator[Question]:
    """Amounts that all have one sign, beside a column that says which way each went."""
    if not (outline.money and outline.is_log):
        return
    lowest = outline.table.column(outline.money[-1]).min
    if not isinstance(lowest, float) or lowest < 0:
        return
    few = [c for c in outline.of_type("category") if len(outline.levels(c)) > 1]
    for column in sorted(few, key=lambda column: column.distinct):
        inward, why = _by_the_balance(outline, column), "the balance rises by their amount"
        is_sure = bool(inward)
        if not inward and not names.mentions(column.name, known("cards")):
            entry = outline.dictionary.column(column.name)
            said = {level: {*words(entry.words(level))} for level in outline.levels(column)}
            inward = [level for level in said if said[level] & known("money in")]
            outward = [n for n in said if said[n] & known("money out") and n not in inward]
            # "Debit" and "credit" may be kinds of card, and "in store" is no direction.
            plain = all(said[level] <= known("money in") | {"money", "paid"} for level in inward)
            is_sure = plain and not any(said[level] & {"credit", "cr"} for level in inward)
            inward, why = inward if outward else [], "others say that it went out"
        if inward:
            condition, cell = _is_one_of(column, inward), sql.name(column.name)
            _, rows, effect = outline.marked(condition)
            yield Question(
                finding=f"{rows} look like money paid in: their {column.name!r} is "
                f"{listing(inward)}, and {why}.{effect}",
                columns=[column.name],
                proposed=for_columns(
                    "only the money that goes out is spending",
                    outline.money[-1],
                    only_if=f"{cell} IS NULL OR NOT {condition}",
                ),
                as_it_is=for_columns("both ways are added up", column.name, role="feature"),
                taken=is_sure,
            )
            return


def _by_the_balance(outline: Outline, column: Column) -> list[str]:
    """The levels under which another number rises by the amount, if it falls under the rest."""
    if not (outline.entity and outline.time):
        return []
    others = [c for c in outline.of_type("number") if c.name not in outline.money]
    who, when, amount = sql.name(outline.entity.name), sql.name(outline.time.name), outline.amount
    for balance in (c for c in others if c.distinct > outline.table.rows / 10):
        cell = sql.name(balance.name)
        step = f"{cell} - lag({cell}) OVER (PARTITION BY {who} ORDER BY {when}, file_row_number)"
        steps = f"""SELECT lower({sql.name(column.name)}) AS level, {step} AS step,
            abs(abs(step) - {amount}) < 0.01 * {amount} AS fits FROM {outline.sample}"""
        found = outline.db.execute(
            f"""SELECT level, avg((step > 0)::INT), count(*) FROM ({steps})
            WHERE fits AND level IS NOT NULL GROUP BY 1 ORDER BY 1"""
        ).fetchall()
        fitting = sum(count for *_, count in found) / sum(outline.levels(column).values())
        inward = [level for level, rises, _ in found if rises > NEARLY_ALL]
        one_way = all(max(rises, 1 - rises) > NEARLY_ALL for _, rises, _ in found)
        if fitting > 1 / 3 and one_way and 0 < len(inward) < len(found):
            return inward
    return []


def unlike_periods(outline: Outline) -> Iterator[Question]:
    """Some pay by the month and some by the year, and their amounts are about that far apart."""
    if len(outline.money) != 1 or outline.is_log:  # payments in a log add up as they are
        return
    lengths, (value,) = VOCABULARY["months in"], outline.money
    for column in outline.of_type("category"):
        bare = {n: re.sub(r"^(per|every|1)[ _]|\W", "", n) for n in outline.levels(column)}
        months = {level: float(lengths[word]) for level, word in bare.items() if word in lengths}
        if len(set(months.values())) < 2 or len(months) < len(bare):
            continue
        short, long = min(months, key=months.__getitem__), max(months, key=months.__getitem__)
        medians = (
            f"median({outline.amount}) FILTER ({_is_one_of(column, [n])})" for n in (long, short)
        )
        more, less = outline.row(f"SELECT {', '.join(medians)} FROM {outline.sample}")
        # Nearer, by their logarithms, to the ratio of the periods than to being equal.
        if more and less and more / less > (months[long] / months[short]) ** 0.5:
            cases = " ".join(f"WHEN {sql.text(n)} THEN 1 / {m:g}" for n, m in months.items())
            times = f"CASE lower({sql.name(column.name)}) {cases} END"
            yield Question(
                finding=f"{value!r} is for unlike periods: where {column.name!r} is {long!r}, it "
                f"is {figure(more / less)} times what it is for {short!r}.",
                columns=[column.name],
                proposed=for_columns("it is counted per month", value, times=times, unit="a month"),
                as_it_is=for_columns("it is taken as it is", column.name, role="feature"),
                taken=not names.mentions(value, frozenset({"total", "lifetime", *lengths})),
            )
