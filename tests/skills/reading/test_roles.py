import numpy as np
import pandas as pd
import pytest

from segmentry.skills.errors import InputError, UnclearInput
from tests.support import roles_of

rng = np.random.default_rng(0)
WHO = rng.integers(0, 40, 400)
LOG = pd.DataFrame(
    {
        "transaction_id": np.arange(400),
        "product_id": rng.integers(0, 90, 400),
        "member_id": WHO + 1000,
        "age": WHO % 30 + 20,
        "shipped": pd.Timestamp("2024-01-05") + pd.to_timedelta(rng.integers(0, 99, 400), "D"),
        "ordered": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, 400), "D"),
        "amount": [f"${cents / 100:.2f}" for cents in rng.integers(100, 9999, 400)],
        "kind": rng.choice(["a", "b"], 400),
        "email": [f"p{n}@example.org" for n in WHO],
    }
)


def test_roles_follow_content_and_not_position():
    roles = roles_of(LOG)
    assert (roles.entity, roles.time, roles.value) == ("member_id", "ordered", ("amount",))
    assert (roles.categories, roles.attributes, roles.items) == (
        ("kind",),
        ("age",),
        ("product_id",),
    )
    assert roles.noun == "members"


def test_the_stated_entity_picks_its_key():
    assert roles_of(LOG, entity="products").entity == "product_id"


def test_quantity_times_price_is_the_value():
    log = LOG.rename(columns={"amount": "UnitPrice"}).assign(Quantity=rng.integers(1, 5, 400))
    assert roles_of(log).value_name == "Quantity*UnitPrice"
    assert roles_of(log, value_column="unitprice * age").value == ("UnitPrice", "age")


def test_a_key_with_no_telling_name_is_found_because_it_repeats():
    assert (
        roles_of(LOG.drop(columns="email").rename(columns={"member_id": "zq_id"})).entity == "zq_id"
    )


def test_rival_keys_are_a_question():
    with pytest.raises(UnclearInput) as unclear:
        roles_of(LOG.assign(user_id=rng.integers(0, 50, 400)))
    assert unclear.value.candidates == ["member_id", "user_id", "none"]


@pytest.mark.parametrize(
    "columns, entity", [(["member_id", "age", "kind"], "member_id"), (["age", "kind"], None)]
)
def test_a_row_per_entity_is_a_table(columns, entity):
    roles = roles_of(LOG.drop_duplicates("member_id", ignore_index=True)[columns])
    assert (roles.kind, roles.entity, roles.attributes) == ("table", entity, ("age", "kind"))


def test_an_unknown_column_gets_the_nearest_names():
    with pytest.raises(InputError, match=r"'memberid'.*Did you mean 'member_id'"):
        roles_of(LOG, entity_column="memberid")


def test_amounts_that_cannot_be_read_stop_the_run_and_are_not_passed_over():
    log = LOG.assign(amount=LOG.amount + " or so")
    with pytest.raises(InputError, match="--value-column none"):
        roles_of(log)
    with pytest.raises(InputError, match=r"such as .*or so"):
        roles_of(log, value_column="amount")
    assert roles_of(log, value_column="none").value == ()
