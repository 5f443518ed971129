"""Values that stand for no value, and ids that stand for nobody."""

import re

from segmentry.skills.errors import listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table

CODES = {
    sign * int(code)
    for sign in (1, -1)
    for n in range(2, 10)
    for code in ("9" * n, "8" * n, "7" * n, "9" * (n - 1) + "8", "9" * (n - 1) + "7")
} | {-1, -7, -8, -9, -55, -66, *(-digit * 10**n for digit in range(1, 10) for n in range(2, 7))}
RECURS = 3
_NOBODY = r"(?i)guest|gast|anonymous|anon|walk.?in|cash|unregistered|unassigned|\(?not set\)?"
_MAYBE_NOBODY = r"[0-]*0|-1|-?9{3,}"
DOMINANT = 2  # times the rows of anyone else, for an id such as 0; five times that for any other


def missing_codes(db: sql.Connection, table: Table) -> list[str]:
    """Report values such as -200, or -77 and -88, that recur far from the rest of their column."""
    suspects: dict[tuple[float, ...], list[str]] = {}
    for column in table.used:
        if table.dictionary.column(column.name).missing is not None:
            continue
        if column.type != "number" or not {column.min, column.max} & CODES or column.distinct <= 3:
            continue
        cell = sql.name(column.name)
        is_code = f"{cell} IN ({', '.join(map(str, CODES))})"
        rest = f"FILTER (NOT {is_code})"
        query = (
            f"SELECT histogram({cell}) FILTER ({is_code}), min({cell}) {rest}, max({cell}) {rest}"
        )
        counts, low, high = sql.row(db, f"{query} FROM {table.relation}")
        if low is None:
            continue
        far = [c for c in counts if max(low - c, c - high) > (high - low) / 2 or c < 0 <= low]
        if sum(counts[code] for code in far) >= RECURS:
            suspects.setdefault(tuple(sorted(far)), []).append(column.name)
    warnings = []
    for codes, found in suspects.items():
        written = [f"{code:.15g}" for code in codes]
        cure = " ".join(f"--missing {f'{found[0]}={code}'!r}" for code in written)
        warnings.append(
            f"{' and '.join(written)} may stand for a missing value in {listing(found)}, and "
            f"counted as a number. To declare it, a column at a time: {cure}"
        )
    return warnings


def placeholder_ids(db: sql.Connection, table: Table, entity: str) -> tuple[list[str], list[str]]:
    """The ids under which many people were lumped together, and warnings."""
    column = table.column(entity)
    if column.distinct < 10 or column.distinct == table.rows - column.missing:
        return [], []
    key = sql.name(entity) + "::HUGEINT::VARCHAR" * (column.min is not None)
    counts = f"SELECT {key} AS id, count(*) AS n FROM {table.relation} GROUP BY 1"
    first = f"regexp_full_match(id, {sql.text(_NOBODY)}) DESC, n DESC, id"
    query = f"FROM ({counts}) WHERE id IS NOT NULL ORDER BY {first} LIMIT 10"
    top = dict(db.execute(query).fetchall())
    plain = [key for key in top if not re.fullmatch(f"{_NOBODY}|{_MAYBE_NOBODY}", key)]
    most = top[plain[0]] if plain else 0
    nobody = [
        key
        for key in top
        if key not in plain and (re.fullmatch(_NOBODY, key) or top[key] > DOMINANT * most)
    ]
    doubtful = [key for key in top if key not in (*plain, *nobody) and top[key] >= most > 1]
    doubtful += plain[:1] * (len(plain) > 1 and most > 5 * DOMINANT * top[plain[1]])
    warnings = [
        f"{top[key]:,} row(s) have {entity!r} {key!r}, which stands for nobody in particular. They "
        "are set aside."
        for key in nobody
    ]
    return nobody, warnings + [
        f"One {entity!r} has the most rows by far, {top[key]:,}. If it stands for guests, set it "
        # Unless it is such as 0 or -1, it may well be a person's.
        f"aside with --missing {entity + '=' + ('ID' if key in plain else key)!r}."
        for key in doubtful
    ]
