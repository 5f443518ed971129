"""The base of every stored or passed model."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: object) -> Self:
        """A validated copy with these fields changed. Unlike `model_copy`, it keeps no cache."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | changes
        )
