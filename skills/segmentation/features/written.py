"""The features of what an entity wrote: the mean direction of its texts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from segmentry.skills.reading import names, sql
from segmentry.skills.reading.join_graph import OWNER
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.compile import cell_of, events_sql
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.segmentation.texts.cleaning import MAX_CHARACTERS, without_names, words_in
from segmentry.skills.segmentation.texts.space import TextSpace, unit
from segmentry.skills.segmentation.texts.words import Corpus

TEXTS_EACH = 50  # an entity's latest
FITTED_TEXTS, BATCH = 10_000, 10_000
READ_ENTITIES, READ_TEXTS = 20_000, 100_000  # for the words of personas
HALVED_ENTITIES, HALVED_WORDS, MIN_HALVED = 400, 6, 30
BEYOND_CHANCE = 4  # standard errors


def sample_of(
    db: sql.Connection, table: Table, column: str, time: str | None, as_of: datetime | None
) -> list[str]:
    cell = sql.name(column)
    known = f"{cell} IS NOT NULL"
    if time:
        known += f" AND {sql.name(time)} <= {sql.text(as_of)}::TIMESTAMP"
    text = f"left({cell}::VARCHAR, {2 * MAX_CHARACTERS})"
    distinct = f"SELECT DISTINCT {text} AS text FROM {table.relation} WHERE {known}"
    query = f"FROM ({distinct}) ORDER BY md5(text) LIMIT {FITTED_TEXTS}"
    return [text for (text,) in db.execute(query).fetchall()]


def _texts(
    db: sql.Connection,
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    space: TextSpace,
    entities: pd.Index,
) -> Iterator[tuple[np.ndarray, list[str]]]:
    """In batches, each entity's distinct texts as shown, with its place among the `entities`."""
    part, source = plan.part(space.source), ({MAIN: table} | table.sides)[space.source]
    db.register("writers", pd.DataFrame({ENTITY: entities, "place": range(len(entities))}))
    text = f"left({cell_of(part, space.column)}::VARCHAR, {2 * MAX_CHARACTERS})"
    query = f"""SELECT place, text FROM (SELECT place, {text} AS text, min(ago) AS ago
            FROM {events_sql(part, source, as_of)} JOIN writers USING ({ENTITY})
            WHERE aside IS NULL AND text IS NOT NULL GROUP BY ALL)
        QUALIFY row_number() OVER (PARTITION BY place ORDER BY ago, text) <= {TEXTS_EACH}
        ORDER BY place, text"""
    found = db.execute(query)
    while rows := found.fetchmany(BATCH):
        yield np.array([place for place, _ in rows]), [space.shown(text) for _, text in rows]


def text_features(
    db: sql.Connection, plan: Plan, table: Table, as_of: datetime | None, entities: pd.Index
) -> Iterator[pd.DataFrame]:
    """Blank for those who wrote nothing."""
    for space in plan.texts:
        sums = np.zeros((len(entities), len(space.centre)))
        for places, texts in _texts(db, plan, table, as_of, space, entities):
            np.add.at(sums, places, space.place(texts))
        points = np.where(sums.any(axis=1, keepdims=True), unit(sums).round(5), np.nan)
        yield pd.DataFrame(points, entities, space.names)


def corpus_of(db: sql.Connection, plan: Plan, table: Table, entities: pd.Index) -> Corpus | None:
    """The texts of the first entities, less their names and addresses."""
    if plan.text is None:
        return None
    entities, parts = entities[:READ_ENTITIES], [pd.Series(dtype=str)]
    for places, texts in _texts(db, plan, table, plan.as_of, plan.text, entities):
        parts.append(pd.Series(texts, entities[places], dtype=str))
        if len(parts) * BATCH > READ_TEXTS:
            break
    texts, known = pd.concat(parts), _personal_words(db, plan, table)
    cleaned = [without_names(text, known.get(entity, ())) for entity, text in texts.items()]
    return Corpus(pd.Series(cleaned, texts.index, dtype=str))


def _personal_words(db: sql.Connection, plan: Plan, table: Table) -> dict[str, set[str]]:
    """The words of each writer's own name and address, wherever a column holds them."""
    found: dict[str, set[str]] = defaultdict(set)
    for name, source in ({MAIN: table} | table.sides).items():
        entity = plan.roles.entity_sql(table) if name == MAIN else sql.name(OWNER)
        for column in source.of_type("text", "id", "category"):
            if names.is_personal(column.name) and column.name != getattr(plan.text, "column", ""):
                cells = f"SELECT DISTINCT {entity} AS {ENTITY}, {sql.name(column.name)}::VARCHAR"
                query = f"FROM ({cells} FROM {source.relation}) SEMI JOIN writers USING ({ENTITY})"
                for writer, cell in db.execute(query).fetchall():
                    # An e-mail address's domain is nobody's name.
                    found[writer].update(words_in((cell or "").partition("@")[0]))
    return found


def coherence(space: TextSpace, corpus: Corpus) -> float:
    """The reliability of the text's features: how well one half of what an entity wrote tells the
    other. 0 if no better than chance, as with words drawn at random."""
    halves = []
    for texts in corpus.texts.groupby(level=0, sort=False).agg(tuple).drop_duplicates():
        if len(texts) > 1:
            halves.append((texts[::2], texts[1::2]))
        elif len(words := texts[0].split()[: 10 * HALVED_WORDS]) >= HALVED_WORDS:
            middle = len(words) // 2
            halves.append(((" ".join(words[:middle]),), (" ".join(words[middle:]),)))
    if len(halves := halves[:HALVED_ENTITIES]) < MIN_HALVED:
        return 1
    agreement = _agreement(space.place, halves)
    # The axes were fitted to these texts, and favour whatever their halves share by chance.
    fair = _agreement(space.embedded, halves) if space.embedding else agreement
    if fair.mean() < BEYOND_CHANCE * fair.std() / np.sqrt(len(fair)):
        return 0
    alike = max(float(agreement.mean()), 0)
    return round(2 * alike / (1 + alike), 3)


def _agreement(
    place: Callable[[Sequence[str]], np.ndarray], halves: Sequence[tuple[tuple[str, ...], ...]]
) -> np.ndarray:
    """The cosine between each entity's two halves, once what everyone shares is taken out."""
    sides = []
    for groups in zip(*halves, strict=True):
        starts = np.cumsum([0, *map(len, groups)])[:-1]
        means = unit(np.add.reduceat(place([text for own in groups for text in own]), starts))
        sides.append(unit(means - means.mean(axis=0)))
    return (sides[0] * sides[1]).sum(axis=1)
