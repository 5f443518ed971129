"""From what a caller gives, in Python or on the command line, to settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import unquote

from segmentry.skills.options import PASSWORD_VARIABLE, URL_PASSWORD, Options
from segmentry.skills.storage.folder import require_free
from segmentry.tasks.options import read_config

Given = TypeVar("Given", bound=Options)


@contextmanager
def settings_for(model: type[Given], data: Any, options: dict[str, Any]) -> Iterator[Given]:
    """Validate options, over those of any `config` file, into settings that Prefect may store.

    A DataFrame becomes a file, and a password in a URL moves to the environment, for the duration.
    """
    config = options.pop("config", None)
    values = (read_config(config) if config else {}) | options
    before = os.environ.get(PASSWORD_VARIABLE)
    with TemporaryDirectory(prefix="segmentry-") as scratch:
        if isinstance(data, str | os.PathLike):
            values["data"] = data
        elif data is not None:
            from segmentry.skills.reading.frames import saved

            values["data"] = saved(data, Path(scratch))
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
            if out := getattr(settings, "out", None):
                require_free(Path(out).expanduser())
            yield settings
        finally:
            os.environ.pop(PASSWORD_VARIABLE, None)
            os.environ.update({} if before is None else {PASSWORD_VARIABLE: before})
