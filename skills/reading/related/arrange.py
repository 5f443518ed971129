"""Give each table its place: find the entity, then grow the tree of joins from the main table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from segmentry.skills.errors import InputError, UnclearInput, listing
from segmentry.skills.reading import amounts, names
from segmentry.skills.reading.join_graph import STATIC, JoinGraph, Kind, Member
from segmentry.skills.reading.keys import find_entity, names_an_entity
from segmentry.skills.reading.related.joins import BY_VALUES, DOUBTFUL, Join, Joiner, is_own_key
from segmentry.skills.reading.roles import NONE, Choices
from segmentry.skills.reading.table import Table

MAX_HOPS = 3
NEARLY = 0.9  # of rows, for a key with a few duplicates; and of entities, for their own table
_ORIGINS = ("stated", "declared", "found")
Key = tuple[str, str]  # a table and a column
Placed = dict[str, tuple[Kind, Join]]


@dataclass
class Arranger:
    joiner: Joiner
    given: str
    choices: Choices
    chosen: Sequence[str]  # the tables that were asked for by name
    warnings: list[str] = field(default_factory=list)

    @property
    def tables(self) -> Mapping[str, Table]:
        return self.joiner.tables

    def join_graph(self) -> JoinGraph:
        main, entity = self.given, self._entity()
        placed = self._grown(main, entity)
        if entity and entity[0] == main and self._is_unique(main, entity[1:]):
            # The data is the entities' own table. Their behaviour is read from the best log.
            logs = [
                j for kind, j in placed.values() if kind == "log" and self._dated(j.table, kind)
            ]
            if log := max(logs, key=self._merit, default=None):
                self.joiner.known += [log, log.turned()]
                main, entity = log.table, (log.table, log.keys[0])
                placed = self._grown(main, entity, log.turned())
        self._account_for_the_rest(main, placed, entity)
        return JoinGraph(
            members=list(self._members(main, placed, entity)), given=self.given, entity=entity
        )

    def _entity(self) -> Key | None:
        """In the data itself, or else in a lookup, as an order's lines have their customer."""
        given, wanted, noun = (
            self.tables[self.given],
            self.choices.entity_column
            or next(iter(self.tables[self.given].dictionary.with_role("entity")), None),
            self.choices.entity,
        )
        if wanted and wanted.casefold() == NONE and wanted not in given.names:
            return None
        if not wanted:
            kinds = names.PEOPLE | names.OTHER_ACTORS | frozenset(names.nouns(noun or ""))
            own = [c for c in given.columns if c.unique and is_own_key(self.given, c)]
            if own and kinds.intersection(names.nouns(self.given)[-1:]):
                return self.given, own[0].name
        for name in self._with_lookups():
            table = self.tables[name]
            for column in table.names if wanted else ():
                if str(wanted).strip().casefold() in (
                    column.casefold(),
                    f"{name}.{column}".casefold(),
                ):
                    return name, column
            if not wanted and names_an_entity(table, noun):
                return name, str(find_entity(self.joiner.db, table, noun)[0])
        if wanted:
            given.column(wanted, "--entity-column")
        found = find_entity(self.joiner.db, given, noun)[0]
        return (self.given, found) if found else None

    def _with_lookups(self) -> Iterator[str]:
        yield self.given
        yield from self._grown(self.given, None, lookups_only=True)

    def _merit(self, log: Join) -> tuple[bool, int]:
        table = self.tables[log.table]
        value, _ = amounts.likeliest_value(table.of_type("number"), ())
        return bool(value) and amounts.is_money([column.name for column in value]), table.rows

    def _grown(
        self, main: str, entity: Key | None, own: Join | None = None, lookups_only: bool = False
    ) -> Placed:
        """Each table joins once, by its best way. `own` leads to the entities' own table."""
        placed: Placed = {own.table: ("entities", own)} if own else {}
        hops = {main: 0} | dict.fromkeys(placed, 1)
        while True:
            ways = [
                way
                for via in hops
                for table in self.tables
                if table not in hops and hops[via] < MAX_HOPS
                for join in self.joiner.between(via, table)
                if join.doubt < DOUBTFUL and (way := self._way(join, main, entity, placed))
                if way[0] == "lookup" or not lookups_only
            ]
            if not ways:
                return placed
            best = min(ways, key=lambda way: self._rank(way[0], way[1], hops))
            join = best[1]
            rivals = {
                str(other)
                for its_kind, other in ways
                if (other.via, other.table) == (join.via, join.table)
                and self._rank(its_kind, other, hops) == self._rank(*best, hops)
            }
            if len(rivals) > 1:
                raise _unclear(join.table, sorted(rivals), "can be joined in more than one way")
            placed[join.table], hops[join.table] = best, hops[join.via] + 1

    def _rank(self, kind: Kind, join: Join, hops: Mapping[str, int]) -> tuple[int, ...]:
        # A table with no date is better placed by its parent, whose date it then has.
        late = kind == "log" and not self._dated(join.table, kind)
        kinds = ("entities", "attributes", "lookup", "log", "children")
        sure = _ORIGINS.index(join.origin), join.doubt >= BY_VALUES
        return *sure, late, kinds.index(kind), join.doubt, hops[join.via]

    def _way(
        self, join: Join, main: str, entity: Key | None, placed: Placed
    ) -> tuple[Kind, Join] | None:
        """What the joined table would be. None if the join would multiply rows."""
        via_kind = placed[join.via][0] if join.via in placed else "main"
        owner: tuple[str, ...] = entity[1:] if entity and entity[0] == join.via else ()
        owner = placed[join.via][1].keys if via_kind in (*STATIC, "log") else owner
        table, unique = self.tables[join.table], self._is_unique(join.table, join.keys)
        own_keys = [c.name for c in table.columns if c.unique and is_own_key(join.table, c)]
        is_own, dated = join.keys[0] in own_keys, self._dated(join.table, "log")
        if entity and join.via_keys == owner:
            join = replace(join, via=entity[0], via_keys=entity[1:])
            known = self.joiner.distinct(join.via, join.via_keys)
            common = self.joiner.overlap(join) * min(
                known, self.joiner.distinct(join.table, join.keys)
            )
            whole = common >= NEARLY * known
            if not unique or not (is_own or (not own_keys and (whole or not dated))):
                return "log", join
            taken = any(kind == "entities" for kind, _ in placed.values())
            return "entities" if whole and not taken and self._lists_them(
                join
            ) else "attributes", join
        one_each = self._is_unique(join.via, join.via_keys)
        distinct = self.joiner.distinct
        of_one_entity = one_each or (
            bool(owner)
            and distinct(join.via, join.via_keys)
            >= 0.99 * distinct(join.via, join.via_keys + owner)
        )
        if (
            via_kind != "lookup"
            and of_one_entity
            and (not unique or (not is_own and (dated or one_each)))
        ):
            return "children", join
        # A loan is no label of its account: it has a date, and refers to the account itself.
        refers = not is_own and any(
            is_own_key(name, table.column(join.keys[0])) for name in self.tables
        )
        return ("lookup", join) if unique and not (dated and refers) else None

    def _lists_them(self, join: Join) -> bool:
        """Whether a table that has nearly every entity is named for them, or declared theirs."""
        named = is_own_key(join.table, self.tables[join.table].column(join.keys[0]))
        return named or join.origin == "declared" or names.mentions(join.table, names.PEOPLE)

    def _is_unique(self, table: str, keys: tuple[str, ...]) -> bool:
        own = self.tables[table]
        filled = own.rows - max(own.column(key).missing for key in keys)
        return self.joiner.distinct(table, keys) >= min(NEARLY * filled, filled - 1)

    def _dated(self, table: str, kind: Kind) -> str | None:
        dates = self.tables[table].dictionary.with_role("time") or [
            c.name
            for c in self.tables[table].of_type("time")
            if not names.mentions(c.name, names.BIRTHS)
        ]
        if kind in STATIC:
            begun = (
                n
                for n in dates
                if names.mentions(n, names.BEGINNINGS) or names.nouns(n) == ["date"]
            )
            return next(begun, None)
        own = self.tables[table]
        ranked = sorted(
            dates,
            key=lambda n: (names.mentions(n, names.LATER), own.column(n).missing > own.rows / 10),
        )
        return ranked[0] if ranked and kind in ("log", "children") else None

    def _account_for_the_rest(self, main: str, placed: Placed, entity: Key | None) -> None:
        reached = [main, *placed]
        for table in (name for name in self.tables if name not in reached):
            joins = [join for via in reached for join in self.joiner.between(via, table)]
            usable = [join for join in joins if self._way(join, main, entity, placed)]
            if doubtful := [str(join) for join in usable if join.doubt == DOUBTFUL]:
                raise _unclear(table, doubtful, "has a key whose name or values fit only in part")
            why = (
                f"it is over {MAX_HOPS} joins away"
                if usable
                else f"{joins[0]} would multiply rows"
                if joins
                else "no key was found that it shares with the others"
            )
            said = (
                f"The table {table!r} was not used: {why}. --join TABLE.COLUMN=TABLE.COLUMN "
                "states a join."
            )
            if table in self.chosen:
                raise InputError(said.replace("was not", "cannot be"))
            self.warnings.append(said)
        used = {way for _, join in placed.values() for way in (str(join), str(join.turned()))}
        owners = {
            entity,
            *((j.table, j.keys[0]) for kind, j in placed.values() if kind in (*STATIC, "log")),
        }
        for join in (j for j in self.joiner.known if j.origin == "stated"):
            if (
                str(join) not in used
                and not {(join.via, *join.via_keys), (join.table, *join.keys)} <= owners
            ):
                raise InputError(
                    f"--join {join} cannot be used: it would multiply rows, its tables are already "
                    f"joined in another way, or they are not within {MAX_HOPS} joins of {main}."
                )
            if not self.joiner.overlap(join):
                raise InputError(
                    f"--join {join} matches no row. Check the columns, and how their values are "
                    "written."
                )

    def _members(self, main: str, placed: Placed, entity: Key | None) -> Iterator[Member]:
        """A column keeps its name unless another table has it. Keys and lookups' dates go."""
        joins = [join for _, join in placed.values()]
        keys = {
            (j.table, key)
            for j in joins
            for key in j.keys
            if self._only_a_key(j.table, key, placed)
        }
        keys |= {
            (j.via, key)
            for j in joins
            for key in j.via_keys
            if self._only_a_key(j.via, key, placed)
        }
        needs_dates = not self.tables[main].of_type("time")
        own = {main: self.tables[main].names}
        for name, (kind, _) in placed.items():
            own[name] = [
                c.name
                for c in self.tables[name].columns
                if (name, c.name) not in keys - {entity}
                and (kind != "lookup" or c.type != "time" or needs_dates)
            ]
        seen = own | {self.given: self.tables[self.given].names}
        uses = Counter(column.casefold() for columns in seen.values() for column in columns)
        for name, columns in own.items():
            table, (kind, join) = self.tables[name], placed.get(name, ("main", None))
            called = {
                c: c if name == self.given or uses[c.casefold()] == 1 else f"{name}.{c}"
                for c in columns
            }
            link = (
                {k: getattr(join, k) for k in ("via", "keys", "via_keys", "origin")} if join else {}
            )
            yield Member(
                name=name,
                kind=kind,
                **link,
                columns={known: column for column, known in called.items()},
                types={column.name: column.type for column in table.columns},
                dated=called.get(self._dated(name, kind) or ""),
                zeros=table.zeros,
                dates=table.dates,
                decimal=table.decimal,
                recoding=table.recoding,
            )

    def _only_a_key(self, table: str, column: str, placed: Placed) -> bool:
        """A worded category that leads to a lookup, such as a country, is more than that."""
        leads_on = table in placed and column not in placed[table][1].keys
        return (
            not leads_on
            or names.is_key(column)
            or self.tables[table].column(column).type != "category"
        )


def _unclear(table: str, joins: list[str], why: str) -> UnclearInput:
    return UnclearInput(
        f"The table {table!r} {why}: {listing(joins)}. Choose with --join, or leave it out with "
        f"--join {table}=none.",
        "join",
        [*joins, f"{table}={NONE}"],
    )
