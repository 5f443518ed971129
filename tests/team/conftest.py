import sqlite3
from contextlib import closing

import pytest

from segmentry.skills.team.analysis.sandbox import Sandbox
from tests.team import data


@pytest.fixture(scope="session")
def box(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("box"))


@pytest.fixture(scope="session")
def customers():
    return data.customers()


@pytest.fixture(scope="session")
def sheet(box, customers):
    return box.save(customers, "customers")


@pytest.fixture
def customers_file(customers, tmp_path):
    customers.to_csv(tmp_path / "customers.csv", index=False)
    return tmp_path / "customers.csv"


@pytest.fixture
def shop_db(customers, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        customers.to_sql("customers", connection, index=False)
        data.orders().to_sql("orders", connection, index=False)
    return tmp_path / "shop.db"
