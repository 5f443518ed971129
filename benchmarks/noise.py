"""How often a log with no groups is called natural, when most customers came once or twice.

python -m benchmarks.noise [--seeds N] [--first N]
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from segmentry import Segmenter
from segmentry.skills.segmentation.simulate import Kind, simulate_log

DAYS = 365
EVENTS_EACH = (1.3, 1.6, 2, 3, 4, 6)
ENTITIES = (500, 1_500, 3_000)


def steady(n: int, each: float, seed: int) -> pd.DataFrame:
    """Everyone is a customer all year."""
    return simulate_log([Kind(1)], n, round(each * n), seed)[0]


def coming_and_going(n: int, each: float, seed: int) -> pd.DataFrame:
    """The Pareto/NBD model: customers arrive, buy at paces of their own, and one day stop."""
    rng = np.random.default_rng(seed)
    first = rng.uniform(0, DAYS, n)
    life = np.minimum(rng.exponential(DAYS / rng.gamma(2, 0.5, n)), DAYS - first)
    expected = rng.gamma(1.5, 1, n) * life
    repeats = np.repeat(np.arange(n), rng.poisson(expected * (each - 1) / expected.mean()))
    who = np.r_[np.arange(n), repeats]
    day = np.r_[first, first[repeats] + life[repeats] * rng.random(len(repeats))]
    return pd.DataFrame(
        {
            "customer_id": [f"C{number}" for number in who],
            "date": pd.Timestamp("2025-01-01") + pd.to_timedelta(day.astype(int), "D"),
            "amount": rng.lognormal(rng.normal(3.5, 0.4, n)[who], 0.5).round(2),
        }
    )


def in_orders(n: int, each: float, seed: int) -> pd.DataFrame:
    """Each visit is an order of a few lines."""
    rng, orders = np.random.default_rng(seed), steady(n, each, seed)
    lines = orders.loc[orders.index.repeat(1 + rng.poisson(1.5, len(orders)))]
    return lines[["order_id", "customer_id", "timestamp", "channel"]].assign(
        department=rng.choice(["tea", "coffee", "cups", "cakes", "books"], len(lines)),
        amount=rng.lognormal(2, 0.7, len(lines)).round(2),
    )


SHOPS: tuple[Callable[[int, float, int], pd.DataFrame], ...] = (steady, coming_and_going, in_orders)


def drawn(seed: int) -> tuple[str, pd.DataFrame]:
    """The seed also chooses the kind of shop, its size and how often people come."""
    rng = np.random.default_rng([seed, 1])
    shop, n, each = SHOPS[seed % len(SHOPS)], rng.choice(ENTITIES), rng.choice(EVENTS_EACH)
    return f"{shop.__name__}, {n} customers, {each} events each", shop(n, each, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=1_000, help="The first seed.")
    options, natural = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.seeds):
        name, log = drawn(seed)
        structure = Segmenter().fit(log).structure_
        natural += structure == "natural"
        print(f"{seed}: {name}: {structure}", flush=True)
    high = binomtest(natural, options.seeds).proportion_ci().high
    print(f"Called natural: {natural} of {options.seeds}; the rate is under {high:.1%} (95%).")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
