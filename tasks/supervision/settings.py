"""What the user asks of a team, and every default."""

import re
from typing import Any, Literal, Self

from pydantic import ConfigDict, field_validator, model_validator

from segmentry.skills.display.forms import lay_out, require_unless
from segmentry.skills.microscopy.images.choices import Method, Polarity
from segmentry.skills.options import Described, Names, Options, Reading, Text, like, option
from segmentry.skills.segmentation.settings import FitSettings, SourceSettings, require_no_databases
from segmentry.skills.stores import is_store
from segmentry.tasks.options import LanguageModel, Places

SCALE_BAR = (
    r"(?i)(?:,? (?:and|where|given that|with) |, )?\b(?:(?:the|its|a) )?scale[ -]?bar(?: is| of|"
    r" measures| =|:)? ?(?P<length>\d+(?:\.\d+)?) ?(?P<unit>nm|[uµμ]m|microns?|mm|Å)(?: long)?\b"
)
BOX = r"(\d+)[, ]+(\d+)[, ]+(\d+)[, ]+(\d+)"


class _Request(Places, Described, Reading):
    request: Text = option(None, "Request", "What you want, in plain words or as one SELECT.")
    related: Names = like(SourceSettings, "related")
    join: Names = like(FitSettings, "join")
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
    automl_models: int | None = option(None, "Models", "H2O stops sooner, after this many.", ge=1)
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

    _are_no_databases = field_validator("related")(require_no_databases)

    @model_validator(mode="after")
    def _asks_once(self) -> Self:
        if self.related and self.db and not self.data:
            raise ValueError("--related goes with --data. For a database: --data URL --table NAME.")
        if self.request and self.replay:
            raise ValueError("Give a request or --replay, not both.")
        return self


class _Microscopy(Options):
    image: Names = option([], "Microscopy", "A micrograph, or a folder or glob of them.")
    pixel_size: float | None = option(
        None,
        "Microscopy",
        "In nm. Default: the file's own, else lengths are in pixels.",
        gt=0,
        allow_inf_nan=False,
    )
    scale_bar: float | None = option(
        None,
        "Microscopy",
        "The length in nm of the bar that is drawn on the image, to calibrate by.",
        gt=0,
        allow_inf_nan=False,
    )
    channel: Text = option(
        None, "Microscopy", "Which image of a Velox file. Default: its detector's."
    )
    box: Text = option(None, "Microscopy", "Look only within left,top,right,bottom, in pixels.")
    polarity: Polarity | None = option(
        None, "Microscopy", "The tone of the particles or columns. Default: as the image suggests."
    )
    method: Method = option("unet", "Microscopy", "What makes the masks.")
    weights: Text = option(None, "Microscopy", "Your own checkpoint of a network.")
    elements: Names = option([], "Microscopy", "What the crystal may hold, as in Sr,Ti,O.")
    cifs: Text = option(None, "Microscopy", "A folder of CIF files, to match beside the built-in.")
    cif: Text = option(None, "Microscopy", "The crystal to compute or to sum up.")
    relax: bool = option(False, "Microscopy", "Also relax the crystal's cell and atoms.")
    potential: Names = option(
        ["chgnet", "sevennet"],
        "Microscopy",
        "A name or MODULE:CLASS, with =WEIGHTS for your own.",
        min_length=1,
    )
    papers: Text = option(None, "Papers", "A folder of PDFs to answer from.")
    core: bool = option(False, "Papers", "Also send the question's words to CORE, online.")
    core_url: str = option("https://api.core.ac.uk/v3", "Papers", "The address of CORE's API.")
    send_images: bool = option(
        False, "Language model", "Let the model see the report's pictures, and caption them."
    )

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.pixel_size and self.scale_bar:
            raise ValueError("Give the pixel's size or the scale bar's length, not both.")
        return self

    @field_validator("box", mode="before")
    @classmethod
    def _is_a_box(cls, box: object) -> object:
        text = ",".join(map(str, box)) if isinstance(box, list | tuple) else box
        if text and not re.fullmatch(BOX, str(text).strip()):
            raise ValueError(f"--box {box!r} must be left,top,right,bottom, as in 0,0,256,256.")
        return text


def _lay_out(schema: dict[str, Any]) -> None:
    lay_out(schema)
    require_unless(schema, "request", "replay")


class AskSettings(LanguageModel, _Microscopy, _Request):
    """The settings of a request to a team."""

    model_config = ConfigDict(json_schema_extra=_lay_out)

    @field_validator("data", "out", "outputs", "run")
    @classmethod
    def _is_in_no_bucket(cls, name: str | None) -> str | None:
        if is_store(name):
            raise ValueError(
                f"Only run, score, review and export take a URL such as {name}. Give a path."
            )
        return name
