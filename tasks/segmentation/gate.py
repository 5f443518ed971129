"""The one gate before anything live is replaced: `latest`, the table and the history."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.runs.coverage import Coverage
from segmentry.skills.segmentation.runs.stored import StoredRun, open_run
from segmentry.skills.storage.folder import latest_beside, point_latest
from segmentry.skills.stores import shown
from segmentry.tasks.access import live_tables, write_back
from segmentry.tasks.settings import SharedSettings


@dataclass(frozen=True)
class Hold:
    """The reasons why a result may not replace each."""

    latest: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    # The tables are merely ahead, as daily scoring is of a refit that waited for its reviewer.
    overtaken: bool = False

    def _reasons(self, settings: SharedSettings) -> list[tuple[str, str]]:
        held = {"'latest'": self.latest, settings.tables: self.tables}
        return [(what, "; ".join(reasons)) for what, reasons in held.items() if reasons]

    def messages(self, settings: SharedSettings, folder: Path | None) -> list[str]:
        cure = "If that is meant, give --force"
        cure += f", or run: segmentry rollback {shown(folder.absolute())}" if folder else "."
        return [
            f"{what} was left as it was: {why}. {cure}" for what, why in self._reasons(settings)
        ]

    def forecast(self, settings: SharedSettings) -> list[str]:
        """For a reviewer who has yet to decide."""
        return [
            f"Approving will leave {what} as it is, unless it is done with --force: {why}."
            for what, why in self._reasons(settings)
        ]


def go_live(
    settings: SharedSettings,
    hold: Hold,
    run: Path,
    assignments: Callable[[], pd.DataFrame],
    as_of: datetime | None,
    renamed: Mapping[int, str],
    rewind: bool = False,
) -> str | None:
    """The one door: the tables, and then `latest`, as far as they are not held.

    The folder is whole by now. Return a warning, if the history was left as it was.
    """
    late = None
    if settings.tables and not hold.tables:
        late = write_back(settings, assignments(), as_of, run.name, renamed, rewind)
    if not hold.latest:
        point_latest(run, regardless=settings.force or rewind)
    return late


def live_run(folder: Path) -> StoredRun | None:
    """What `latest`, beside the folder, names. One that is damaged is not worth keeping live."""
    latest = latest_beside(folder)
    with suppress(InputError):
        return open_run(latest) if latest else None
    return None


def hold_run(
    settings: SharedSettings, folder: Path, started: str, new: Coverage, faults: Sequence[str]
) -> Hold:
    """`faults` are the run's own, whatever is live."""
    if settings.force:
        return Hold()
    live, shared, own = live_run(folder), list(faults), list[str | None]()
    if live and live.result["started"] > started:
        own.append("a newer run has been approved since")
        if live.result["settings"]["write_table"] in (None, settings.write_table):
            shared += filter(None, own)
    if live and live.is_of(new):  # a folder of runs may well hold those of unrelated data
        shared += filter(None, [new.emptier_than(live.coverage, live.columns)])
        own.append(new.fewer_than(live.coverage))
        own.append(None if live.coverage.is_ahead else new.older_than(live.coverage))
    tables = hold_tables(settings, new, shared, live)
    latest = list(dict.fromkeys([*shared, *filter(None, own)]))
    return Hold(latest, tables.tables, tables.overtaken and not latest)


def hold_tables(
    settings: SharedSettings, new: Coverage, faults: Sequence[str], run: StoredRun | None
) -> Hold:
    """A table with no date of its own is as new as the `run`, if that filled it."""
    if settings.force or not settings.tables:
        return Hold()
    older, others = [], list[str | None](faults)
    for name, (entities, as_of) in live_tables(settings).items():
        if entities and run and run.result["settings"]["write_table"] == name:
            as_of = as_of or run.coverage.as_of
        live = Coverage(as_of=as_of, entities=entities)
        others.append(new.fewer_than(live))
        # A mistyped date must not keep a table from being put right. The history takes a rollback.
        if name == settings.history_table or not live.is_ahead:
            older.append(new.older_than(live))
    if settings.history_table and new.is_ahead and not settings.as_of:
        others.append(
            f"this data ends in the future, on {new.as_of:%Y-%m-%d}, and the history would then "
            "take nothing before that day. Mend the date, or give --as-of"
        )
    reasons = list(dict.fromkeys(filter(None, [*others, *older])))
    return Hold(tables=reasons, overtaken=bool(reasons) and not any(others))
