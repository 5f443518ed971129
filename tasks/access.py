"""From settings to an open source: reading hints, passwords, and writing back."""

import os
from pathlib import Path

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.roles import Choices
from segmentry.skills.reading.table import Hints, Table
from segmentry.tasks.options import PASSWORD_VARIABLE, Reading
from segmentry.tasks.settings import Settings, Source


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


def hints_of(source: Reading) -> Hints:
    given = source.model_dump(
        include=set("sheet table query encoding dates decimal missing".split())
    )
    return Hints(**given)


def choices_of(settings: Settings) -> Choices:
    return Choices(**settings.model_dump(include=set(Choices.model_fields)))


def read_source(db: sql.Connection, settings: Settings, folder: Path, **hints: object) -> Table:
    update = {"types": choices_of(settings).types(), "ignored": tuple(settings.exclude), **hints}
    reading = hints_of(settings).model_copy(update=update)
    return read_table(db, str(settings.data), reading, folder, password_for(settings))


def check_write_back(source: Source) -> None:
    if source.write_table:
        from segmentry.skills.storage.database import check_target

        check_target(str(source.write_db or source.data), password_for(source), source.write_table)


def write_back(source: Source, assignments: Path) -> None:
    if source.write_table:
        import pandas as pd

        from segmentry.skills.storage.database import write_assignments

        url = str(source.write_db or source.data)
        write_assignments(
            url, password_for(source), source.write_table, pd.read_parquet(assignments)
        )
