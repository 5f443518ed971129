"""What the user asks of a segmentation or a scoring, and every default."""

from typing import Literal, Self

from pydantic import (
    model_validator,
)

from segmentry.skills.options import Names, Options, Place, Text, like, option
from segmentry.skills.segmentation.campaigns.options import Measuring, Targeting
from segmentry.skills.segmentation.choices import ClassifierModel
from segmentry.skills.segmentation.edit_options import Edits
from segmentry.skills.segmentation.settings import FitSettings, SourceSettings
from segmentry.skills.stores import is_database
from segmentry.tasks.options import LanguageModel, Places

TABLE_SETTINGS = ("write_table", "history_table", "write_db", "password_block")


class SharedSettings(Places, SourceSettings):
    """What a segmentation and a scoring both take."""

    write_table: Text = option(None, "Output", "A database table to fill with the assignments.")
    history_table: Text = option(
        None, "Output", "A database table of who was in which segment, and when."
    )
    write_db: Text = option(
        None, "Output", "The SQLAlchemy URL for those two tables. Default: the data's."
    )
    force: bool = option(
        False, "Output", "Replace 'latest' and the tables even with older, fewer or emptier data."
    )
    keep_runs: int | None = option(
        None, "Output", "Afterwards, delete all but so many of the newest runs and scorings.", ge=1
    )
    storage_block: Text = option(
        None,
        "Output",
        "A Prefect Secret block with buckets' credentials. Default: the usual variables.",
    )
    dask: Text = option(
        None, "Machine", "Read, build and assign on Dask: a scheduler's address, or 'local'."
    )
    dask_storage: Text = option(
        None,
        "Machine",
        "A path or fsspec URL that the Dask workers share. Default: under --work-dir.",
    )

    @model_validator(mode="after")
    def _database_options_agree(self) -> Self:
        from_database = not self.data or is_database(self.data)
        if self.table and self.query:
            raise ValueError("Give --table or --query, not both.")
        if (self.table or self.query) and not from_database:
            raise ValueError("--table and --query need a database URL as the data.")
        if self.tables and not (self.write_db or from_database):
            raise ValueError(f"{self.tables} needs a database: give its URL with --write-db.")
        if self.write_table and self.write_table == self.history_table:
            raise ValueError("--write-table and --history-table need a name each.")
        return self

    @property
    def tables(self) -> str:
        """The options that ask for a database write, for a message; empty if none does."""
        given = {"--write-table": self.write_table, "--history-table": self.history_table}
        return " and ".join(option for option, table in given.items() if table)


class _Segmentation(FitSettings, SharedSettings):
    min_f1: float = option(
        0.7, "Method", "Segments that a classifier learns less well are retried.", ge=0, le=1
    )
    classifier: ClassifierModel | None = option(
        None, "Method", "The model that validates the segments."
    )
    max_attempts: int = option(
        10, "Method", "Attempts before the best one is delivered as it is.", ge=1, le=100
    )

    experiment: bool = option(
        False, "Output", "Publish nothing but the run's folder: 'latest' and the tables stay."
    )

    quote_texts: bool = option(
        False, "Output", "Quote a few typical texts of each segment in the report, masked."
    )

    checkpoint: Literal["auto", "ask", "form"] | None = option(
        None, "Review", "Who approves. Default: form in a deployment, ask on a terminal, else auto."
    )
    pause: Literal["always", "on-change"] = option(
        "always", "Review", "With on-change, a refit that changes nothing material approves itself."
    )
    review_timeout: int = option(
        3 * 86_400, "Review", "Seconds to wait on the form before the run ends as pending.", ge=1
    )


class Settings(LanguageModel, _Segmentation):
    """The settings of a segmentation."""

    share_texts: bool = option(
        False, "Language model", "Show the model a few typical texts of each segment, masked."
    )


class ScoreSettings(SharedSettings):
    """The settings of scoring."""

    run: Place = option("latest", "Data", "The run to score with: its folder, or 'latest'.")
    embedding: Text = option(
        None, "Machine", "Where the run's embedding model now is. Another model is refused."
    )


class CampaignSettings(Targeting, ScoreSettings):
    """The settings of a campaign."""

    write_table: Text = option(None, "Output", "A database table for the campaigns' audiences.")
    force: bool = option(False, "Output", "Draw it even if the data or a list looks wrong.")

    @model_validator(mode="after")
    def _has_no_history(self) -> Self:
        if self.history_table:
            raise ValueError("A campaign writes no history. Drop --history-table.")
        return self


class MeasureSettings(Measuring, Places, SourceSettings):
    """The settings of a campaign's measurement."""

    campaign: Place = option("", "Data", "The campaign's folder.")
    storage_block: Text = like(Settings, "storage_block")


class RunSettings(Options):
    """Where a stored run is."""

    run: Place = option("latest", "Data", "The run: its folder, or 'latest'.")
    outputs: Place = like(Settings, "outputs")
    storage_block: Text = like(Settings, "storage_block")


class _WithTexts(RunSettings):
    data: Text = option(None, "Data", "Where a text run's data now is. Default: where it was.")


class ExploreSettings(_WithTexts):
    port: int = option(0, "Machine", "The port on loopback. Default: a free one.", ge=0, le=65_535)


class ReviseSettings(Edits, _WithTexts):
    """The settings of a revision. All others are the revised run's."""

    checkpoint: Literal["auto", "ask", "form"] | None = like(Settings, "checkpoint")
    experiment: bool | None = option(
        None,
        "Output",
        "Leave 'latest' and the tables as they are. Default: as the revised run did.",
    )
    force: bool = like(Settings, "force")
    out: Text = option(None, "Output", "The new run's folder. Default: beside the revised one.")
    work_dir: Text = like(Settings, "work_dir")


class RollbackSettings(Options):
    """The settings of a rollback. The tables default to those that the run or the scoring wrote."""

    run: Place = option(..., "Data", "The folder of an approved run or of a scoring.")
    as_of: Text = option(None, "Data", "When it held, for the history. Default: as it stored.")
    write_table: Text = like(Settings, "write_table")
    history_table: Text = like(Settings, "history_table")
    write_db: Text = like(Settings, "write_db")
    password_block: Text = like(Settings, "password_block")
    storage_block: Text = like(Settings, "storage_block")
    out: Text = option(None, "Output", "For the record of it. Default: a new one under --outputs.")
    outputs: Place = like(Settings, "outputs")


class EraseSettings(Options):
    """The settings of an erasure. It finds the tables that runs and scorings wrote by itself."""

    ids: Names = option(..., "Data", "The entities to erase.", min_length=1)
    table: Names = option([], "Output", "One more table to erase them from, such as a campaign's.")
    write_db: Text = option(None, "Output", "The tables' database. Default: as each run stored it.")
    password_block: Text = like(Settings, "password_block")
    storage_block: Text = like(Settings, "storage_block")
    outputs: Place = like(Settings, "outputs")
    work_dir: Text = like(Settings, "work_dir")


class PruneSettings(Options):
    keep_runs: int = option(..., "Output", "How many of the newest runs, and scorings, stay.", ge=1)
    storage_block: Text = like(Settings, "storage_block")
    outputs: Place = like(Settings, "outputs")
