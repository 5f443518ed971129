"""Every figure and claim of a finished run, worked out again from its source with pandas."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import segmentry
from benchmarks.cases import SURVEYS, TABLES, tickets
from segmentry.skills.segmentation.simulate import Kind, simulate_log
from tests.conftest import THREE_KINDS
from tests.support import churners, fading_log, load, saved, segments_in

KEY, TIME, VALUE = "customer_id", "timestamp", "amount"
HOURS = {
    "morning": range(5, 12),
    "afternoon": range(12, 17),
    "evening": range(17, 22),
    "night": [22, 23, *range(5)],
}


def of_events(feature, events, end, horizon):
    """A feature of a log, for each entity that has a row in `events`."""
    events = events.assign(ago=(end.normalize() - events[TIME].dt.normalize()).dt.days)
    everyone, column, level = events[KEY].unique(), feature["column"], feature["level"]
    rows = events[events.ago < (feature["window"] or np.inf)]
    each = rows.groupby(KEY)

    def share(marks, weights=1.0):
        weights = pd.Series(weights, rows.index)
        return (marks * weights).groupby(rows[KEY]).sum() / weights.groupby(rows[KEY]).sum()

    def of_level(how):
        return rows[rows[column] == level].groupby(KEY).apply(how)

    def unlike(cells):
        counts = cells.value_counts()
        pairs = counts.sum() * (counts.sum() - 1)
        return 1 - (counts * (counts - 1)).sum() / pairs if pairs else np.nan

    def gaps(days):
        return np.diff(np.unique(days))

    def streak(own):
        months = "".join("01"[int(n in {*(own.ago // 30)})] for n in range(13))
        return max(map(len, months.split("0")))

    hour, days = rows[TIME].dt.hour, rows[TIME].dt.day_name()
    named_days = ["Saturday", "Sunday"] if level == "weekend" else [level]
    from_dawn = (hour - 4) % 24 + 4 + rows[TIME].dt.minute / 60
    zero_if_none = {
        "event_count": each.size,
        "active_days": each.ago.nunique,
        "active_periods": lambda: (rows.ago // 30).groupby(rows[KEY]).nunique(),
        "sum": lambda: each[column].sum(),
        "n_unique": lambda: each[column].nunique(),
        "recent_share": lambda: each.size() / events.groupby(KEY).size(),
        "streak": lambda: of_level(streak),
    }
    blank_if_none = {
        "days_since_last": each.ago.min,
        "days_since_first": each.ago.max,
        "mean_age": each.ago.mean,
        "mean_gap": lambda: each.ago.agg(lambda own: pd.Series(gaps(own)).mean()),
        "irregularity": lambda: each.ago.agg(lambda o: (g := pd.Series(gaps(o))).std() / g.mean()),
        "mean": lambda: each[column].mean(),
        "raw_mean": lambda: each[column].mean(),
        "max": lambda: each[column].max(),
        "std": lambda: each[column].std(),
        "typical": lambda: np.exp(each[column].agg(lambda own: np.log(own[own > 0]).mean())),
        "per_day": lambda: each[column].sum() / each.ago.nunique(),
        "negative_share": lambda: share(rows[column] < 0),
        "pct_count": lambda: share(rows[column] == level),
        "pct_sum": lambda: share(rows[column] == level, rows[VALUE].clip(0)),
        "trend": lambda: share((rows[column] == level) * np.where(2 * rows.ago < horizon, 1, -1)),
        "variety": lambda: each[column].agg(unlike),
        "day_part": lambda: share(hour.isin(HOURS[level])),
        "weekday": lambda: share(days.isin(named_days)),
        "mean_hour": lambda: from_dawn.groupby(rows[KEY]).mean(),
        "peak_hour": lambda: hour.groupby(rows[KEY]).agg(lambda own: own.mode()[0]),
    }
    if feature["statistic"] in zero_if_none:
        return zero_if_none[feature["statistic"]]().reindex(everyone).fillna(0)
    return blank_if_none[feature["statistic"]]().reindex(everyone)


def of_rows(feature, rows):
    cells, level = rows.set_index(KEY)[feature["column"]], feature["level"]
    if feature["statistic"] == "attribute":
        return cells
    if feature["statistic"] == "scale":
        return cells.str.lower().map({word: n for n, word in enumerate(level.split("|"), 1)})
    marked = cells == (float(level) if feature["statistic"] == "flag" else level)
    return marked.astype(float).where(cells.notna())


@dataclass
class Audit:
    result: object
    source: pd.DataFrame

    def __post_init__(self):
        self.segments, self.plan = segments_in(self.folder), load(self.folder, "model/plan.json")
        self.features = {feature["name"]: feature for feature in self.plan["features"]}
        self.is_log = TIME in self.source

    @property
    def folder(self):
        return self.result.folder

    def values(self, name):
        feature = self.features[name]
        if not self.is_log:
            return of_rows(feature, self.source)[self.segments.index]
        end = self.source[TIME].max()
        horizon = (end.normalize() - self.source[TIME].min().normalize()).days
        return of_events(feature, self.source, end, horizon)[self.segments.index]

    @cached_property
    def worth(self):
        column = VALUE if self.is_log else self.result.settings["value_column"]
        return self.source.groupby(KEY)[column].sum()[self.segments.index] if column else None

    def sizes(self):
        result, counts = self.result, self.segments.value_counts()
        assert sorted(self.segments.index) == sorted(self.source[KEY].unique())
        assert (result.n_entities, result.n_segments) == (counts.sum(), len(counts))
        assert result.input.rows_read == result.input.rows_used == len(self.source)
        assert result.input.as_of == (self.source[TIME].max() if self.is_log else None)
        for n, persona in result.personas.items():
            assert persona.n_entities == counts[n] and f"({counts[n]:,})" in persona.description
            for share in (persona.pct_total, result.segments[n].share):
                assert share == pytest.approx(counts[n] / counts.sum(), abs=1e-4)
            if said := re.search(r"account for ([\d.]+)% of all", persona.description):
                own = self.worth[self.segments == n].sum() / self.worth.sum()
                assert float(said[1]) == pytest.approx(100 * own, abs=0.51)

    def verdict(self):
        result, each = self.result, self.result.segments.values()
        assert result.stability == pytest.approx(np.mean([e.stability for e in each]), abs=1e-3)
        assert all(e.trusted == (e.stability >= 0.6) and (e.trusted or not e.natural) for e in each)
        assert (result.structure == "natural") == ("really there" in result.verdict)
        assert result.structure == "constructive" or result.stability >= 0.75
        assert result.status != "approved" or sum(e.share for e in each if e.trusted) >= 0.5

    def stored_features(self):
        stored = self.result.features.set_index("entity").loc[self.segments.index]
        for name, feature in self.features.items():
            if feature["statistic"] != "meaning":
                np.testing.assert_allclose(
                    stored[name], self.values(name), 1e-6, 1e-8, err_msg=name
                )

    def traits(self):
        for n, persona in self.result.personas.items():
            for trait in persona.evidence:
                values, how = self.values(trait.feature), "median"
                if not re.search("the typical", trait.text):
                    how = "mean"
                wanted = values[self.segments == n].agg(how), values.agg(how)
                assert (trait.value, trait.overall) == pytest.approx(wanted, rel=1e-6), trait.text
                assert trait.direction == "middle" or (trait.direction == "high") == (
                    wanted[0] > wanted[1]
                )
            for word in persona.words:
                uses = self.source.set_index(KEY).message.str.contains(rf"(?i)\b{word.word}\b")
                assert word.writers == uses[self.segments[uses.index] == n].sum() >= 10
                assert word.others == pytest.approx(uses[self.segments != n].mean(), abs=0.01)

    def rules(self):
        for n, persona in self.result.personas.items():
            if conditions := persona.rule.conditions:
                picked = pd.Series(True, self.segments.index)
                for c in conditions:
                    values = self.values(c.feature).round(8)
                    met = values >= c.threshold if c.operator == ">=" else values < c.threshold
                    picked &= met | (values.isna() & c.or_blank)
                hits, rule = (picked & (self.segments == n)).sum(), persona.rule
                wanted = hits / picked.sum(), hits / persona.n_entities
                assert (rule.precision, rule.recall) == pytest.approx(wanted, abs=1e-3)

    def meanings(self):
        """What the docs say that each word means, as who meets it."""
        if not self.is_log:
            for name, feature in self.features.items():
                values, level = self.values, re.escape(str(feature["level"]))
                column = re.escape(str(feature["column"]).replace("_", " "))
                if feature["statistic"] == "attribute":
                    yield f"(?<!very )(high|long) {column}", values(name) > values(name).median()
                    yield f"(low|short) {column}", values(name) < values(name).median()
                    yield f"very high {column}", values(name) >= values(name).quantile(0.8)
                elif feature["statistic"] == "is_level":
                    yield rf"(?<!not )(?<!mostly )(?<!or )\b{level} {column}\b", values(name) == 1
                    yield f"not {level} {column}", values(name) == 0
            return
        days, away = self.values("active_days"), self.values("days_since_last")
        yield "one-time|only once", days == 1
        yield "repeat", days >= 2
        yield "(?<!more )(?<!less )frequent", days > days.median()
        yield "lapsed", away >= self.plan["horizon"] // 4
        yield "top spenders|top fifth for spend", self.worth >= self.worth.quantile(0.8)
        yield "big spenders|more than the median", self.worth > self.worth.median()
        yield "light spenders|less than the median", self.worth < self.worth.median()
        for name, feature in self.features.items():
            if (
                feature["statistic"] in ("pct_count", "day_part", "weekday")
                and not feature["window"]
            ):
                level, values = feature["level"].lower(), self.values(name)
                if feature["statistic"] == "pct_count":  # it may be meant by count or by value
                    values = np.fmax(values, self.values(name.replace("count", "sum", 1)))
                yield f"favouring {level}|{level}-leaning", values > self.values(name).mean()
                yield f"mainly (for|in the|on) {level}", values > 0.5

    def words(self):
        checked = 0
        for pattern, meets in self.meanings():
            for n, persona in self.result.personas.items():
                outgrown = f"keeps the name {persona.name!r}" in " ".join(self.result.warnings)
                said = persona.tagline if outgrown else f"{persona.name}. {persona.tagline}"
                if re.search(pattern, said, re.IGNORECASE):
                    assert meets[self.segments == n].mean() >= 0.8, (pattern, persona.name)
                    checked += 1
        for n, persona in self.result.personas.items():
            for said in re.findall(r"away for (\d+) days? or more", persona.tagline):
                assert (
                    self.values("days_since_last")[self.segments == n] >= int(said)
                ).mean() >= 0.8
        assert checked or self.plan["texts"]

    def members(self):
        listed = pd.read_csv(self.folder / "members.csv").set_index("entity")
        assert listed.segment.equals(self.segments)
        if self.is_log:
            each = self.source.groupby(KEY)
            np.testing.assert_allclose(listed.spend, self.worth, atol=1e-5)
            assert (listed.orders == each.size()[listed.index]).all()
            assert (
                listed.last_seen == each[TIME].max().dt.strftime("%Y-%m-%d")[listed.index]
            ).all()

    def measures(self):
        for measure in self.result.described:
            (name,) = [name for name, f in self.features.items() if f["label"] == measure.label]
            self.estimates(measure, self.values(name), self.segments)
        outcome = self.result.outcome
        if outcome and not self.is_log:
            # The features' file is in the random order whose last 30% are held out.
            order = self.result.features.entity
            held = order[round(0.7 * len(order)) :]
            churned = (self.source.set_index(KEY).churn == "Yes").astype(float)
            self.estimates(outcome, churned[held], self.segments)
            learnt = churned.drop(held).groupby(self.segments).mean()
            auc = roc_auc_score(churned[held], self.segments[held].map(learnt))
            assert outcome.held_out == pytest.approx(auc, abs=1e-4)
            lost = (self.worth * churned)[held].groupby(self.segments).sum()
            rates = lost / self.worth[held].groupby(self.segments).sum()
            self.at_risk((self.worth * (1 - churned)).groupby(self.segments).sum() * rates)
        elif self.result.backtests and not outcome:
            self.backtest(*self.result.backtests)

    def backtest(self, test):
        before = self.source[TIME].dt.date <= test.cut_off
        scored = segmentry.score(self.folder, self.source[before], as_of=test.cut_off)
        then = scored.assignments.set_index("entity").segment
        later = self.source[~before].groupby(KEY)[VALUE].sum().reindex(then.index)
        assert test.came_back.overall.rate == pytest.approx(later.notna().mean(), rel=1e-5)
        assert test.spent.overall.rate == pytest.approx(later.fillna(0).mean(), rel=1e-5)
        had = self.source[before].groupby(KEY)[VALUE].sum().clip(0)
        if self.result.at_risk:  # all told, about what those who lapsed used to spend
            usual = self.worth.sum() * test.days / (self.plan["horizon"] + 1)
            total = sum(self.result.at_risk.by_segment.values())
            assert total == pytest.approx(usual * had[later.isna()].sum() / had.sum(), rel=0.02)

    def at_risk(self, wanted):
        assert self.result.at_risk.by_segment == pytest.approx(wanted.to_dict(), abs=0.01)
        assert self.result.settings["value_column"] in self.result.at_risk.unit

    def estimates(self, measure, values, segments):
        for n, own in values.dropna().groupby(segments):
            said = measure.by_segment[n]
            assert (said.n, said.rate) == (len(own), pytest.approx(own.mean(), rel=1e-5))
            if measure.is_share:
                interval = binomtest(int(own.sum()), len(own)).proportion_ci(method="wilson")
                assert (said.low, said.high) == pytest.approx(tuple(interval), abs=1e-5)

    def changes(self, previous):
        changes, was = self.result.changes, segments_in(previous.folder)
        both = pd.concat([was, self.segments], axis=1, join="inner", keys=["then", "now"])
        assert changes.moves == pd.crosstab(both.then, both.now).to_dict("index")
        assert changes.joined == len(self.segments) - len(both)
        assert changes.left == len(was) - len(both)
        assert changes.moved_share == pytest.approx((both.then != both.now).mean(), abs=1e-4)
        assert changes.share_before == pytest.approx(dict(was.value_counts(True)), abs=1e-4)

    def all(self):
        for check in "sizes verdict stored_features traits rules words members measures".split():
            getattr(self, check)()


def shop(kinds, entities, events, blank=0.0):
    log = simulate_log(kinds, entities, events, seed=4, departments=["tea", "wine", "toys", "pets"])
    log = log[0].astype({KEY: str, "department": str}).drop(columns=["order_id", "channel"])
    return log.assign(
        department=log.department.mask(np.random.default_rng(0).random(len(log)) < blank)
    )


def keyed(table):
    return table.assign(**{KEY: [f"c{n:04}" for n in range(len(table))]})


TASTES = [Kind(1, favourites=(n,)) for n in range(3)]
RUNS = {
    "natural groups": (lambda: shop(THREE_KINDS, 200, 7_000), {}),
    "a category that is mostly blank": (lambda: shop(TASTES, 200, 12_000, blank=0.6), {}),
    "short histories": (lambda: shop(TASTES, 600, 5_000), {}),
    "a cut": (lambda: fading_log(500), {}),
    "a forecast": (lambda: fading_log(500), {"forecast": "lapse"}),
    "a table": (lambda: keyed(TABLES["tilted"](400, 0)[0]), {"describe_only": "m3"}),
    "a survey": (lambda: keyed(SURVEYS["five kinds, a fifth skipped"](400, 0)[0]), {}),
    "a must-have": (lambda: churners(600), {"must_have": "high tenure", "describe_only": "churn"}),
    "an outcome": (lambda: churners(1500), {"outcome": "churn", "value_column": "monthly_fee"}),
    "texts": (lambda: keyed(tickets(300, 0)[0]), {}),
}


@pytest.mark.parametrize("kind", RUNS)
def test_a_run_says_only_what_its_source_bears_out(segment, kind):
    make, options = RUNS[kind]
    Audit(segment(saved(source := make()), **options), source).all()


def test_a_refit_says_only_what_its_sources_bear_out(segment):
    log = shop(THREE_KINDS, 220, 8_000)
    first = segment(log[log[KEY] > "C0000020"].reset_index(drop=True))
    source = log[log[KEY] <= "C0000210"].reset_index(drop=True)
    audit = Audit(segment(saved(source), previous="latest"), source)
    audit.all()
    audit.changes(first)
