"""What the user asks of a team, and every default."""

import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from segmentry.tasks.options import LanguageModel, Places, Reading, Text, option


class _Request(Places, Reading):
    request: Text = option(None, "Request", "What you want, in plain words or as one SELECT.")
    db: Text = option(None, "Data", "A SQLite or PostgreSQL database, as a SQLAlchemy URL.")
    run: Text = option(None, "Data", "A segmentation to ask about: its folder, or 'latest'.")
    thread: Text = option(None, "Request", "The name of a conversation to start or continue.")
    replay: Text = option(
        None, "Request", "An earlier answer's folder: repeat its steps, with no language model."
    )
    max_steps: int = option(10, "Limits", "Workers that one request may call.", ge=1, le=100)
    max_rows: int = option(100_000, "Limits", "Rows that a database query may return.", ge=1)
    query_timeout: float = option(120.0, "Limits", "Seconds that a query may take.", gt=0)
    engine: Literal["sklearn", "h2o"] = option(
        "sklearn", "Models", "What trains a model, unless the request says."
    )
    automl_seconds: int = option(60, "Models", "Seconds for H2O AutoML's search.", ge=1)
    mlflow: Text = option(
        None,
        "Models",
        "The MLflow store's URI. Default: MLFLOW_TRACKING_URI, else mlflow.db in --outputs.",
    )
    mlflow_ui: str = option("http://127.0.0.1:5000", "Models", "Where MLflow's UI should be.")
    seed: int = option(0, "Models", "The seed of every random choice.", ge=0, lt=2**31)

    @field_validator("thread")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"\w[\w .-]{0,79}", name):
            raise ValueError(f"--thread {name!r} must be a name, of letters, digits and dashes.")
        return name

    @model_validator(mode="after")
    def _asks_once(self) -> Self:
        if self.request and self.replay:
            raise ValueError("Give a request or --replay, not both.")
        return self


class AskSettings(LanguageModel, _Request):
    """The settings of a request to a team."""
