"""The base of every stored or passed model."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field


def stored_as(key: str) -> Any:
    """Annotates a field whose key in stored files is not its name."""
    return Field(alias=key)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)

    def but(self, **changes: object) -> Self:
        """A validated copy with these fields changed. Unlike `model_copy`, it keeps no cache."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | changes
        )
