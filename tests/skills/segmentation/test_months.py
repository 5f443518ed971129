"""Every month's features from one pass, against building them as of that day."""

from datetime import datetime, time

import numpy as np
import pandas as pd
import pytest

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features import months
from segmentry.skills.segmentation.features.build import build_features
from segmentry.skills.segmentation.runs.stored import open_run
from segmentry.skills.segmentation.runs.timeline import timeline_of
from tests.meanings import orders, understood
from tests.support import ROOT, scratch
from tests.tables import as_files, five_tables


def lines():
    """Numbers as ids, a date for each customer, and an order's shipping on each of its lines."""
    rng, n = np.random.default_rng(0), 1200
    order = np.arange(n) // 2
    who = rng.integers(1000, 1060, n // 2)[order]
    when = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 2e7, n // 2), "s")
    columns = {"customer_id": who * 1.0, "order_id": order + 5000, "time": when[order]}
    columns["born"] = pd.Timestamp("1980-01-01") + pd.to_timedelta(who * 3, "D")
    columns["shipping"] = rng.integers(1, 900, n // 2)[order] / 100
    return understood(pd.DataFrame(columns).assign(amount=rng.lognormal(3, 1, n).round(2)))


def related():
    main = as_files(five_tables(60)[0], scratch())
    return understood(main / "orders.csv", related=main)


@pytest.mark.parametrize("case", [lambda: understood(orders()), lines, related])
def test_a_month_is_as_if_nothing_later_had_happened(case):
    read = case()
    with sql.connect(scratch()) as db:
        found = months.monthly_features(db, read.plan, read.table, read.features.index, 10)
        days = sorted(set(found[months.AS_OF]))
        assert len(days) > 4 and all(day.is_month_end for day in days)
        for day in (days[0], days[-2]):
            end = datetime.combine(day.date(), time.max)
            wanted = build_features(db, read.plan, read.table, end).features
            own = found[found[months.AS_OF] == day].drop(columns=months.AS_OF)
            pd.testing.assert_frame_equal(own.sort_index(), wanted.sort_index())


def test_a_sample_is_scaled_up_and_says_so(monkeypatch, tmp_path):
    run = open_run(ROOT / "tests/formats/3/run")
    read = understood(pd.read_parquet(ROOT / "tests/formats/3/log.parquet"))
    today, timelines = run.segments[run.held.index], []
    for most in (len(today), len(today) // 2):
        monkeypatch.setattr(months, "MOST", most)
        with sql.connect(scratch()) as db:
            monthly = months.monthly_features(db, run.plan, read.table, today.index, 10)
        monthly.to_parquet(path := tmp_path / f"{most}.parquet")
        sizes = today.value_counts().to_dict()
        timelines.append(timeline_of(path, run.plan, run.assigner, today, sizes))
    (*_, before, now), sampled = timelines
    for n in now.sizes:
        arrived = sum(row.get(n, 0) for row in now.moves.values()) + now.joined.get(n, 0)
        assert (arrived, sum(now.moves[n].values())) == (now.sizes[n], before.sizes[n])
    assert (now.followed, sampled[-1].followed) == (None, len(today) // 2)
    assert sampled[-2].sizes == pytest.approx(before.sizes, abs=0.1 * len(today))
