"""From settings to an open source: reading hints, passwords, and writing back."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from segmentry.skills.errors import InputError
from segmentry.skills.options import PASSWORD_VARIABLE, Reading
from segmentry.tasks.settings import SharedSettings

if TYPE_CHECKING:
    import pandas as pd


def password_for(source: Reading) -> str | None:
    if source.password_block is None:
        return os.environ.get(PASSWORD_VARIABLE)
    return str(_secret(source.password_block))


def _secret(block: str) -> Any:
    from prefect.blocks.system import Secret

    try:
        secret = Secret.load(block, _sync=True)  # type: ignore[call-arg]
    except ValueError:
        raise InputError(
            f"Prefect has no Secret block {block!r}. Create it on the Blocks page."
        ) from None
    return secret.get()  # type: ignore[union-attr]


@contextmanager
def storage_credentials(block: str | None) -> Iterator[None]:
    """Give fsspec the options in a Secret block, for the duration."""
    if block is None:
        yield
        return
    from fsspec.config import conf

    options, before = _secret(block), dict(conf)
    with suppress(ValueError, TypeError):
        options = json.loads(options)
    if not (isinstance(options, dict) and all(isinstance(each, dict) for each in options.values())):
        raise InputError(
            f"The Secret block {block!r} must hold fsspec's options by protocol, as in "
            '{"s3": {"key": "...", "secret": "..."}}.'
        )
    conf.update(options)
    try:
        yield
    finally:
        conf.clear()
        conf.update(before)


def check_write_back(source: SharedSettings) -> None:
    if source.tables:
        from segmentry.skills.storage.database import check_targets

        tables = source.write_table, source.history_table
        check_targets(*database_of(source), *tables, create=bool(source.write_db))


def database_of(source: SharedSettings) -> tuple[str, str | None]:
    return str(source.write_db or source.data), password_for(source)


def live_tables(source: SharedSettings) -> dict[str, tuple[int, datetime | None]]:
    from segmentry.skills.storage.database import state_of

    return state_of(*database_of(source), source.write_table, source.history_table)


def history_after(source: SharedSettings, moment: datetime) -> "pd.DataFrame":
    from segmentry.skills.storage.database import changed_since

    return changed_since(*database_of(source), str(source.history_table), moment)


def require_date(source: SharedSettings, as_of: datetime | None) -> None:
    if source.history_table and as_of is None:
        raise InputError(
            "--history-table is dated by the data, and nothing in this says when it is from. "
            "Give --as-of."
        )


def write_back(
    source: SharedSettings,
    assignments: "pd.DataFrame",
    as_of: datetime | None,
    run: str,
    renamed: Mapping[int, str],
    rewind: bool = False,
) -> str | None:
    """Write the tables that were asked for. Return a warning, if the history was left as it was."""
    from segmentry.skills.storage.database import write_tables
    from segmentry.skills.storage.history import Snapshot

    require_date(source, as_of)
    history = None
    if source.history_table and as_of:
        history = Snapshot(source.history_table, as_of, run, renamed, rewind)
    return write_tables(*database_of(source), assignments, source.write_table, history, as_of)
