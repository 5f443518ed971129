"""--where, and the constraints that plainly name a level, as each table's own filter."""

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp

from segmentry.skills.errors import InputError, nearest
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.expressions import checked, columns_in, written
from segmentry.skills.reading.join_graph import STATIC, JoinGraph
from segmentry.skills.reading.table import Table
from segmentry.skills.words import singular, vocabulary, words

LEVELS = 1_000  # a column with more is not searched for a constraint's words
_ROWS = names.PEOPLE | names.OTHER_ACTORS | names.OCCASIONS | vocabulary("people data")
_KEEPING = r"(?:(?:use|keep|include) )?(?:only|just) (?P<what>.+)|(?P<before>.+) only"
_DROPPING = r"(?:no|without|exclude|excluding|ignore|leave out) (?P<what>.+)"


def may_filter(constraints: str | None) -> bool:
    return (
        re.search(r"(?i)\b(only|just|no|without|exclud|ignore|leave out)", constraints or "")
        is not None
    )


class Levels:
    """The levels of every column of categories."""

    def __init__(
        self, db: sql.Connection, join_graph: JoinGraph, tables: Mapping[str, Table]
    ) -> None:
        self.of: dict[str, list[str]] = {}
        self.columns = {
            " ".join(names.nouns(name)) for m in join_graph.members for name in m.columns
        }
        for member in join_graph.members:
            table = tables[member.name]
            for name, own in member.columns.items():
                column = table.column(own)
                if (
                    column.min is None
                    and column.distinct <= LEVELS
                    and (
                        column.type == "category"
                        or (member.kind == "lookup" and not names.is_personal(own))
                    )
                ):
                    query = (
                        f"SELECT DISTINCT {sql.name(own)} AS x FROM {table.relation} WHERE x IS "
                        "NOT NULL ORDER BY 1"
                    )
                    self.of[name] = [level for (level,) in db.execute(query).fetchall()]

    def condition(self, said: str, keep: bool) -> str | None:
        """For 'UK customers' or 'customers in France or Spain', if one column has them."""
        parts = said.split()
        counted = [singular(word.lower()) in _ROWS for word in parts]
        if counted[-1]:
            parts = parts[:-1]
        elif counted[0] and parts[1:2] in (["in"], ["from"]):
            parts = parts[2:]
        elif not keep or " ".join(names.nouns(said)) in self.columns:
            return None  # 'no wine' may be about rows, or about features
        wanted = re.split(r", *(?:and |or )?| and | or ", " ".join(parts))
        for asked in ([" ".join(parts)], wanted):
            found = {
                column: [level for group in groups for level in group]
                for column, levels in self.of.items()
                if all(groups := [[level for level in levels if _means(w, level)] for w in asked])
            }
            if len(found) == 1:
                ((column, levels),) = found.items()
                among = f"{sql.name(column)} IN ({sql.texts(levels)})"
                return among if keep else f"({sql.name(column)} IS NULL OR NOT {among})"
        return None


def _means(said: str, level: str) -> bool:
    said, parts = said.removeprefix("the "), words(level)
    initials = len(parts) > 1 and said == "".join(part[0] for part in parts).upper()
    return initials or (bool(parts) and said.casefold() == level.casefold())


def conditions_in(constraints: str, levels: Levels) -> Iterator[tuple[str, str]]:
    """Each clause that picks rows, with its SQL. A list of levels may hold commas itself."""
    for sentence in filter(None, map(str.strip, re.split(r"[;\n]|\.(?!\w)", constraints))):
        if condition := _condition(sentence, levels):
            yield sentence, condition
            continue
        for clause in map(
            str.strip,
            re.split(r",|\b(?:and|but)\b(?= +(?:only|no|without|exclude|ignore)\b)", sentence),
        ):
            if condition := _condition(clause, levels):
                yield clause, condition


def _condition(clause: str, levels: Levels) -> str | None:
    if found := re.fullmatch(_KEEPING, clause, re.IGNORECASE):
        return levels.condition(found["what"] or found["before"], keep=True)
    found = re.fullmatch(_DROPPING, clause, re.IGNORECASE)
    return levels.condition(found["what"], keep=False) if found else None


def filtered(
    join_graph: JoinGraph, where: str | None, said: dict[str, str], levels: Levels
) -> tuple[JoinGraph, list[str]]:
    """Each part of a condition that AND joins goes to the table that has its columns."""
    trees = [
        checked(text, "--where", join_graph.named) for text in filter(None, [where, *said.values()])
    ]
    parts = [p for tree in trees for p in (tree.flatten() if isinstance(tree, exp.And) else [tree])]
    static = [
        column
        for m in join_graph.sides
        if m.kind in STATIC
        for column in join_graph.columns(m.name)
    ]
    scopes = {join_graph.main.name: {*join_graph.columns(join_graph.main.name), *static}}
    scopes |= {
        m.name: set(join_graph.columns(m.name)) for m in join_graph.sides if m.kind not in STATIC
    }
    own: dict[str, list[str]] = {}
    for part in parts:
        if part.find(exp.AggFunc):
            raise InputError(
                f"--where picks rows, so it cannot hold an aggregate such as {written(part)}."
            )
        home = next(
            (name for name, scope in scopes.items() if scope.issuperset(columns_in(part))), None
        )
        if home is None:
            raise InputError(
                f"--where {written(part)} mixes the columns of two logs. Give each a condition of "
                "its own, joined by AND."
            )
        own.setdefault(home, []).append(f"({written(part)})")
    members = [m.but(where=" AND ".join(own.get(m.name, []))) for m in join_graph.members]
    columns = tuple(dict.fromkeys(column for part in parts for column in columns_in(part)))
    return join_graph.but(members=members, filtered=columns, said=said), [
        warning for part in parts for warning in _unseen(part, levels)
    ]


def _unseen(condition: exp.Expr, levels: Levels) -> Iterator[str]:
    """`status <> 'canceled'` quietly keeps every row that is 'Cancelled'."""
    for test in condition.find_all(exp.EQ, exp.NEQ, exp.In):
        if isinstance(test.this, exp.Column) and (known := levels.of.get(test.this.name)):
            for value in test.expressions or [test.expression]:
                if value and value.is_string and value.name not in known:
                    yield (
                        f"--where: no row's {test.this.name} is {value.name!r}. "
                        f"{nearest(value.name, known)}"
                    )
