"""Answer questions about a finished run, from its own numbers."""

import re
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading import names
from segmentry.skills.segmentation.features.plan import ENTITY, Feature
from segmentry.skills.segmentation.personas.traits import family_of, shown
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
from segmentry.skills.segmentation.runs.members import MEMBERS, PREVIOUS
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.storage.folder import find_run
from segmentry.skills.words import counted, percent, sentence_case, singular, words

TOLD_FEATURES = 6
COMPARED_ENTITIES = 20_000


@dataclass(frozen=True)
class Explanation:
    sentences: list[str]
    table: pd.DataFrame


def overview(run: StoredRun) -> Explanation:
    rows = [
        (
            n,
            p.name,
            p.n_entities,
            percent(p.pct_total),
            run.result["segments"][str(n)]["stability"],
            p.traits[0] if p.traits else "",
        )
        for n, p in run.personas.items()
    ]
    table = pd.DataFrame(
        rows, columns=["segment", "persona", "size", "share", "stability", "what sets it apart"]
    )
    by_size = sorted(run.personas, key=lambda segment: run.personas[segment].n_entities)
    sentences = [
        f"{run.result['structure'].capitalize()}. {run.result['verdict']}",
        f"The largest is {_called(run, by_size[-1])}, and the smallest {_called(run, by_size[0])}.",
    ]
    return Explanation(sentences, table)


def describe(run: StoredRun, segment: int) -> Explanation:
    persona = run.personas[_existing(run, segment)]
    rule = persona.rule
    sentences = [
        f"{sentence_case(_called(run, segment))}. {persona.description}",
        f"As a rule: {rule.text} (precision {percent(rule.precision)}, recall "
        f"{percent(rule.recall)}).",
    ]
    return Explanation(sentences, pd.DataFrame({"trait": persona.traits}))


def members(run: StoredRun, segments: list[int]) -> Explanation:
    called = " or ".join(_called(run, _existing(run, segment)) for segment in segments)
    rows = pd.read_parquet(run.folder / ASSIGNMENTS, filters=[("segment", "in", segments)])
    return Explanation([f"The {counted(len(rows), run.result['entities'])} in {called}."], rows)


def movers(run: StoredRun, left: int | None, joined: int | None) -> Explanation:
    """Those whose segment is not the one they had in the run that this one continues."""
    changes = run.result.get("changes")
    if not (changes and run.plan.roles.entity):
        raise InputError(
            "Who moved is known only after a refit of entities with ids. Run again with --previous."
        )
    if (earlier := find_run(changes["previous"])) is None:
        raise InputError(
            f"The run before this one is no longer at {changes['previous']}. Restore it, or read "
            f"{PREVIOUS} in {MEMBERS}."
        )
    if left is not None and str(left) not in changes["previous_names"]:
        raise InputError(f"The run before had no segment {left}.")
    before = pd.read_parquet(earlier / ASSIGNMENTS, columns=[ENTITY, "segment"])
    rows = before.rename(columns={"segment": PREVIOUS}).merge(
        pd.read_parquet(run.folder / ASSIGNMENTS), on=ENTITY
    )
    rows, way = rows[rows.segment != rows[PREVIOUS]], ""
    if left is not None:
        rows, way = rows[rows[PREVIOUS] == left], f" from segment {left}"
    if joined is not None:
        rows = rows[rows.segment == _existing(run, joined)]
        way += f" to {_called(run, joined)}"
    who = counted(len(rows), run.result["entities"])
    return Explanation([f"The {who} who moved{way} since the run before."], rows)


def compare(run: StoredRun, first: int, second: int) -> Explanation:
    """The features on which a member of one most reliably outranks a member of the other."""
    one, other = (_members(run, _existing(run, segment)) for segment in (first, second))
    if run.assigner.required:
        said = [f"{sentence_case(_called(run, n))}: {_words(run, n)}" for n in (first, second)]
        return Explanation(said, _traits(run, first, second))
    ranks = pd.concat([one, other]).rank()[: len(one)]
    effect = (2 * (ranks.mean() - (one.count() + 1) / 2) / other.count() - 1).abs().fillna(0)
    told = _one_of_each_family(run, effect)
    table = pd.DataFrame(
        [
            (sentence_case(f.label), _usual(f, one), _usual(f, other), round(effect[f.name], 2))
            for f in told
        ],
        columns=["feature", f"segment {first}", f"segment {second}", "separation"],
    )
    sizes = [
        f"{_called(run, n)}, with {run.personas[n].n_entities:,} members" for n in (first, second)
    ]
    return Explanation(
        [
            f"{sentence_case(sizes[0])}, and {sizes[1]}, differ most in {told[0].label}.",
            "Figures are medians, or means for shares. A separation of 1 means no overlap.",
        ],
        table,
    )


def by_segment(run: StoredRun, name: str) -> Explanation:
    feature, inside = run.plan.by_name[name], run.segments[run.segments >= 0]
    figures = run.features[name].groupby(inside).agg(["mean", "median"]).dropna()
    figures = figures.sort_values("mean", ascending=False)
    table = pd.DataFrame(
        [
            (int(n), run.personas[n].name, *(shown(feature, v) for v in row))
            for n, row in figures.iterrows()
        ],
        columns=["segment", "persona", "mean", "median"],
    )
    highest, lowest = (_called(run, n) for n in table.segment.iloc[[0, -1]])
    return Explanation(
        [f"The mean of {feature.label} is highest in {highest}, and lowest in {lowest}."], table
    )


def levels_by_segment(run: StoredRun, wanted: list[str]) -> Explanation:
    """A row for each level of one column, and a column for each segment."""
    means = run.features[wanted].groupby(run.segments[run.segments >= 0]).mean()
    features = sorted((run.plan.by_name[name] for name in wanted), key=lambda f: str(f.level))
    table = pd.DataFrame(
        {"feature": feature.label}
        | {
            f"{n:g}: {run.personas[int(n)].name}": shown(feature, v)
            for n, v in own.dropna().items()
        }
        for feature in features
        for own in [means[feature.name]]
    )
    said = f"Each segment's mean, for {len(wanted)} levels of {features[0].column}."
    blank = int(run.features[wanted].isna().all(axis=1).sum())
    return Explanation(
        [said, *[f"It leaves out {blank:,} that have no value."] * bool(blank)], table
    )


def features_meant(run: StoredRun, said: list[str]) -> list[str]:
    """The plainest feature whose name or label has these words; and those of its other levels."""
    total = run.plan.find("sum", run.plan.roles.value_name)
    stems = {re.sub("(?<=....)(ed|ing|ers?)$", "", singular(word)) for word in said}
    fitting = [
        feature
        for feature in run.plan.features
        if stems
        and not feature.is_text
        and all(
            any(word.startswith(stem) for word in words(f"{feature.name} {feature.label}"))
            for stem in stems
        )
    ]
    if not fitting:
        return [total.name] if total and stems and stems <= names.TOTALS | {"valuable"} else []
    best = min(fitting, key=lambda f: (f is not total, f.window is not None, len(f.name)))
    family = attrgetter("column", "statistic", "window", "source")
    return [f.name for f in fitting if f is best or (f.level and family(f) == family(best))]


def why(run: StoredRun, entity: str) -> Explanation:
    """The features that put an entity nearer to its own segment than to the next nearest."""
    noun = singular(run.result["entities"])
    same = run.segments.index[run.segments.index.str.casefold() == entity.casefold()]
    if same.empty:
        raise InputError(
            f"The run has no {noun} {entity!r}. Its ids look like "
            f"{listing(run.segments.index[:3])}."
        )
    only = [(ENTITY, "==", entity if entity in same else same[0])]
    own = pd.read_parquet(run.folder / "features.parquet", filters=only).set_index(ENTITY)
    segment, assigned = int(run.segments[own.index[0]]), run.assigner.assign(own).iloc[0]
    if rule := run.assigner.rule_of(assigned.part):
        said = [
            f"{sentence_case(noun)} {own.index[0]} is in {_called(run, segment)}, because it meets "
            f"a reviewer's rule: {rule.condition.said}."
        ]
        read = [run.plan.by_name[name] for name in rule.condition.features]
        rows = [(sentence_case(feature.label), _usual(feature, own)) for feature in read]
        return Explanation(said, pd.DataFrame(rows, columns=["feature", f"this {noun}"]))
    forming, space = run.assigner.forming(), run.assigner.preprocessor
    point = space.points(own, forming)[0]
    gaps = {
        n: (point - np.median(space.points(_members(run, n), forming), axis=0)) ** 2
        for n in run.personas
    }
    rival = min((n for n in gaps if n != segment), key=lambda n: gaps[n].sum(), default=segment)
    if run.assigner.required:
        who = f"{sentence_case(noun)} {own.index[0]}"
        if segment < 0:
            return Explanation([f"{who} is in no segment: it wrote nothing usable."], _traits(run))
        said = [
            f"What {who[0].lower()}{who[1:]} wrote is most like {_called(run, segment)}: "
            f"{_words(run, segment)}",
            f"The nearest other segment is {_called(run, rival)}. The run keeps no text.",
        ]
        return Explanation(said, _traits(run, segment, rival))
    if segment < 0:
        lead = f"{sentence_case(noun)} {own.index[0]} is in no segment: it lies too far from any."
        pull, segment = gaps[rival], rival
    else:
        lead = (
            f"{sentence_case(noun)} {own.index[0]} is in {_called(run, segment)}, with confidence "
            f"{assigned.confidence:.2f}."
        )
        pull = gaps[rival] - gaps[segment]
    told = _one_of_each_family(
        run, pd.Series(pull, forming)[lambda p: p >= p.max() - 0.95 * abs(p.max())]
    )
    peers = {f"segment {n}": _members(run, n) for n in (segment, rival)}
    table = pd.DataFrame(
        {"feature": sentence_case(f.label), f"this {noun}": _usual(f, own)}
        | {name: _usual(f, rows) for name, rows in peers.items()}
        for f in told
    )
    short = run.personas[segment].rule
    sentences = [
        lead,
        f"It {'meets' if short.picks(own)[0] else 'does not meet'} the short rule of segment "
        f"{segment}: {short.text}.",
        f"The nearest other segment is {_called(run, rival)}. These features speak most against "
        "it; the segments' figures are medians, or means for shares.",
    ]
    return Explanation(sentences + ["It is flagged as extreme."] * bool(assigned.outlier), table)


def _words(run: StoredRun, segment: int) -> str:
    return f"its words are {listing(word.word for word in run.personas[segment].words) or 'mixed'}."


def _traits(run: StoredRun, *segments: int) -> pd.DataFrame:
    rows = [(n, trait) for n in segments for trait in run.personas[n].traits]
    return pd.DataFrame(rows, columns=["segment", "trait"])


def _existing(run: StoredRun, segment: int) -> int:
    if segment not in run.personas:
        known = ", ".join(f"{n} ({persona.name})" for n, persona in run.personas.items())
        raise InputError(f"The run has no segment {segment}. It has {known}.")
    return segment


def _called(run: StoredRun, segment: int) -> str:
    return f"segment {segment} ({run.personas[segment].name})"


def _members(run: StoredRun, segment: int) -> pd.DataFrame:
    """Features are stored in a random order, so the first rows are a fair sample."""
    return run.held[run.segments[run.held.index] == segment][:COMPARED_ENTITIES]


def _usual(feature: Feature, rows: pd.DataFrame) -> str:
    cells = rows[feature.name]
    value = cells.mean() if feature.kind in ("share", "flag") else cells.median()
    return "" if pd.isna(value) else shown(feature, value)


def _one_of_each_family(run: StoredRun, weights: pd.Series) -> list[Feature]:
    chosen: dict[str, Feature] = {}
    features = [run.plan.by_name[name] for name in weights.index]
    for feature in sorted(
        features, key=lambda f: (f.window is not None, -round(weights[f.name], 2))
    ):
        chosen.setdefault(family_of(feature, run.plan), feature)
    return sorted(chosen.values(), key=lambda f: -weights[f.name])[:TOLD_FEATURES]
