"""Related tables about the same entities: their roles, and their features' names and views."""

from collections.abc import Collection
from datetime import datetime

from segmentry.skills.reading import sql
from segmentry.skills.reading.amounts import likeliest_value
from segmentry.skills.reading.join_graph import OWNER, STATIC, JoinGraph
from segmentry.skills.reading.roles import MIN_FILLED, Roles
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.statistics import DESCRIBES, MIX, MIX_BY_VALUE, TIMING
from segmentry.skills.words import plural, singular, spoken

COVERED = (
    0.5  # of the entities: with fewer in a table, its shares and means would be mostly guesses
)
_BUILT = frozenset(
    "event_count days_since_last sum mean raw_mean typical positive_share negative_share pct_count "
    "pct_sum n_unique day_part weekday".split()
)
_OF_ITS_OWN_TIME = ("days_since_last", "day_part", "weekday")


def side_roles(
    join_graph: JoinGraph, name: str, table: Table, main: Roles, excluded: Collection[str]
) -> Roles:
    member = join_graph.member(name)
    columns = [c for c in table.used if c.name not in excluded and c.distinct > 1]
    roles = Roles(
        kind="table",
        noun=main.noun,
        entity=OWNER,
        reasons={},
        dictionary=main.dictionary,
        event=table.dictionary.table.row or singular(spoken(name)),
    )
    if member.kind in STATIC:
        told = [c for c in columns if c.type in ("number", "time", "category")]
        sparse = [c.name for c in told if c.missing > (1 - MIN_FILLED) * table.rows]
        return roles.but(attributes=[c.name for c in told], describing=sparse, since=member.dated)
    numbers, handed = [c for c in columns if c.type == "number"], join_graph.times(name)
    value = [c for c in numbers if c.role == "value"][:2] or likeliest_value(numbers, ())[0]
    return roles.but(
        kind="events",
        time=main.time if main.time in handed else member.dated or next(iter(handed), None),
        value=[column.name for column in value],
        categories=[c.name for c in columns if c.type == "category"],
        measures=[c.name for c in numbers if c not in value or len(value) > 1],
        items=[c.name for c in columns if c.type == "id" and c.distinct < table.rows / 2],
    )


def coverage(
    db: sql.Connection, side: Table, roles: Roles, main: Table, as_of: datetime | None
) -> float:
    """The share of the entities that have a row in the side by then."""
    owner = sql.name(OWNER)
    if roles.time:
        side = side.but(
            kept=f"({side.kept}) AND {sql.name(roles.time)} <= {sql.text(as_of)}::TIMESTAMP"
        )
    known = f"{owner} IN (SELECT {owner} FROM {side.relation} WHERE {owner} IS NOT NULL)"
    everyone = f"SELECT DISTINCT {owner} FROM {main.relation} WHERE {owner} IS NOT NULL"
    return float(sql.row(db, f"SELECT coalesce(avg(({known})::INT), 0) FROM ({everyone})")[0])


def side_feature(
    feature: Feature, name: str, roles: Roles, own_time: bool, covered: bool
) -> Feature | None:
    """Make a feature of the table alone one of the whole plan. None if it is not wanted."""
    statistic, view, label = feature.statistic, feature.view, feature.label
    if view and not covered and feature.row.when_absent != "0":
        view = DESCRIBES
    if roles.kind == "table":
        return feature.but(source=name, view=view)
    if statistic not in _BUILT or (statistic in _OF_ITS_OWN_TIME and not own_time):
        return None
    if view and feature.row.view not in (MIX, MIX_BY_VALUE):
        view = f"{name} {TIMING}" if view == TIMING else name
    if statistic == "days_since_last":
        label = f"days since the last {roles.event}"
    elif roles.event not in label and plural(roles.event) not in label:
        label += f" in {plural(roles.event)}"
    by_value = roles.value if statistic == "pct_sum" or feature.column == roles.value_name else ()
    return feature.but(
        name=f"{name}_{feature.name}", label=label, view=view, source=name, reads=by_value
    )
