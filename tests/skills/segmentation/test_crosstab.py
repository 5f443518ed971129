"""Cross-tabs, against pandas, SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from segmentry.skills.segmentation.features.variables import variables_of
from segmentry.skills.segmentation.outcomes.crosstab import Crosser
from segmentry.skills.segmentation.report.composition import composition
from tests.meanings import understood


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 900
    group = rng.integers(0, 3, n)
    table = pd.DataFrame(
        {
            "person_id": [f"p{i}" for i in range(n)],
            "region": np.where(rng.random(n) < 0.1, None, rng.choice(["N", "S", "W"], n)),
            "churn": np.where(rng.random(n) < 0.15 + 0.2 * group, "Yes", "No"),
            "income": rng.lognormal(3 + group / 4, 0.5).round(1),
            "wt": rng.uniform(0.2, 3, n),
        }
    )
    read = understood(table, weight_column="wt")
    return read, table.assign(group=group).set_index("person_id").loc[read.features.index]


def crossed(people, name, weighted=False, groups=None):
    read, table = people
    groups = table.group.to_numpy() if groups is None else groups
    weights = read.plan.weights(read.features) if weighted else None
    crosser = Crosser(groups, lambda column: read.features[column].to_numpy(), weights)
    return crosser.cross(variables_of(read.plan)[name])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("column", ["region", "churn"])
def test_shares_and_indices_are_those_of_the_rows(people, column, weighted):
    table, found = people[1], crossed(people, column, weighted)
    weights = table.wt if weighted else pd.Series(1, table.index)
    sums = weights.groupby([table[column], table.group]).sum().unstack()
    shares, overall = sums / sums.sum(), sums.sum(axis=1) / sums.sum().sum()
    assert {line.label for line in found.lines} == set(shares.index)
    assert found.blank == pytest.approx(table[column].isna().mean(), abs=1e-4)
    for line in found.lines:
        for n, cell in line.by_segment.items():
            assert cell.rate == pytest.approx(shares.at[line.label, n], abs=1e-6)
            assert cell.index == round(100 * shares.at[line.label, n] / overall[line.label])


def test_intervals_are_wilsons_and_students_and_bands_hold_what_they_say(people):
    own = people[1].query("group == 1")
    cell = crossed(people, "churn").lines[0].by_segment[1]
    wilson = proportion_confint((own.churn == "Yes").sum(), len(own), method="wilson")
    assert (cell.low, cell.high) == pytest.approx(wilson, abs=1e-5)
    income = crossed(people, "income")
    cell, student = income.mean.by_segment[1], stats.ttest_1samp(own.income, 0)
    assert (cell.low, cell.high) == pytest.approx(student.confidence_interval(), rel=1e-5)
    low, high = map(float, income.lines[2].label.split(" to under "))
    within = own.income.between(low, high, "left").mean()
    assert income.lines[2].by_segment[1].rate == pytest.approx(within, abs=1e-6)
    assert sum(line.overall.rate for line in income.lines) == pytest.approx(1, abs=1e-5)


def test_real_differences_are_marked_and_chance_ones_seldom(people):
    marks = [cell.mark for cell in crossed(people, "churn").lines[0].by_segment.values()]
    assert (marks[0], marks[2]) == (-1, 1)
    rng = np.random.default_rng(0)
    by_chance = [
        crossed(people, name, weighted, rng.integers(0, 4, 900)).differs
        for name in ("region", "income")
        for weighted in (False, True)
        for _ in range(25)
    ]
    assert sum(by_chance) <= 9  # 5 are expected at most


def test_the_report_tells_what_each_segment_buys_and_who_they_are(shop):
    log, truth = shop
    log = log.assign(region=log.customer_id.map(truth.map({0: "North", 1: "South", 2: "West"})))
    read = understood(log)
    found = composition(read.plan, read.features, truth[read.features.index].to_numpy())
    (region,) = found["Who they are"]
    assert {line.label: line.by_segment[1].rate for line in region.lines}["South"] == 1
    spend = log[log.amount > 0].pivot_table(
        "amount", "customer_id", "department", "sum", fill_value=0
    )
    shares = spend.div(spend.sum(axis=1), axis=0).groupby(truth).mean()
    (departments,) = (table for table in found["What they buy"] if "department" in table.label)
    for line in departments.lines:
        assert line.by_segment[2].rate == pytest.approx(shares.at[2, line.label], abs=1e-4)
