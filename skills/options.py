"""The parts that every command's settings are made of.

One model is at once a command's options, its YAML file, its deployment's form and the keyword
arguments of its Python call.
"""

import json
from collections.abc import Mapping
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from segmentry.skills.display.forms import lay_out
from segmentry.skills.errors import InputError, nearest
from segmentry.skills.reading.choices import Blanks, DateOrder, DecimalMark
from segmentry.skills.urls import SECRET_URLS_VARIABLE, public

if TYPE_CHECKING:
    from segmentry.skills.reading.table import Hints

PASSWORD_VARIABLE = "SEGMENTRY_DB_PASSWORD"
DATABASE_OPTIONS = ("data", "write_db", "db")
URL_OPTIONS = (
    *DATABASE_OPTIONS,
    "mlflow",
    "api_base",
    "dask_storage",
    "out",
    "outputs",
    "run",
    "previous",
    "campaign",
)


def _as_list(value: Any) -> Any:
    if isinstance(value, str | int | float | Path):
        value = [value]
    return [_as_text(item) for item in value] if isinstance(value, list | tuple) else value or []


def _as_text(value: Any) -> Any:
    return (
        str(value) if isinstance(value, Path | datetime) or hasattr(value, "isoformat") else value
    )


def _as_entries(value: Any) -> Any:
    """A mapping, from Python or a YAML file of settings, is a dictionary itself."""
    entries = _as_list([value] if isinstance(value, Mapping) else value)
    if not isinstance(entries, list):
        return entries
    return [json.dumps(e, default=str) if isinstance(e, Mapping) else e for e in entries]


Names = Annotated[list[str], BeforeValidator(_as_list)]
Place = Annotated[str, BeforeValidator(_as_text)]
Text = Annotated[str | None, BeforeValidator(lambda value: _as_text(value) or None)]


def option(default: Any, group: str, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


class Options(BaseModel):
    """Settings that refuse unknown names, and never echo a value that may hold a password."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        json_schema_extra=lay_out,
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
                    is_shown = found["type"] != "missing" and name not in URL_OPTIONS
                    given = f" {found['input']!r}" if is_shown else ""
                    problems.append(f"--{name.replace('_', '-')}{given}: {reason}.")
            raise InputError(" ".join(problems)) from None

    @field_validator(*URL_OPTIONS, check_fields=False)
    @classmethod
    def _has_no_secret(cls, url: str | None) -> str | None:
        if url and public(url) != url:
            raise ValueError(
                "A URL must hold no password, and no value that may be a secret, since Prefect "
                f"stores and shows every parameter. Give {public(url)} here, and the whole URL in "
                f"{SECRET_URLS_VARIABLE}. A database's password may also be in "
                f"{PASSWORD_VARIABLE}, or in a Secret block named by password_block."
            )
        return url


class Reading(Options):
    """Where the data is, and how to read it."""

    data: Text = option(
        None, "Data", "A file, folder or glob, which may be in a bucket; or a SQLAlchemy URL."
    )
    sheet: Text = option(None, "Reading", "The sheet of a workbook.")
    table: Text = option(None, "Reading", "The table or view of a database.")
    query: Text = option(None, "Reading", "A SELECT to read from a database.")
    password_block: Text = option(
        None,
        "Reading",
        "The Prefect Secret block with the database's password. Default: SEGMENTRY_DB_PASSWORD.",
    )
    encoding: Text = option(None, "Reading", "The encoding of a text file, such as cp1250.")
    dates: DateOrder | None = option(
        None, "Reading", "How to read 01/02/2024, where the column does not show it."
    )
    decimal: DecimalMark | None = option(
        None, "Reading", "The decimal mark, where the column does not show it."
    )
    missing: Names = option(
        [], "Reading", "A value that stands for a blank: -200, or income=-200 for one column."
    )
    blanks: Blanks | None = option(
        None, "Reading", "What a blank number is. Default: zero in a pivot's periods, else missing."
    )

    def hints(self) -> "Hints":
        from segmentry.skills.reading.table import Hints

        return Hints(**self.model_dump(include=set(Hints.model_fields)))


class Described(Options):
    dictionary: Annotated[list[str], BeforeValidator(_as_entries)] = option(
        [],
        "Reading",
        "What the data means: a YAML file, a codebook, a dbt schema.yml, or YAML in braces.",
    )


class Memory(Options):
    memory_limit: str = option("2GB", "Machine", "Past this, DuckDB spills to disk.")


def like(model: type[BaseModel], name: str) -> Any:
    """An option of another command, for this one too."""
    return copy(model.model_fields[name])


def group_of(model: type[Options], name: str) -> str:
    extra = model.model_fields[name].json_schema_extra
    return str(extra["group"]) if isinstance(extra, dict) else ""
