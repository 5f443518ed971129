"""The Python calls."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segmentry.deployments import server
from segmentry.given import settings_for
from segmentry.skills.errors import InputError, nearest, require_extra
from segmentry.skills.reading.sources import files_of, glance, hash_meanwhile
from segmentry.skills.stores import place
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.settings import (
    CampaignSettings,
    EraseSettings,
    ExploreSettings,
    MeasureSettings,
    PruneSettings,
    ReviseSettings,
    RollbackSettings,
    RunSettings,
    ScoreSettings,
    Settings,
)
from segmentry.tasks.supervision.settings import AskSettings

if TYPE_CHECKING:
    import pandas as pd

    from segmentry.skills.answers.answer import Answer
    from segmentry.skills.segmentation.runs.result import RunResult
    from segmentry.skills.segmentation.scoring.score import Scored
    from segmentry.tasks.segmentation.campaigner import Drawn
    from segmentry.tasks.segmentation.measurer import MeasureResult
    from segmentry.tasks.segmentation.retention import Erased
    from segmentry.tasks.segmentation.rollback import RolledBack

NAMING_COLUMNS = (
    "entity_column time_column value_column order_column category_column text_column exclude "
    "describe_only"
).split()


def segment(
    data: "str | Path | pd.DataFrame | None" = None,
    settings: Settings | None = None,
    **options: Any,
) -> "RunResult":
    """Segment a log or a table, write the run's folder, and return its result.

    `data` is a path, a glob, a SQLAlchemy URL or a DataFrame. `options` are the fields of
    `Settings`, and override those of `settings`. Raises `InputError` if the input cannot be used.
    """
    given = settings.model_dump(exclude_unset=True) if settings else {}
    with settings_for(Settings, data, given | options) as resolved:
        if resolved.checkpoint == "form" and server.configured_url() is None:
            raise InputError(
                "--checkpoint form needs a Prefect server with its UI. Run 'segmentry serve', or "
                "set PREFECT_API_URL."
            )
        if resolved.data and "://" not in resolved.data and resolved.checkpoint in (None, "auto"):
            _refuse_early(resolved)
            hash_meanwhile(files_of(resolved.data))
        server.warm_up()
        from segmentry.flows.segment import segment as flow

        server.meanwhile_import("matplotlib.figure")
        with server.connected():
            result = flow(resolved)
    return result.for_caller(data)


def _refuse_early(settings: Settings) -> None:
    """A mistyped path or column need not wait for Prefect, nor for the data to be read."""
    files = files_of(str(settings.data))
    if settings.related or (header := glance(files, settings.encoding)) is None:
        return
    names = [*header, *dict(settings.features), "none"]
    known = {name.casefold() for name in names}
    for setting in NAMING_COLUMNS:
        given = getattr(settings, setting)
        for name in [given] if isinstance(given, str) else given or []:
            is_product = setting == "value_column" and name.casefold() not in known
            for part in name.split("*") if is_product else [name]:
                # With a filter, a column may also be given as TABLE.COLUMN.
                if known.isdisjoint(s.strip().casefold() for s in (part, part.partition(".")[2])):
                    option = f"--{setting.replace('_', '-')}"
                    raise InputError(
                        f"There is no column {part!r} ({option}). {nearest(part, header)}"
                    )


def score(run: str | Path, data: "str | Path | pd.DataFrame", **options: Any) -> "Scored":
    """Give new data the segments of a finished run: its folder, or "latest".

    Returns `assignments` and `members` (DataFrames), `drift` and `warnings`. It starts no Prefect
    run, and writes files only if `out` is given. Raises `InputError` on unusable input.
    """
    with settings_for(ScoreSettings, data, {"run": run, **options}) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation.retention import keep_newest
        from segmentry.tasks.segmentation.scorer import finished_run, score_data

        folder = place(settings.out) if settings.out else None
        with (
            server.connected() if settings.dask else nullcontext(),
            storage_credentials(settings.storage_block),
        ):
            fitted = finished_run(settings.run, settings.outputs)
            scored = score_data(settings, fitted, folder, in_memory=True)
            keep_newest(settings)
    return scored


def revise(
    run: str | Path, data: "str | Path | pd.DataFrame | None" = None, **options: Any
) -> "RunResult":
    """Make a new run from a finished one, which stays as it was, and return its result.

    `options` are those of `segmentry revise`, as in `merge=[1, 2]`, `rename={0: "Regulars"}` and
    `rule={"Whales": "sum_amount > 5000"}`. Only segments of texts need their `data` again. Raises
    `InputError` if an edit cannot be made, and then none is.
    """
    with settings_for(ReviseSettings, data, {"run": run, **options}) as settings:
        server.warm_up()
        from segmentry.flows.revise import revise as flow

        server.meanwhile_import("matplotlib.figure")
        with server.connected():
            return flow(settings)


def explore(run: str | Path, **options: Any) -> None:
    """Serve the explorer for a run on loopback, and print its link. Runs until interrupted.

    `options` are those of `segmentry explore`.
    """
    with settings_for(ExploreSettings, options.pop("data", None), {"run": run, **options}) as own:
        server.switch_telemetry_off()
        from segmentry.deployments.explore import explore_run

        explore_run(own, lambda line: print(line, flush=True))


def export(
    run: str | Path,
    slides: str | Path | None = None,
    workbook: str | Path | None = None,
    **options: Any,
) -> None:
    """Write a run as a .pptx deck, an .xlsx workbook, or both.

    `options` are `outputs` and `storage_block`. Raises `InputError` if that cannot be done.
    """
    if not (slides or workbook):
        raise InputError("Give slides, workbook or both: the files to write.")
    require_extra("office", "A deck or a workbook", "pptx", "xlsxwriter")
    with settings_for(RunSettings, None, {"run": run, **options}) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation.presenter import present

        with storage_credentials(settings.storage_block):
            present(settings, slides, workbook)


def campaign(run: str | Path, data: "str | Path | pd.DataFrame", **options: Any) -> "Drawn":
    """Score `data` with a finished run, and draw an audience and its control group from it.

    `options` are those of `segmentry campaign`. Returns `audience` (a DataFrame), `campaign` and
    `folder`. Raises `InputError` on unusable input.
    """
    with settings_for(CampaignSettings, data, {"run": run, **options}) as settings:
        server.warm_up()
        from segmentry.flows.campaign import campaign as flow

        with server.connected():
            return flow(settings)


def measure(
    campaign: str | Path, data: "str | Path | pd.DataFrame", **options: Any
) -> "MeasureResult":
    """Measure the effect of the campaign in that folder, from a table of results or a later log.

    `options` are those of `segmentry measure`. Returns `measurement`, which has the fields of
    measure.json, and `folder`. Raises `InputError` on unusable input.
    """
    with settings_for(MeasureSettings, data, {"campaign": campaign, **options}) as settings:
        server.warm_up()
        from segmentry.flows.measure import measure as flow

        with server.connected():
            return flow(settings)


def rollback(run: str | Path, **options: Any) -> "RolledBack":
    """Make an approved run, or a scoring, live again: `latest`, the table and the history.

    `options` are those of `segmentry rollback`. It starts no Prefect run. Raises `InputError` if
    the folder or the database cannot be used.
    """
    with settings_for(RollbackSettings, None, {"run": run, **options}) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation.rollback import roll_back

        with storage_credentials(settings.storage_block):
            return roll_back(settings)


def erase(ids: str | list[str], **options: Any) -> "Erased":
    """Erase these entities from every run, scoring and campaign in `outputs`, and their tables.

    Returns `rows`, by where they were, and `warnings`. Raises `InputError` if none was found.
    """
    with settings_for(EraseSettings, None, {"ids": ids, **options}) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation import retention

        with storage_credentials(settings.storage_block):
            return retention.erase(settings)


def prune(**options: Any) -> list[str]:
    """Delete all but the `keep_runs` newest runs and scorings. Return those that were deleted."""
    with settings_for(PruneSettings, None, options) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation import retention

        with storage_credentials(settings.storage_block):
            return retention.prune(settings.outputs, settings.keep_runs)


def ask(
    request: str | None = None, data: "str | Path | pd.DataFrame | None" = None, **options: Any
) -> "Answer":
    """Put a request to the data team, write the answer's folder, and return the answer.

    `options` are those of `segmentry ask`. Raises `InputError` if the request cannot be served.
    """
    with settings_for(
        AskSettings, data, ({"request": request} if request else {}) | options
    ) as settings:
        if settings.data and "://" not in settings.data and not Path(settings.data).is_dir():
            files_of(settings.data)
        server.warm_up()
        from segmentry.flows.ask import ask as flow

        with server.connected():
            return flow(settings)
