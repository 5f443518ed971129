"""What the user asks for, and every default.

One model is at once the command's options, the YAML file, the deployment's form and the keyword
arguments of the Python call.
"""

import re
from collections.abc import Mapping
from datetime import datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from segmentry.skills.clustering.choices import K_RANGE, Algorithm, ClassifierModel
from segmentry.skills.errors import InputError, nearest
from segmentry.skills.tables.choices import DateOrder, DecimalMark

MAX_K = 50
PASSWORD_VARIABLE = "SEGMENTRY_DB_PASSWORD"
URL_PASSWORD = re.compile(r"^([\w+]+://[^:/]*):(.*)(@[^@]*)$|[?&](?:password|pwd)=([^&]*)", re.I)


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int | float) else value


def _as_text(value: Any) -> Any:
    return (
        str(value) if isinstance(value, Path | datetime) or hasattr(value, "isoformat") else value
    )


Names = Annotated[list[str], BeforeValidator(_as_list)]
Text = Annotated[str | None, BeforeValidator(lambda value: _as_text(value) or None)]


def _option(default: Any, group: str, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


class Options(BaseModel):
    """Settings that refuse unknown names, and never echo a value that may hold a password."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate, with errors in the user's terms."""
        try:
            return cls.model_validate({str(k).replace("-", "_"): v for k, v in values.items()})
        except ValidationError as error:
            problems = []
            for found in error.errors():
                name = str(found["loc"][0]) if found["loc"] else ""
                reason = found["msg"].removeprefix("Value error, ")
                if found["type"] == "extra_forbidden":
                    problems.append(
                        f"Unknown setting {name!r}. {nearest(name, list(cls.model_fields))}"
                    )
                elif not name or found["type"] == "value_error":
                    problems.append(reason)
                else:
                    given = "" if found["type"] == "missing" else f" {found['input']!r}"
                    problems.append(f"--{name.replace('_', '-')}{given}: {reason}.")
            raise InputError(" ".join(problems)) from None


class Source(Options):
    """Where the data is and how to read it; where the results go."""

    data: Text = _option(None, "Data", "A file, folder, glob or SQLAlchemy URL.")
    as_of: Text = _option(
        None,
        "Data",
        "Windows and recency end at this ISO date or time. Default: the data's last time.",
    )
    sheet: Text = _option(None, "Reading", "The sheet of a workbook.")
    table: Text = _option(None, "Reading", "The table or view of a database.")
    query: Text = _option(None, "Reading", "A SELECT to read from a database.")
    password_block: Text = _option(
        None,
        "Reading",
        "The Prefect Secret block with the database's password. Default: SEGMENTRY_DB_PASSWORD.",
    )
    encoding: Text = _option(None, "Reading", "The encoding of a text file, such as cp1250.")
    dates: DateOrder | None = _option(
        None, "Reading", "How to read 01/02/2024, where the column does not show it."
    )
    decimal: DecimalMark | None = _option(
        None, "Reading", "The decimal mark, where the column does not show it."
    )
    missing: Names = _option([], "Reading", "A value that stands for a blank, such as -200.")
    out: Text = _option(None, "Output", "This run's folder. Default: a new one under --outputs.")
    outputs: Annotated[str, BeforeValidator(_as_text)] = _option(
        "outputs", "Output", "The folder of runs, with its pointer 'latest'."
    )
    write_table: Text = _option(None, "Output", "A database table to fill with the assignments.")
    write_db: Text = _option(
        None, "Output", "The SQLAlchemy URL for --write-table. Default: the data's."
    )
    memory_limit: str = _option("2GB", "Machine", "Past this, DuckDB spills to disk.")
    dask: Text = _option(
        None, "Machine", "Build features on Dask: a scheduler's address, or 'local'."
    )
    dask_storage: Text = _option(
        None,
        "Machine",
        "A path or fsspec URL that the Dask workers share. Default: under --work-dir.",
    )
    work_dir: Text = _option(
        None, "Machine", "Where unfinished runs keep their stages. Default: under Prefect's home."
    )

    @field_validator("data", "write_db")
    @classmethod
    def _has_no_password(cls, url: str | None) -> str | None:
        if url and URL_PASSWORD.search(url):
            raise ValueError(
                "A database URL must not hold its password, since Prefect stores and shows every "
                "parameter. Set SEGMENTRY_DB_PASSWORD, or name a Secret block in password_block."
            )
        return url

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


class Settings(Source):
    """The settings of a segmentation."""

    entity: Text = _option(None, "Intent", "What is being segmented, such as 'customers'.")
    purpose: Text = _option(
        None, "Intent", "What the segments are for. It chooses how a continuum is cut."
    )
    constraints: Text = _option(None, "Intent", "Limits in plain words, such as 'ignore gender'.")
    k: int | None = _option(
        None, "Intent", "Exactly this many segments. Default: as the data shows.", ge=2, le=MAX_K
    )
    must_have: Names = _option([], "Intent", "A kind of segment to look for, such as 'VIP'.")
    tone: Literal["easy", "professional", "data-driven", "creative"] = _option(
        "easy", "Intent", "The voice of the personas."
    )
    previous: Text = _option(
        None,
        "Intent",
        "A run to continue, 'latest' or 'none'. Default: latest in a deployment, else none.",
    )

    entity_column: Text = _option(
        None, "Columns", "The entity's id, or 'none' if each row is an entity."
    )
    time_column: Text = _option(None, "Columns", "When an event happened, or 'none'.")
    value_column: Text = _option(None, "Columns", "An event's amount: a column, A*B, or 'none'.")
    category_column: Names = _option(
        [], "Columns", "A column that says what kind an event is. Default: all that do."
    )
    exclude: Names = _option([], "Columns", "A column to leave out altogether.")
    describe_only: Names = _option(
        [], "Columns", "A column that describes segments without forming them."
    )

    algorithm: Algorithm | None = _option(
        None, "Method", "Let only this algorithm propose clusters."
    )
    k_selection: Literal["evidence", "silhouette"] = _option(
        "evidence", "Method", "Choose k by valleys and stability, or by the best silhouette alone."
    )
    k_range: list[Annotated[int, Field(ge=2, le=20)]] = _option(
        list(K_RANGE), "Method", "A value of k to try.", min_length=1
    )
    max_share: float | None = _option(
        None,
        "Method",
        "Divide any segment larger than this share, with or without a valley.",
        gt=0,
        lt=1,
    )
    vif_threshold: float = _option(
        10.0, "Method", "Features with this variance inflation are redundant.", ge=5, le=25
    )
    min_silhouette: float = _option(
        0.05, "Method", "A cut with a lower silhouette is retried.", ge=0, le=1
    )
    min_f1: float = _option(
        0.7, "Method", "Segments that a classifier learns less well are retried.", ge=0, le=1
    )
    classifier: ClassifierModel | None = _option(
        None, "Method", "The model that validates the segments."
    )
    max_attempts: int = _option(
        10, "Method", "Attempts before the best one is delivered as it is.", ge=1, le=100
    )
    seed: int = _option(0, "Method", "The seed of every random choice.", ge=0, lt=2**31)

    checkpoint: Literal["auto", "ask", "form"] | None = _option(
        None, "Review", "Who approves. Default: form in a deployment, ask on a terminal, else auto."
    )
    pause: Literal["always", "on-change"] = _option(
        "always", "Review", "With on-change, a refit that changes nothing material approves itself."
    )
    review_timeout: int = _option(
        3 * 86_400, "Review", "Seconds to wait on the form before the run ends as pending.", ge=1
    )

    model: Text = _option(
        None,
        "Language model",
        "A LiteLLM model, such as openai/gpt-4o-mini. Default: rules decide.",
    )
    api_base: Text = _option(
        None, "Language model", "The model's address, if it is not the provider's."
    )
    model_timeout: float = _option(60.0, "Language model", "Seconds to wait for a reply.", gt=0)
    max_calls: int = _option(40, "Language model", "After this many calls, rules decide.", ge=0)
    max_cost: float = _option(
        1.0, "Language model", "After this many US dollars, rules decide.", ge=0
    )

    @model_validator(mode="after")
    def _k_is_possible(self) -> Self:
        if self.k and self.algorithm == "dbscan":
            raise ValueError("DBSCAN finds its own number of segments. Drop --k or --algorithm.")
        return self

    def continuing(self, earlier: Mapping[str, Any]) -> "Settings":
        """Take from an earlier run whatever shapes the segments and was not given now."""
        inherited = {name: earlier[name] for name in INHERITED if name in earlier}
        given = self.model_dump(exclude_unset=True, exclude_none=True)
        return Settings.parse(inherited | given)


class ScoreSettings(Source):
    """The settings of scoring."""

    run: Annotated[str, BeforeValidator(_as_text)] = _option(
        "latest", "Data", "The run to score with: its folder, or 'latest'."
    )


def group_of(model: type[Options], name: str) -> str:
    extra = model.model_fields[name].json_schema_extra
    return str(extra["group"]) if isinstance(extra, dict) else ""


INHERITED = [
    *(name for name in Settings.model_fields if group_of(Settings, name) in ("Columns", "Method")),
    *"entity purpose constraints k must_have tone missing".split(),
]


def read_config(path: str | Path) -> dict[str, Any]:
    import yaml

    try:
        values = yaml.safe_load(Path(path).read_bytes()) or {}
    except OSError as error:
        raise InputError(f"--config {path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)  # the text itself may hold a password
        raise InputError(
            f"--config {path} is not YAML{f', at line {mark.line + 1}' if mark else ''}."
        ) from None
    if not isinstance(values, dict):
        raise InputError(f"--config {path} must map settings to values, as in 'k: 5'.")
    return {str(name).replace("-", "_"): value for name, value in values.items()}
