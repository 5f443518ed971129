"""The Python calls."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

from segmentry.deployments import server
from segmentry.skills.errors import InputError
from segmentry.skills.reading.sources import files_of
from segmentry.skills.storage.folder import require_free
from segmentry.tasks.options import PASSWORD_VARIABLE, URL_PASSWORD, Places, read_config
from segmentry.tasks.settings import ScoreSettings, Settings
from segmentry.tasks.supervision.settings import AskSettings

if TYPE_CHECKING:
    import pandas as pd

    from segmentry.skills.answers.answer import Answer
    from segmentry.skills.segmentation.runs.result import RunResult
    from segmentry.skills.segmentation.scoring.score import Scored

Given = TypeVar("Given", bound=Places)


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
            return flow(resolved)


def score(run: str | Path, data: "str | Path | pd.DataFrame", **options: Any) -> "Scored":
    """Give new data the segments of a finished run: its folder, or "latest".

    Returns `assignments` (a DataFrame), `drift` and `warnings`. It starts no Prefect run, and
    writes files only if `out` is given. Raises `InputError` on unusable input.
    """
    with settings_for(ScoreSettings, data, {"run": run, **options}) as settings:
        server.switch_telemetry_off()
        from segmentry.tasks.segmentation.scorer import run_to_score_with, score_data

        folder = Path(settings.out).expanduser() if settings.out else None
        with server.connected() if settings.dask else nullcontext():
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


@contextmanager
def settings_for(model: type[Given], data: Any, options: dict[str, Any]) -> Iterator[Given]:
    """Validate options, over those of any `config` file, into settings that Prefect may store.

    A DataFrame becomes a file, and a password in a URL moves to the environment, for the duration.
    """
    config = options.pop("config", None)
    values = (read_config(config) if config else {}) | options
    before = os.environ.get(PASSWORD_VARIABLE)
    with TemporaryDirectory(prefix="segmentry-") as scratch:
        if data is not None:
            values["data"] = (
                data if isinstance(data, str | os.PathLike) else _saved(data, Path(scratch))
            )
        try:
            for name in ("data", "write_db", "db"):
                if (
                    isinstance(url := values.get(name), str)
                    and (found := URL_PASSWORD.search(url))
                    and found[2]
                ):
                    os.environ[PASSWORD_VARIABLE], values[name] = (
                        unquote(found[2]),
                        found[1] + found[3],
                    )
            settings = model.parse(values)
            if settings.out:
                require_free(Path(settings.out).expanduser())
            yield settings
        finally:
            os.environ.pop(PASSWORD_VARIABLE, None)
            os.environ.update({} if before is None else {PASSWORD_VARIABLE: before})


def _saved(frame: Any, folder: Path) -> Path:
    import pandas as pd

    from segmentry.skills.reading.layout import unique_names

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The data must be a path, a URL or a pandas DataFrame, not {type(frame).__name__}."
        )
    named_index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=not named_index, allow_duplicates=True)
    if frame.empty:
        raise InputError("The DataFrame is empty: it has no rows or no columns.")
    frame.columns = unique_names([str(name) for name in frame.columns])[0]
    loose = [
        name
        for name, kind in frame.dtypes.items()
        if kind == "object" or str(kind).startswith(("period", "interval"))
    ]
    frame.astype(dict.fromkeys(loose, "string")).to_parquet(
        folder / "DataFrame.parquet", index=False
    )
    return folder / "DataFrame.parquet"
