"""The Python calls."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segmentry.deployments import server
from segmentry.given import settings_for
from segmentry.skills.errors import InputError
from segmentry.skills.reading.sources import files_of
from segmentry.skills.stores import place
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.settings import ScoreSettings, Settings
from segmentry.tasks.supervision.settings import AskSettings

if TYPE_CHECKING:
    import pandas as pd

    from segmentry.skills.answers.answer import Answer
    from segmentry.skills.segmentation.runs.result import RunResult
    from segmentry.skills.segmentation.scoring.score import Scored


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
            files_of(resolved.data)  # a mistyped path need not wait for Prefect
        server.warm_up()
        from segmentry.flows.segment import segment as flow

        server.meanwhile_import(
            "torch", "matplotlib.figure", "statsmodels.stats.outliers_influence"
        )
        with server.connected():
            result = flow(resolved)
    return result.for_caller(data)


def score(run: str | Path, data: "str | Path | pd.DataFrame", **options: Any) -> "Scored":
    """Give new data the segments of a finished run: its folder, or "latest".

    Returns `assignments` (a DataFrame), `drift` and `warnings`. It starts no Prefect run, and
    writes files only if `out` is given. Raises `InputError` on unusable input.
    """
    with settings_for(ScoreSettings, data, {"run": run, **options}) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation.scorer import run_to_score_with, score_data

        folder = place(settings.out) if settings.out else None
        with (
            server.connected() if settings.dask else nullcontext(),
            storage_credentials(settings.storage_block),
        ):
            return score_data(settings, run_to_score_with(settings), folder)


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
