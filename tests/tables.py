"""A shop in five tables, whose customers differ only in the aisles that they buy from."""

import numpy as np
import pandas as pd

AISLES = np.array(["dairy", "bakery", "garden", "toys", "books", "wine"])
SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, region TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, aisle TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers,
    placed_at TIMESTAMPTZ, total NUMERIC(9, 2)
);
CREATE TABLE order_items (
    order_id INTEGER REFERENCES orders, product_id INTEGER REFERENCES products, units SMALLINT
);
CREATE TABLE tickets (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers,
    opened_at TIMESTAMP, topic TEXT
)
"""


def five_tables(people):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, people)

    def events(each, time):
        who = np.repeat(np.arange(1, people + 1), 1 + rng.poisson(each, people))
        when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 8760, len(who)), "h")
        return pd.DataFrame({"id": np.arange(1, len(who) + 1), "customer_id": who, time: when})

    orders, tickets = events(14, "placed_at"), events(4, "opened_at")
    lines = orders.loc[orders.index.repeat(rng.integers(1, 5, len(orders)))]
    n = len(lines)
    aisle = np.where(rng.random(n) < 0.6, truth[lines.customer_id - 1], rng.integers(0, 6, n))
    items = {"order_id": lines.id, "product_id": 50 * aisle + rng.integers(1, 51, n)}
    regions = rng.choice(["North", "South", "West"], people)
    tables = {
        "customers": pd.DataFrame({"id": np.arange(1, people + 1), "region": regions}),
        "products": pd.DataFrame({"id": np.arange(1, 301), "aisle": AISLES.repeat(50)}),
        "orders": orders.assign(total=rng.lognormal(4, 0.5, len(orders)).round(2)),
        "order_items": pd.DataFrame(items).assign(units=rng.integers(1, 4, n)),
        "tickets": tickets.assign(topic=rng.choice(["late", "broken", "billing"], len(tickets))),
    }
    return tables, pd.Series(truth, tables["customers"].id.astype(str))


def as_files(tables, folder):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder
