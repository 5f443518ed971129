"""How many of analysts' questions the rules answer, refuse, or get wrong.

python -m benchmarks.answers [QUESTIONS.json] [--all]

A model that had not seen the rules wrote each question, and the SQL of its right answer. A question
with no SQL cannot be answered from its table. The tables are simulated.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from segmentry import InputError
from segmentry.skills.team.analysis.sandbox import Sandbox
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.analysis.telling import sentence
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.queries import query_for
from segmentry.skills.team.requests.routes import parts_of, worker_for


def order_lines(seed: int = 0) -> pd.DataFrame:
    """A row for each product in an order."""
    rng = np.random.default_rng(seed)
    buyer = rng.integers(400, size=1500)
    placed = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(1096, size=1500), "D")
    orders = pd.DataFrame(
        {
            "order_id": [f"O{n:04}" for n in range(1500)],
            "order_date": placed,
            "delivery_date": placed + pd.to_timedelta(rng.integers(1, 12, 1500), "D"),
            "customer_id": [f"C{n:03}" for n in buyer],
            "country": np.array(["France", "Germany", "Spain", "Italy", "Poland"])[buyer % 5],
            "channel": rng.choice(["Web", "App", "Phone"], 1500, p=[0.5, 0.35, 0.15]),
        }
    )
    lines = orders.loc[orders.index.repeat(rng.integers(1, 5, 1500))].reset_index(drop=True)
    product, quantity = rng.integers(60, size=len(lines)), rng.integers(1, 6, len(lines))
    discount = rng.choice([0, 0, 0.1, 0.3], len(lines))
    revenue = (8 + 3 * product) * quantity * (1 - discount)
    return lines.assign(
        product_id=[f"P{n:02}" for n in product],
        category=np.array(["Garden", "Kitchen", "Toys", "Books"])[product % 4],
        quantity=quantity,
        discount=discount,
        revenue=revenue.round(2),
        profit=(revenue * (rng.normal(0.15, 0.1, len(lines)) - discount)).round(2),
    )


def subscribers(seed: int = 0) -> pd.DataFrame:
    """A row for each subscriber."""
    rng, count = np.random.default_rng(seed), 2000
    tenure = rng.integers(1, 60, count)
    answers = {
        name: rng.choice(["Yes", "No"], count) for name in ("autopay", "roaming", "insurance")
    }
    return pd.DataFrame(
        {
            "subscriber_id": [f"S{n:04}" for n in range(count)],
            "gender": rng.choice(["Female", "Male"], count),
            "age": rng.integers(18, 80, count),
            "region": rng.choice(["North", "South", "East", "West"], count),
            "plan": rng.choice(["Basic", "Plus", "Premium"], count),
            "signup_date": pd.Timestamp("2025-01-01") - pd.to_timedelta(30 * tenure, "D"),
            "tenure_months": tenure,
            "monthly_fee": rng.lognormal(3.5, 0.4, count).round(2),
            "support_calls": rng.poisson(1.5, count),
            **answers,
            "churn": np.where(rng.logistic(size=count) > 0.06 * tenure, "Yes", "No"),
        }
    )


def answer(box: Sandbox, sheet: Sheet, request: str) -> tuple[pd.DataFrame, str]:
    workers = [worker_for(part, sheet.columns, sheet.name) for part in parts_of(request)]
    if workers != ["wrangler"]:
        raise InputError(f"It went to {workers}.")
    query = query_for(Phrase.about(request, sheet), sheet, {})
    return box.frame(query.sql, sheet), sentence(query.question, sheet) if query.question else ""


def is_right(table: pd.DataFrame, wanted: pd.Series, is_ranking: bool) -> bool:
    """Some column has the wanted figures, as shares or percentages. A ranking may be longer."""
    table = table.select_dtypes("number").head(len(wanted) if is_ranking else len(table))
    return len(table) == len(wanted) and any(
        np.allclose(np.sort(values.astype(float)) * scale, np.sort(wanted.astype(float)), rtol=1e-4)
        for _, values in table.items()
        for scale in (1, 100, 0.01)
    )


def judge(box: Sandbox, sheet: Sheet, request: str, right: str | None) -> tuple[str, str]:
    try:
        table, said = answer(box, sheet, request)
    except InputError as refusal:
        return "refused" if right else "rightly refused", str(refusal).split(" The columns")[0]
    wanted = box.frame(right, sheet).iloc[:, -1] if right else None
    fits = wanted is not None and is_right(table, wanted, " limit " in str(right).lower())
    return "right" if fits else "wrong", said


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "path", nargs="?", type=Path, default=Path(__file__).with_name("questions.json")
    )
    parser.add_argument("--all", action="store_true", help="Print the right ones too.")
    given, tally = parser.parse_args(), Counter[str]()
    with TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        sheets = {
            make.__name__: box.save(make(), make.__name__) for make in (order_lines, subscribers)
        }
        for case in json.loads(given.path.read_text()):
            verdict, said = judge(box, sheets[case["table"]], case["request"], case["sql"])
            tally[verdict] += 1
            if given.all or verdict in ("wrong", "refused"):
                print(f"{verdict:8} {case['request']}\n         {said}")
    print(dict(tally))
