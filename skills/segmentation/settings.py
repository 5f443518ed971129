"""The settings that shape the segments, and every default."""

import re
from collections.abc import Mapping
from datetime import datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.options import (
    Described,
    Memory,
    Names,
    Options,
    Reading,
    Text,
    group_of,
    option,
)
from segmentry.skills.reading.choices import is_line
from segmentry.skills.segmentation.choices import K_RANGE, MAX_K, Algorithm
from segmentry.skills.stores import is_database
from segmentry.skills.urls import public

RELAXED_VIF = 15.0
# A new value of one of a set replaces last time's of all.
RIVALS = ({"k", "k_min", "k_max", "k_range"}, {"outcome", "forecast"})


def require_no_databases(entries: list[str]) -> list[str]:
    if any(is_database(entry) or public(entry) != entry for entry in entries):
        raise ValueError(
            "--related takes no database URL and no secret. For the data's database, give a "
            "table's name."
        )
    return entries


class SourceSettings(Reading):
    as_of: Text = option(
        None,
        "Data",
        "Windows and recency end at this ISO date or time. Default: the data's last time.",
    )

    related: Names = option(
        [], "Reading", "Another table: a file, a folder of them, a table of the database, or 'all'."
    )

    _are_no_databases = field_validator("related")(require_no_databases)

    def relating(self, earlier: Mapping[str, Any]) -> Self:
        """With an earlier run's related tables if the data is the same. Else they may be stale."""
        same = not self.related and earlier.get("data") == self.data
        return self.model_copy(update={"related": earlier.get("related", [])}) if same else self

    @field_validator("as_of")
    @classmethod
    def _is_a_time(cls, text: str | None) -> str | None:
        try:
            datetime.fromisoformat(text or "2000-01-01")
        except ValueError:
            raise ValueError(f"--as-of {text!r} is not a date such as 2024-06-30.") from None
        return text

    @property
    def as_of_time(self) -> datetime | None:
        """A bare date includes its whole day. An offset is dropped, as it is in the data."""
        if self.as_of is None:
            return None
        moment = datetime.fromisoformat(self.as_of).replace(tzinfo=None)
        return datetime.combine(moment, time.max) if len(self.as_of) <= 10 else moment


class Tunable(Options):
    """The settings that are only where the orchestrator starts."""

    algorithm: Algorithm | None = option(
        None, "Method", "Let only this algorithm propose clusters."
    )
    k_range: list[Annotated[int, Field(ge=2, le=20)]] = option(
        list(K_RANGE),
        "Method",
        "A value of k to try. If you give any, one of them is the result.",
        min_length=1,
    )
    vif_threshold: float = option(
        10.0, "Method", "Features with this variance inflation are redundant.", ge=5, le=25
    )
    min_silhouette: float = option(
        0.05, "Method", "A cut with a lower silhouette is retried.", ge=0, le=1
    )


class Parameters(Tunable, Frozen):
    """What may change from one attempt to the next."""

    more_features: bool = False
    feature_focus: str = ""  # the views or columns to cut on
    max_segments: int | None = None  # once finer segments have proved unstable, or a model asks
    min_segments: int | None = None
    candidate: str = ""  # the one that a model prefers to the best

    def with_more_features(self) -> "Parameters":
        return self.but(more_features=True, vif_threshold=max(RELAXED_VIF, self.vif_threshold))


class FitSettings(Tunable, Memory, Described, SourceSettings):
    entity: Text = option(None, "Intent", "What is being segmented, such as 'customers'.")
    purpose: Text = option(
        None, "Intent", "What the segments are for. It chooses how a continuum is cut."
    )
    constraints: Text = option(None, "Intent", "Limits in plain words, such as 'ignore gender'.")
    view: Text = option(None, "Intent", "Divide by this view or column alone, such as 'timing'.")
    outcome: Text = option(
        None, "Intent", "Make segments that differ in this column: COLUMN, COLUMN=LEVEL or 'none'."
    )
    treatment: Text = option(
        None, "Intent", "Make segments that differ in its effect on the outcome: COLUMN=CONTROL."
    )
    value: float | None = option(
        None, "Intent", "What one more of the outcome is worth. Negative for a loss, such as churn."
    )
    cost: float | None = option(None, "Intent", "What it costs to treat or contact one.", ge=0)
    forecast: Literal["spend", "lapse", "none"] | None = option(
        None, "Intent", "Make segments that differ in what a log's entities will do next."
    )
    horizon: int | None = option(
        None, "Intent", "Days ahead, for a forecast or the backtest. Default: up to 90.", ge=1
    )
    k: int | None = option(
        None, "Intent", "Exactly this many segments. Default: as the data shows.", ge=2, le=MAX_K
    )
    k_min: int | None = option(None, "Intent", "At least this many segments.", ge=2, le=MAX_K)
    k_max: int | None = option(None, "Intent", "At most this many segments.", ge=2, le=MAX_K)
    must_have: Names = option([], "Intent", "A kind of segment to find or make, such as 'VIP'.")
    tone: Literal["easy", "professional", "data-driven", "creative"] = option(
        "easy", "Intent", "The voice of the personas."
    )
    previous: Text = option(
        None,
        "Intent",
        "A run to continue, 'latest' or 'none'. Default: latest in a deployment, else none.",
    )

    entity_column: Text = option(
        None, "Columns", "The entity's id, or 'none' if each row is an entity."
    )
    time_column: Text = option(None, "Columns", "When an event happened, or 'none'.")
    value_column: Text = option(
        None, "Columns", "An event's amount, or a row's worth: a column, A*B, or 'none'."
    )
    order_column: Text = option(None, "Columns", "The key that an order's lines share, or 'none'.")
    category_column: Names = option(
        [], "Columns", "A column that says what kind an event is. Default: all that do."
    )
    text_column: Text = option(None, "Columns", "Segment by what is written in it, or 'none'.")
    embedding: Text = option(
        None, "Columns", "A sentence-transformers or LiteLLM model for it, or 'none' for TF-IDF."
    )
    weight_column: Text = option(None, "Columns", "A survey's weights, or 'none'.")
    exclude: Names = option([], "Columns", "A column to leave out altogether.")
    describe_only: Names = option(
        [], "Columns", "A column that describes segments without forming them."
    )
    label: Names = option(
        [], "Columns", "Your own words for a column, as in MntWines=spend on wine."
    )

    join: Names = option(
        [], "Columns", "A join of related tables, as in orders.buyer=users.id; or TABLE=none."
    )
    where: Text = option(None, "Columns", "Keep the rows for which this SQL holds, or 'none'.")
    feature: Names = option(
        [], "Columns", "Your own aggregate over an entity's rows, as NAME=SQL; or 'none'."
    )

    k_selection: Literal["evidence", "silhouette"] = option(
        "evidence", "Method", "Choose k by valleys and stability, or by the best silhouette alone."
    )
    max_share: float | None = option(
        None,
        "Method",
        "Divide any segment larger than this share, with or without a valley.",
        gt=0,
        lt=1,
    )
    seed: int = option(0, "Method", "The seed of every random choice.", ge=0, lt=2**31)

    @field_validator("label", "feature", mode="before")
    @classmethod
    def _from_a_mapping(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return [f"{column}={text or ''}" for column, text in given.items()]
        return given

    @field_validator("label")
    @classmethod
    def _are_pairs(cls, pairs: list[str]) -> list[str]:
        for pair in pairs:
            if not all(part.strip() for part in pair.rpartition("=")):
                raise ValueError(f'--label {pair!r} is not COLUMN=WORDS, as in amt="net spend".')
        return pairs

    @field_validator("feature")
    @classmethod
    def _are_named(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            if entry != "none" and not re.fullmatch(
                r"[^=()<>!]*\w[^=()<>!]*=.*\S.*", entry, re.DOTALL
            ):
                raise ValueError(f"--feature {entry!r} is not NAME=SQL, as in mean_fee=avg(fee).")
        return entries

    @property
    def features(self) -> list[tuple[str, str]]:
        pairs = (entry.partition("=") for entry in self.feature if entry != "none")
        return [(" ".join(name.split()), text) for name, _, text in pairs]

    @property
    def labels(self) -> dict[str, str]:
        pairs = (pair.rpartition("=") for pair in self.label)
        return {column: " ".join(text.split()) for column, _, text in pairs}

    @model_validator(mode="after")
    def _k_is_possible(self) -> Self:
        if self.k and self.algorithm == "dbscan":
            raise ValueError("DBSCAN finds its own number of segments. Drop --k or --algorithm.")
        if not (self.k_min or 2) <= (self.k or self.k_min or 2) <= (self.k_max or MAX_K):
            raise ValueError("--k-min, --k and --k-max must be in that order. Change or drop one.")
        return self

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if self.forecasts and self.outcome not in (None, "none"):
            raise ValueError("Give --outcome or --forecast, not both.")
        return self

    @property
    def embedder(self) -> str | None:
        return None if self.embedding == "none" else self.embedding

    @property
    def treats(self) -> str | None:
        return None if self.treatment == "none" else self.treatment

    @property
    def forecasts(self) -> str | None:
        return None if self.forecast == "none" else self.forecast

    @property
    def parameters(self) -> Parameters:
        return Parameters(**self.model_dump(include=set(Tunable.model_fields)))

    @classmethod
    def shaping(cls) -> list[str]:
        """The settings that a refit inherits."""
        groups = ("Intent", "Columns", "Method")
        return [
            "missing",
            "blanks",
            *(n for n in cls.model_fields if group_of(cls, n) in groups and n != "previous"),
        ]

    def continuing(self, earlier: Mapping[str, Any]) -> Self:
        """Take from an earlier run whatever shapes the segments and was not given now."""
        model, given = type(self), self.model_dump(exclude_unset=True, exclude_none=True)
        shaping = {name: model.model_fields[name].default for name in model.shaping()}
        # A form posts every default, and a person who leaves a field alone has not chosen it.
        defaults = [name for name in given.keys() & shaping.keys() if given[name] == shaping[name]]
        if len(defaults) > sum(default is not None for default in shaping.values()) / 2:
            given = {name: value for name, value in given.items() if name not in defaults}
        replaced = {name for rivals in RIVALS if given.keys() & rivals for name in rivals}
        inherited = {name: earlier[name] for name in shaping.keys() & earlier.keys() - replaced}
        # The run has its own copy of a file. A line may be a person's answer, which is given once.
        lines = [entry for entry in earlier.get("dictionary", []) if is_line(entry)]
        if lines and "none" not in self.dictionary:
            given["dictionary"] = [n for n in lines if n not in self.dictionary] + self.dictionary
        settings = model.parse(inherited | given).relating(earlier)
        if not settings.related and {*earlier.get("related", [])} - {"none"}:
            raise InputError(
                "The previous run had related tables. Give --related for this data too, or "
                "--related none."
            )
        return settings
