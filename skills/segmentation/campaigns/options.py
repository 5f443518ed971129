"""What is asked of a campaign and of its measurement."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, field_validator, model_validator

from segmentry.skills.options import Names, Options, Text, like, option
from segmentry.skills.segmentation.settings import FitSettings


class Targeting(Options):
    name: str = option(
        "",
        "Audience",
        "The campaign's name. The same name holds out the same people.",
        max_length=80,
    )
    segment: Annotated[
        list[int], BeforeValidator(lambda n: [n] if isinstance(n, int | str) else n)
    ] = option(
        [], "Audience", "Only this segment. Default: all, or those that a treatment is best for."
    )
    where: Text = option(None, "Audience", "Only those whose features meet this condition.")
    top: int | None = option(None, "Audience", "Contact this many, of the highest rank.", ge=1)
    by: Literal["score", "value"] | None = option(
        None,
        "Audience",
        "Rank by the score, as by default, or by the score times each one's value.",
    )
    never: Names = option([], "Audience", "A file or a table of the ids never to contact.")
    holdout: float = option(
        0.1,
        "Audience",
        "The share of the audience to leave alone, as a control group.",
        ge=0,
        le=0.9,
    )

    @field_validator("name")
    @classmethod
    def _is_tidy(cls, name: str) -> str:
        return " ".join(name.split())

    @model_validator(mode="after")
    def _ranks_for_a_reason(self) -> Self:
        if self.by and not self.top:
            raise ValueError("--by ranks for --top. Give --top, the number to contact.")
        return self


class Measuring(Options):
    outcome: Text = option(
        None, "Intent", "The result: COLUMN or COLUMN=LEVEL. Default: spend and return, in a log."
    )
    value: float | None = like(FitSettings, "value")
    cost: float | None = like(FitSettings, "cost")
    entity_column: Text = option(
        None, "Columns", "The results' id. Default: the run's, or 'entity'."
    )
    absent: Literal["zero", "unknown"] | None = option(
        None, "Columns", "What the result is of those whom a table does not list."
    )
    start: Text = option(
        None, "Intent", "For a log: the first day that counts. Default: after the audience's data."
    )
    days: int | None = option(None, "Intent", "For a log: how many days count. Default: all.", ge=1)
