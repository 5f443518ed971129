from datetime import date, datetime

import pytest

from segmentry import InputError, Settings
from segmentry.given import settings_for
from segmentry.tasks.supervision.settings import AskSettings
from tests.support import ROOT, saved


@pytest.mark.parametrize(
    "values, cause",
    [
        ({"purpse": "x"}, "Unknown setting 'purpse'. Did you mean 'purpose'"),
        ({"k": 1}, "--k 1: .*greater than or equal to 2"),
        ({"algorithm": "magic"}, "--algorithm 'magic'.*'kmeans'"),
        ({"algorithm": "dbscan", "k": 3}, "DBSCAN"),
        ({"as_of": "last week"}, "--as-of 'last week'"),
        ({"data": "a.csv", "table": "t"}, "need a database URL"),
        ({"data": "a.csv", "write_table": "t"}, "--write-db"),
    ],
)
def test_bad_settings_name_their_cure(values, cause):
    with pytest.raises(InputError, match=cause):
        Settings.parse(values)


@pytest.mark.parametrize(
    "url", ["postgresql://me:hush@host/db", "postgresql://me@host/db?password=hush"]
)
def test_a_parameter_may_not_hold_a_password(url):
    with pytest.raises(InputError, match="SEGMENTRY_DB_PASSWORD") as error:
        Settings.parse({"data": url})
    assert "hush" not in str(error.value)


def test_options_override_yaml_which_takes_single_values_and_dates():
    config = saved("k: 4\nmust-have: VIP\nas_of: 2024-06-30\nmissing: [-200]\nseed: 7\n")
    with settings_for(Settings, "a.csv", {"config": config, "k": "5"}) as settings:
        assert (settings.k, settings.must_have, settings.missing, settings.seed) == (
            5,
            ["VIP"],
            ["-200"],
            7,
        )
        assert settings.as_of_time.date() == date(2024, 6, 30) and settings.as_of_time > datetime(
            2024, 6, 30, 23
        )


def test_a_refit_inherits_what_shapes_the_segments_and_nothing_else():
    earlier = Settings(
        data="old.csv", purpose="grow", k=4, as_of="2024-01-01", out="old"
    ).model_dump()
    now = Settings(data="new.csv", k=5).continuing(earlier)
    assert (now.data, now.purpose, now.k, now.as_of, now.out) == ("new.csv", "grow", 5, None, None)


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [
        name for name in Settings.model_fields | AskSettings.model_fields if f"`{name}`" not in page
    ] == []
