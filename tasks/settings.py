"""What the user asks of a segmentation or a scoring, and every default."""

from collections.abc import Mapping
from datetime import datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from segmentry.skills.segmentation.clustering.choices import K_RANGE, Algorithm, ClassifierModel
from segmentry.tasks.options import (
    LanguageModel,
    Names,
    Place,
    Places,
    Reading,
    Text,
    group_of,
    option,
)

MAX_K = 50


class Source(Places, Reading):
    """What a segmentation and a scoring both take."""

    as_of: Text = option(
        None,
        "Data",
        "Windows and recency end at this ISO date or time. Default: the data's last time.",
    )
    write_table: Text = option(None, "Output", "A database table to fill with the assignments.")
    write_db: Text = option(
        None, "Output", "The SQLAlchemy URL for --write-table. Default: the data's."
    )
    dask: Text = option(
        None, "Machine", "Build features on Dask: a scheduler's address, or 'local'."
    )
    dask_storage: Text = option(
        None,
        "Machine",
        "A path or fsspec URL that the Dask workers share. Default: under --work-dir.",
    )

    @field_validator("as_of")
    @classmethod
    def _is_a_time(cls, text: str | None) -> str | None:
        try:
            datetime.fromisoformat(text or "2000-01-01")
        except ValueError:
            raise ValueError(f"--as-of {text!r} is not a date such as 2024-06-30.") from None
        return text

    @model_validator(mode="after")
    def _database_options_agree(self) -> Self:
        from_database = "://" in (self.data or "://")
        if self.table and self.query:
            raise ValueError("Give --table or --query, not both.")
        if (self.table or self.query) and not from_database:
            raise ValueError("--table and --query need a database URL as the data.")
        if self.write_table and not (self.write_db or from_database):
            raise ValueError("--write-table needs a database: give its URL with --write-db.")
        return self

    @property
    def as_of_time(self) -> datetime | None:
        """A bare date includes its whole day. An offset is dropped, as it is in the data."""
        if self.as_of is None:
            return None
        moment = datetime.fromisoformat(self.as_of).replace(tzinfo=None)
        return datetime.combine(moment, time.max) if len(self.as_of) <= 10 else moment


class _Segmentation(Source):
    entity: Text = option(None, "Intent", "What is being segmented, such as 'customers'.")
    purpose: Text = option(
        None, "Intent", "What the segments are for. It chooses how a continuum is cut."
    )
    constraints: Text = option(None, "Intent", "Limits in plain words, such as 'ignore gender'.")
    k: int | None = option(
        None, "Intent", "Exactly this many segments. Default: as the data shows.", ge=2, le=MAX_K
    )
    must_have: Names = option([], "Intent", "A kind of segment to look for, such as 'VIP'.")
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
    value_column: Text = option(None, "Columns", "An event's amount: a column, A*B, or 'none'.")
    category_column: Names = option(
        [], "Columns", "A column that says what kind an event is. Default: all that do."
    )
    exclude: Names = option([], "Columns", "A column to leave out altogether.")
    describe_only: Names = option(
        [], "Columns", "A column that describes segments without forming them."
    )

    algorithm: Algorithm | None = option(
        None, "Method", "Let only this algorithm propose clusters."
    )
    k_selection: Literal["evidence", "silhouette"] = option(
        "evidence", "Method", "Choose k by valleys and stability, or by the best silhouette alone."
    )
    k_range: list[Annotated[int, Field(ge=2, le=20)]] = option(
        list(K_RANGE), "Method", "A value of k to try.", min_length=1
    )
    max_share: float | None = option(
        None,
        "Method",
        "Divide any segment larger than this share, with or without a valley.",
        gt=0,
        lt=1,
    )
    vif_threshold: float = option(
        10.0, "Method", "Features with this variance inflation are redundant.", ge=5, le=25
    )
    min_silhouette: float = option(
        0.05, "Method", "A cut with a lower silhouette is retried.", ge=0, le=1
    )
    min_f1: float = option(
        0.7, "Method", "Segments that a classifier learns less well are retried.", ge=0, le=1
    )
    classifier: ClassifierModel | None = option(
        None, "Method", "The model that validates the segments."
    )
    max_attempts: int = option(
        10, "Method", "Attempts before the best one is delivered as it is.", ge=1, le=100
    )
    seed: int = option(0, "Method", "The seed of every random choice.", ge=0, lt=2**31)

    checkpoint: Literal["auto", "ask", "form"] | None = option(
        None, "Review", "Who approves. Default: form in a deployment, ask on a terminal, else auto."
    )
    pause: Literal["always", "on-change"] = option(
        "always", "Review", "With on-change, a refit that changes nothing material approves itself."
    )
    review_timeout: int = option(
        3 * 86_400, "Review", "Seconds to wait on the form before the run ends as pending.", ge=1
    )

    @model_validator(mode="after")
    def _k_is_possible(self) -> Self:
        if self.k and self.algorithm == "dbscan":
            raise ValueError("DBSCAN finds its own number of segments. Drop --k or --algorithm.")
        return self


class Settings(LanguageModel, _Segmentation):
    """The settings of a segmentation."""

    def continuing(self, earlier: Mapping[str, Any]) -> "Settings":
        """Take from an earlier run whatever shapes the segments and was not given now."""
        inherited = {name: earlier[name] for name in INHERITED if name in earlier}
        given = self.model_dump(exclude_unset=True, exclude_none=True)
        return Settings.parse(inherited | given)


class ScoreSettings(Source):
    """The settings of scoring."""

    run: Place = option("latest", "Data", "The run to score with: its folder, or 'latest'.")


INHERITED = [
    *(name for name in Settings.model_fields if group_of(Settings, name) in ("Columns", "Method")),
    *"entity purpose constraints k must_have tone missing".split(),
]
