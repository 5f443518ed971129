"""From settings to an open source: reading hints, passwords, and writing back."""

import os
from typing import TYPE_CHECKING

from segmentry.skills.errors import InputError
from segmentry.skills.options import PASSWORD_VARIABLE, Reading
from segmentry.tasks.settings import Source

if TYPE_CHECKING:
    import pandas as pd


def password_for(source: Reading) -> str | None:
    if source.password_block is None:
        return os.environ.get(PASSWORD_VARIABLE)
    from prefect.blocks.system import Secret

    try:
        secret = Secret.load(source.password_block, _sync=True)  # type: ignore[call-arg]
    except ValueError:
        raise InputError(
            f"Prefect has no Secret block {source.password_block!r}. Create it on the Blocks page."
        ) from None
    return str(secret.get())  # type: ignore[union-attr]


def check_write_back(source: Source) -> None:
    if source.write_table:
        from segmentry.skills.storage.database import check_target

        check_target(str(source.write_db or source.data), password_for(source), source.write_table)


def write_back(source: Source, assignments: "pd.DataFrame") -> None:
    if source.write_table:
        from segmentry.skills.storage.database import write_assignments

        url = str(source.write_db or source.data)
        write_assignments(url, password_for(source), source.write_table, assignments)
