"""Guess what a row is: an event, a version, a copy or a snapshot; and whose it is."""

from collections.abc import Iterator
from itertools import permutations

from segmentry.skills.reading import names, sql
from segmentry.skills.reading.dictionary.question import Question, for_columns, for_table
from segmentry.skills.reading.keys import entity_noun
from segmentry.skills.reading.meaning.bookkeeping import is_loaders_time
from segmentry.skills.reading.meaning.outline import NEARLY_ALL, Outline
from segmentry.skills.reading.table import EXACT_ROWS, Column
from segmentry.skills.reading.vocabulary import known
from segmentry.skills.words import figure, singular

SHORT_LIFE = 0.15  # of the log's length
_CASELESS = r".+@.+|[0-9a-f-]{16,}"  # an e-mail address, or a hexadecimal id


def _keys(outline: Outline) -> list[Column]:
    """Those that may repeat. In a large table the count of distinct values is an estimate."""
    keys = [c for c in outline.of_type("id") if not c.unique or outline.table.rows > EXACT_ROWS]
    return sorted(keys, key=lambda column: -column.distinct)[:3]


def versions(outline: Outline) -> Iterator[Question]:
    """Each row of a key ends when the next begins, and the last has no end."""
    dates = [c for c in outline.table.columns if c.type in ("time", "empty")][:6]
    for begin, end in permutations(dates, 2):
        if begin.type == "time" and end.missing and not begin.missing:
            named = all(
                any(phrase in " ".join(names.nouns(column.name)) for phrase in known(entry))
                for column, entry in ((begin, "valid from"), (end, "valid to"))
            )
            keys = _keys(outline) + [outline.entity] * outline.is_log
            if named or any(_follow_on(outline, key, begin, end) for key in filter(None, keys)):
                count, rows, _ = outline.marked(f"{sql.name(end.name)} IS NOT NULL")
                said = {"valid_from": begin.name, "valid_to": end.name}
                yield Question(
                    finding=f"The rows are versions, which hold from {begin.name!r} to "
                    f"{end.name!r}. {rows} have an end."
                    if count
                    else "",
                    columns=[begin.name, end.name],
                    proposed=for_table(
                        "only the version that holds at the as-of time counts",
                        *said.values(),
                        **said,
                    ),
                    as_it_is=for_columns("each row is an event", *said.values(), role="feature"),
                    taken=True,
                )
                return


def _follow_on(outline: Outline, key: Column, begin: Column, end: Column) -> bool:
    if end.type != "time":
        return False
    start, stop = sql.name(begin.name), sql.name(end.name)
    following = f"lead({start}) OVER (PARTITION BY {sql.name(key.name)} ORDER BY {start})"
    joined, left_open = outline.row(
        f"""SELECT avg(coalesce(abs(epoch(next - {stop})) <= 86400, false)::INT)
                FILTER (next IS NOT NULL), avg(({stop} IS NULL)::INT) FILTER (next IS NULL)
        FROM (SELECT {stop}, {following} AS next FROM {outline.sample})"""
    )
    return bool(joined and joined > NEARLY_ALL and left_open > 0.5)


def copies(outline: Outline) -> Iterator[Question]:
    """A row's id comes again: with a later time of loading or of change, or with nothing new."""
    stamps = [
        column
        for column in outline.table.columns
        if column.type == "time"
        and column.distinct > 1
        and (is_loaders_time(outline, column) or names.mentions(column.name, known("changes")))
    ]
    stamps.sort(key=lambda column: not is_loaders_time(outline, column))
    content = [c.name for c in outline.columns if c not in stamps]
    fixed = [c.name for c in outline.of_type("time") if c not in stamps][:1]
    for key in (c for c in _keys(outline) if c.distinct > outline.table.rows / 10):
        is_own = key != outline.entity and (
            names.mentions(key.name, names.OCCASIONS) or names.nouns(key.name) == ["id"]
        )
        for stamp in [*stamps[:2], None]:
            # With a stamp, a row may have changed; but not when it happened, or whose it is.
            own = is_own and stamp is not None and bool(fixed)
            same = [*fixed, *[outline.entity.name if outline.entity else ""]] if own else content
            state = ", ".join(map(sql.name, filter(None, [key.name, *same])))
            keys, states, stamped, rows = outline.row(
                f"""SELECT count(DISTINCT {sql.name(key.name)}), count(DISTINCT hash({state})),
                    count(DISTINCT hash({sql.name(key.name)}, {sql.name((stamp or key).name)})),
                    count(*)
                FROM {outline.sample} WHERE {sql.name(key.name)} IS NOT NULL"""
            )
            if stamp:  # the lines of an order may each have been changed at a time of their own
                again = keys < stamped and (stamped == rows or is_loaders_time(outline, stamp))
                again &= is_own or is_loaders_time(outline, stamp)
            else:
                again = is_own and keys < rows
            if again and states == keys:
                yield _copied(
                    outline, key, stamp, is_sure=not own or _are_alike(outline, key, stamp)
                )
                return


def _are_alike(outline: Outline, key: Column, stamp: Column | None) -> bool:
    """Whether most of a key's rows agree in their amount, as an order's lines would not."""
    if not outline.money:
        return bool(stamp and is_loaders_time(outline, stamp))
    groups = f"""SELECT count(DISTINCT {outline.amount}) <= count(*) / count(DISTINCT
        {sql.name((stamp or key).name)}) AS alike FROM {outline.sample}
        GROUP BY {sql.name(key.name)} HAVING count(DISTINCT {sql.name((stamp or key).name)}) > 1"""
    return bool(outline.row(f"SELECT coalesce(avg(alike::INT), 0) > 0.5 FROM ({groups})")[0])


def _copied(outline: Outline, key: Column, stamp: Column | None, is_sure: bool) -> Question:
    cell, newest = sql.name(key.name), stamp.name if stamp else None
    place = f"rank() OVER (PARTITION BY {cell} ORDER BY {sql.name(newest or key.name)} DESC)"
    place = place if stamp else f"row_number() OVER (PARTITION BY {cell})"
    later = f"SELECT file_row_number FROM {outline.table.relation} WHERE {cell} IS NOT NULL"
    _, rows, effect = outline.marked(f"file_row_number IN ({later} QUALIFY {place} > 1)")
    how = f"an earlier {newest!r}" if newest else "nothing new"
    return Question(
        finding=f"{rows} repeat another row's {key.name!r}, with {how}.{effect}",
        columns=[newest or key.name],
        proposed=for_table(
            "each counts once" + ", in its newest state" * bool(newest),
            *filter(None, [newest]),
            key=key.name,
            newest=newest,
        ),
        as_it_is=for_table("every row counts", key=()),
        taken=is_sure,
    )


def snapshots(outline: Outline) -> Iterator[Question]:
    """Everyone has one row in every period, from their first to the last of the data."""
    entity, time = outline.entity, outline.time
    if not (entity and time and outline.is_log and 3 <= time.distinct <= outline.table.rows / 10):
        return
    when = sql.name(time.name)
    placed = f"SELECT *, dense_rank() OVER (ORDER BY {when} DESC) AS back FROM {outline.sample}"
    whole = "count(*) = max(back) AND count(DISTINCT back) = count(*)"
    each = f"SELECT {whole} AS whole FROM ({placed}) GROUP BY {sql.name(entity.name)}"
    if outline.row(f"SELECT avg(whole::INT) FROM ({each})")[0] < NEARLY_ALL:
        return
    finding = f"The rows are snapshots: each {entity.name!r} has one for every {time.name!r}."
    numbers = [c.name for c in outline.of_type("number") if c.distinct > 2]
    value = outline.money or (numbers if len(numbers) == 1 else [])
    idle = f"{sql.name(value[-1])} = 0" if value else "false"
    count, rows, _ = outline.marked(idle)
    if count and not names.mentions(value[-1], frozenset({"balance"})):
        yield Question(
            finding=f"{finding} In {rows}, {value[-1]!r} is 0.",
            columns=[time.name],
            proposed=for_table(
                "those periods are no activity", keep=f"{sql.name(value[-1])} IS NULL OR NOT {idle}"
            ),
            as_it_is=for_table("every row is an event", key=()),
            taken=True,
        )
    elif outline.money or any(names.mentions(n, frozenset({"balance"})) for n in numbers):
        yield Question(
            finding=f"{finding} Their amounts are added up over {time.distinct} periods.",
            columns=[time.name],
            proposed=for_table(
                "only the newest snapshot counts", time.name, key=entity.name, newest=time.name
            ),
            as_it_is=for_table("every row is an event", key=()),
            taken=False,
        )


def keys_in_two_cases(outline: Outline) -> Iterator[Question]:
    """Some ids, such as Salesforce's, do differ only in case."""
    if (entity := outline.entity) is None or entity.min is not None:
        return
    cell = sql.name(entity.name)
    counts = f"count(DISTINCT {cell}), count(DISTINCT lower({cell}))"
    caseless = f"avg(regexp_full_match(lower({cell}), {sql.text(_CASELESS)})::INT)"
    spelled, folded, share = outline.row(f"SELECT {counts}, {caseless} FROM {outline.sample}")
    if spelled > folded:
        spelled, folded = outline.row(f"SELECT {counts} FROM {outline.table.relation}")
        yield Question(
            finding=f"{entity.name!r} has {spelled:,} values, but {folded:,} if case is ignored.",
            columns=[entity.name],
            proposed=for_columns("they are read in lower case", entity.name, ignore_case=True),
            as_it_is=for_columns("each spelling is an entity", entity.name, ignore_case=False),
            taken=share > NEARLY_ALL,
        )


def devices(outline: Outline) -> Iterator[Question]:
    """Before a person signs in, their rows have only the id of a device."""
    if (entity := outline.entity) is None or not entity.missing:
        return
    for device in outline.of_type("id"):
        if device != entity and names.mentions(device.name, known("devices")):
            who, own = sql.name(entity.name), sql.name(device.name)
            known_devices = f"SELECT {own} FROM {outline.table.relation} GROUP BY 1"
            count, rows, _ = outline.marked(
                f"{who} IS NULL AND {own} IN ({known_devices} HAVING count(DISTINCT {who}) = 1)"
            )
            if count:
                yield Question(
                    finding=f"{rows} have no {entity.name!r}, but a {device.name!r} that was seen "
                    "with exactly one.",
                    columns=[entity.name],
                    proposed=for_columns("they are that one's", entity.name, filled_by=device.name),
                    as_it_is=for_columns("they are set aside", entity.name, filled_by="none"),
                    taken=False,
                )
                return


def short_lives(outline: Outline) -> Iterator[Question]:
    """For a case that lasts a week in a log of years, recency only says when it came."""
    entity, time = outline.entity, outline.time
    if not (entity and time and outline.is_log):
        return
    when = f"epoch({sql.name(time.name)}) / 86400"
    each = f"""SELECT min({when}) AS first, max({when}) AS last FROM {outline.sample}
        WHERE {sql.name(entity.name)} IS NOT NULL GROUP BY {sql.name(entity.name)}"""
    returning, life, span = outline.row(
        f"""SELECT avg((last > first)::INT), median(last - first) FILTER (last > first),
            quantile_cont(last, 0.99) - quantile_cont(first, 0.01) FROM ({each})"""
    )
    # A customer who has stopped buying may be won back, so when they last came still matters.
    who = entity_noun(entity.name, None)
    may_return = outline.money and singular(who) not in known("not spenders")
    if life and returning > 0.5 and span > 30 and life < SHORT_LIFE * span and not may_return:
        yield Question(
            finding=f"The {who} typically last {figure(life)} days, in a log of {span:,.0f}.",
            columns=[time.name],
            proposed=for_table("each is measured from its own start", clock="own"),
            as_it_is=for_table("recency and tenure follow the calendar", clock="calendar"),
            taken=True,
        )
