"""Related tables, the filter and the user's own features, against what pandas makes of them."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from segmentry import InputError, Segmenter
from segmentry.skills.errors import UnclearInput
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.planner import usual_recipes
from segmentry.skills.segmentation.fit import features as stages
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.settings import FitSettings
from tests.support import agreement, scratch
from tests.tables import as_files, five_tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def shop():
    return five_tables(120)[0]


def build(tables, main="orders", **options):
    """The table as it was read, the plan, and what it builds."""
    folder = as_files(tables, scratch())
    given = {"data": folder / f"{main}.csv", "related": folder} | options
    precedent, db = Precedent(FitSettings.parse(given), None), sql.connect(scratch())
    table = stages.read_source(db, precedent, scratch(), None)
    data = stages.profile_table(db, table, precedent)
    made = stages.engineer(db, data, precedent, usual_recipes(data), [], scratch())
    return table, made.plan, made.built


def same(found, wanted, fill=0):
    wanted = wanted.rename(str).astype(object).reindex(found.index, fill_value=fill)
    return np.allclose(found, wanted.astype(float), equal_nan=True)


def lines_of(shop):
    lines = shop["order_items"].merge(shop["products"], left_on="product_id", right_on="id")
    return lines.merge(shop["orders"], left_on="order_id", right_on="id")


def test_each_kind_of_relation_is_found_and_nothing_is_multiplied(shop):
    table, plan, built = build(shop)
    assert {r.on: r.kind for r in table.relations} == {
        "orders.customer_id=customers.id": "entities",
        "orders.customer_id=tickets.customer_id": "log",
        "orders.id=order_items.order_id": "children",
        "order_items.product_id=products.id": "lookup",
    }
    features, lines = built.features, lines_of(shop)
    assert same(features.sum_total, shop["orders"].groupby("customer_id").total.sum())
    assert same(features.tickets_event_count, shop["tickets"].groupby("customer_id").size())
    assert same(features.order_items_sum_units, lines.groupby("customer_id").units.sum())
    dairy = (lines.aisle == "dairy").groupby(lines.customer_id).mean()
    assert same(features.order_items_pct_count_aisle_dairy, dairy)
    assert same(features["region=North"], shop["customers"].set_index("id").region == "North")
    assert {"tickets", "topic mix", "aisle mix"} <= set(plan.views)


@pytest.mark.parametrize("main", ["customers", "order_items"])
def test_the_data_may_be_the_entities_own_table_or_an_orders_lines(shop, main):
    features = build(shop, main)[2].features
    assert same(features.sum_total, shop["orders"].groupby("customer_id").total.sum())
    assert same(features.tickets_event_count, shop["tickets"].groupby("customer_id").size())


def test_an_entity_with_no_rows_stays_and_orphans_and_duplicates_are_counted(shop):
    orders, tickets = shop["orders"], shop["tickets"]
    twice = pd.DataFrame({"id": [1, 2], "aisle": [shop["products"].aisle[0], "elsewhere"]})
    changed = {
        "orders": orders[orders.customer_id != 7],
        "tickets": tickets.assign(customer_id=tickets.customer_id.replace(8, 999)),
        "products": pd.concat([shop["products"], twice]),
    }
    table, _, built = build(shop | changed)
    features, joins = built.features, {r.table: r for r in table.relations}
    assert len(features) == 120 and features.loc["7", ["event_count", "sum_total"]].eq(0).all()
    assert features.tickets_event_count["7"] > 0 == features.tickets_event_count["8"]
    assert joins["tickets"].orphans == (tickets.customer_id == 8).sum()
    assert joins["products"].duplicates == 2
    said = " ".join(table.warnings)
    assert "match nothing" in said and "2 key(s) have several rows" in said and "999" not in said
    lines = lines_of(shop | {"orders": changed["orders"]})
    assert same(features.order_items_event_count, lines.groupby("customer_id").size())


def test_nothing_after_the_as_of_time_enters_a_feature_from_any_table(shop):
    days = pd.Series(pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d"))
    customers = shop["customers"].assign(
        joined=["2023-01-05", "2023-02-05"] * 60, renewed=days.where(days.index % 3 < 2)
    )
    orders, end = shop["orders"], "2024-07-01"
    returns = pd.DataFrame(
        {"order_id": orders.id[::3], "returned_at": orders.placed_at[::3] + pd.Timedelta(days=40)}
    ).assign(reason=lambda r: np.where(r.order_id % 2, "late", "broken"))
    newcomer = pd.DataFrame([{"id": 121, "region": "North", "joined": "2024-08-01"}])
    whole = shop | {
        "customers": pd.concat([customers.fillna({"renewed": "2024-12-01"}), newcomer]),
        "returns": returns,
    }
    known = orders[orders.placed_at < end]
    then = shop | {
        "customers": customers,
        "orders": known,
        "order_items": shop["order_items"][shop["order_items"].order_id.isin(known.id)],
        "tickets": shop["tickets"][shop["tickets"].opened_at < end],
        "returns": returns[returns.returned_at < end],
    }
    found, wanted = (build(each, as_of="2024-06-30")[2].features for each in (whole, then))
    assert {"returns_event_count", "days_since_renewed"} <= set(wanted)
    pd.testing.assert_frame_equal(found[wanted.columns], wanted)


def test_small_whole_numbers_alone_join_nothing_but_codes_do(shop):
    stores = pd.DataFrame({"nr": range(1, 121), "city": list("abc") * 40})
    assert any("'stores' was not used" in w for w in build(shop | {"stores": stores})[0].warnings)

    orders = shop["orders"].assign(customer_id=lambda o: "c-" + (o.customer_id * 7919).astype(str))
    chats = orders[["customer_id", "placed_at"]].set_axis(["who", "at"], axis=1)[::2]
    (join,) = build({"orders": orders, "chats": chats})[0].relations
    assert join.on == "orders.customer_id=chats.who"


def test_a_doubtful_join_is_a_question_and_a_stated_one_settles_it(shop):
    rng = np.random.default_rng(0)
    gifts = pd.DataFrame(
        rng.integers(1, 121, (400, 2)), columns=["from_customer_id", "to_customer_id"]
    )
    with pytest.raises(UnclearInput, match="more than one way") as asked:
        build(shop | {"gifts": gifts})
    for answer in asked.value.candidates[:2]:
        features = build(shop | {"gifts": gifts}, join=answer)[2].features
        assert same(features.gifts_event_count, gifts.groupby(answer.rpartition(".")[2]).size())
    assert "gifts" not in build(shop | {"gifts": gifts}, join="gifts=none")[1].sources


@pytest.mark.parametrize(
    "join", [[], ["orders.store_id=promos.store_id AND orders.week_id=promos.week_id"]]
)
def test_a_composite_key(shop, join):
    orders = shop["orders"].assign(store_id=lambda o: o.id % 5, week_id=lambda o: o.id % 7)
    promos = pd.DataFrame(
        [(s, w, "ab"[(s * w) % 3 == 0] + "-list") for s in range(5) for w in range(7)],
        columns=["store_id", "week_id", "offer"],
    )
    features = build({"orders": orders, "promos": promos}, join=join)[2].features
    both = orders.merge(promos)
    assert same(
        features["pct_count_offer_a-list"],
        (both.offer == "a-list").groupby(both.customer_id).mean(),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"join": "orders.id"}, "is not TABLE.COLUMN"),
        ({"join": "order.id=tickets.id"}, "Did you mean 'orders'"),
        ({"join": "orders.total=tickets.topic"}, "--join"),
        ({"related": "nowhere"}, "was not found"),
        ({"where": "regoin = 'North'"}, "Did you mean 'region'"),
        ({"where": "total > 1e12"}, "No row meets --where"),
        ({"where": "sum(total) > 5"}, "aggregate"),
        ({"where": "region > 5"}, "cannot be computed"),
        ({"where": "total > 5 OR topic = 'late'"}, "two logs"),
        ({"where": "total > 1; DROP TABLE x"}, "exactly one"),
        ({"where": "total IN (SELECT 1)"}, "subquery"),
        ({"where": "total > random()"}, "from one run to the next"),
        ({"where": "getenv('HOME') <> ''"}, "getenv"),
        ({"feature": "plain=total"}, "must sum up"),
        ({"feature": "avg(total)"}, "NAME=SQL"),
        ({"feature": "total=avg(total)"}, "name of a column"),
        ({"feature": "x=(SELECT count(*) FROM read_csv('a.csv'))"}, "subquery"),
        ({"feature": "x=max(topic)"}, "cannot be computed"),
        ({"feature": "x=sum(total * units)"}, "no one table"),
    ],
)
def test_a_mistake_is_named(shop, options, message):
    with pytest.raises(InputError, match=message):
        build(shop, **options)


def test_a_filter_reaches_every_table_and_its_rows_are_accounted_for(shop):
    table, _, built = build(
        shop, where="region = 'North' and orders.TOTAL > 40 and topic <> 'late'"
    )
    north = shop["customers"].query("region == 'North'").id
    kept = shop["orders"][shop["orders"].customer_id.isin(north)].query("total > 40")
    assert built.rows_used == len(kept) == table.rows_read - sum(table.set_aside.values())
    assert set(built.features.index) == set(kept.customer_id.astype(str))
    lines = lines_of(shop | {"orders": kept})
    assert same(built.features.order_items_event_count, lines.groupby("customer_id").size())
    tickets = shop["tickets"].query("topic != 'late'")
    assert same(built.features.tickets_event_count, tickets.groupby("customer_id").size())


def test_a_filter_on_the_entities_keeps_those_with_no_event(shop):
    north = shop["customers"].query("region == 'North'").id
    orders = shop["orders"][shop["orders"].customer_id > 20]
    features = build(shop | {"orders": orders}, "customers", where="region = 'North'")[2].features
    assert set(features.index) == set(north.astype(str))


def test_a_level_that_no_row_has_and_blanks_are_told(shop):
    orders = shop["orders"].assign(state=lambda o: np.array(["Paid", "Void", None])[o.id % 3])
    table = build({"orders": orders}, where="state <> 'void'")[0]
    assert table.set_aside == {"a blank in --where": orders.state.isna().sum()}
    assert any("Did you mean 'Void'" in warning for warning in table.warnings)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("only UK customers", {"United Kingdom"}),
        ("Customers in France and Spain only. Ignore timing", {"France", "Spain"}),
        ("4 segments, no Spain orders", {"United Kingdom", "France"}),
        ("only Swedish customers", {"United Kingdom", "France", "Spain"}),
    ],
)
def test_a_constraint_that_names_a_level_is_a_filter(shop, said, kept):
    countries = np.array(["United Kingdom", "France", "Spain"])
    orders = shop["orders"].assign(country=lambda o: countries[o.customer_id % 3])
    _, plan, built = build({"orders": orders}, constraints=said)
    assert built.rows_used == orders.country.isin(kept).sum()
    readings = Precedent(FitSettings(constraints=said), None).goal(plan).readings({})
    assert all(reading.read_as for reading in readings) == (len(kept) < 3)


def test_own_features_equal_pandas_in_any_table(shop):
    own = {"big": "avg((total > 60)::int)", "complaints": "count(*) FILTER (topic = 'late')"}
    _, plan, built = build(shop, feature=own)
    orders, late = shop["orders"], shop["tickets"].query("topic == 'late'")
    assert same(built.features.big, (orders.total > 60).groupby(orders.customer_id).mean())
    assert same(built.features.complaints, late.groupby("customer_id").size())
    assert {"big", "complaints"} <= {feature.name for feature in plan.forming}


def test_an_own_feature_forms_and_names_the_segments(cloud):
    model = Segmenter(feature="reach=a * b", view="reach", k=3).fit(cloud)
    assert all("reach" in persona.name.lower() for persona in model.personas_.values())
    assert model.predict(cloud).equals(model.labels_)


def test_names_and_addresses_in_a_related_table_make_no_feature(shop):
    people = [f"Ann Lee{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(120)]
    customers = shop["customers"].assign(name=people, email=[f"a{n}@b.org" for n in range(120)])
    agents = pd.DataFrame({"id": range(8), "name": people[:8], "team": list("xy") * 4})
    tickets = shop["tickets"].assign(agent_id=lambda t: t.id % 8)
    plan = build(shop | {"customers": customers, "agents": agents, "tickets": tickets})[1]
    assert "team" in plan.levels
    assert "Ann Lee" not in plan.model_dump_json() and "@b.org" not in plan.model_dump_json()


def test_declared_keys_need_no_telling_names(shop, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(
            "CREATE TABLE t1 (n INTEGER PRIMARY KEY, aisle TEXT);"
            "CREATE TABLE sales (customer_id INTEGER, placed_at TEXT, what INTEGER REFERENCES t1)"
        )
        shop["products"].set_axis(["n", "aisle"], axis=1).to_sql(
            "t1", connection, if_exists="append", index=False
        )
        sales = lines_of(shop)[["customer_id", "placed_at", "product_id"]]
        sales.rename(columns={"product_id": "what"}).to_sql(
            "sales", connection, if_exists="append", index=False
        )
    table = build({}, data=f"sqlite:///{tmp_path}/shop.db", table="sales", related="all")[0]
    assert [(r.on, r.origin, r.matched) for r in table.relations] == [
        ("sales.what=t1.n", "declared", 1)
    ]


def test_groups_that_only_a_lookup_of_the_children_shows_are_found_and_scored(tmp_path):
    tables, truth = five_tables(400)
    folder = as_files(tables, tmp_path / "now")
    model = Segmenter(related=folder).fit(folder / "orders.csv")
    assert model.structure_ == "natural" and agreement(truth, model.labels_) > 0.9

    quiet = as_files(tables | {"tickets": tables["tickets"][:0]}, tmp_path / "later")
    assert agreement(truth, model.predict(quiet / "orders.csv", related=quiet)) > 0.9
    with pytest.raises(InputError, match="need the table"):
        model.predict(folder / "orders.csv", related=folder / "tickets.csv")
