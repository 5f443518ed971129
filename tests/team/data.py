"""A simulated table of subscribers, and their orders."""

import numpy as np
import pandas as pd


def customers(count=600, seed=0):
    """Short tenure and many support calls make churn likely."""
    rng = np.random.default_rng(seed)
    plan = rng.choice(["Basic", "Plus", "Premium"], count, p=[0.5, 0.3, 0.2])
    tenure, calls = rng.integers(1, 60, count), rng.poisson(2, count)
    leaves = rng.logistic(size=count) < 0.6 * calls - 0.07 * tenure
    price = pd.Series(plan).map({"Basic": 20, "Plus": 50, "Premium": 110})
    return pd.DataFrame(
        {
            "customer_id": [f"C{n + 1:04}" for n in range(count)],
            "age": rng.integers(18, 80, count),
            "gender": rng.choice(["Female", "Male"], count),
            "region": rng.choice(["North", "South", "East", "West"], count),
            "plan": plan,
            "signup_date": pd.Timestamp("2025-01-01") - pd.to_timedelta(30 * tenure, "D"),
            "tenure_months": tenure,
            "monthly_spend": (price * rng.lognormal(0, 0.1, count)).round(2),
            "support_calls": calls,
            "churn": np.where(leaves, "Yes", "No"),
        }
    )


def orders(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "order_id": np.arange(1, count + 1),
            "customer_id": [f"C{n:04}" for n in rng.integers(1, 400, count)],
            "ordered_at": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 8760, count), "h"),
            "amount": rng.lognormal(3, 0.5, count).round(2),
        }
    )
