"""From what a caller gives, in Python or on the command line, to settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from segmentry.skills.errors import InputError
from segmentry.skills.options import DATABASE_OPTIONS, PASSWORD_VARIABLE, URL_OPTIONS, Options
from segmentry.skills.storage.folder import require_free
from segmentry.skills.stores import place
from segmentry.skills.urls import SECRET_URLS_VARIABLE, password_in, public
from segmentry.tasks.options import read_config

Given = TypeVar("Given", bound=Options)


@contextmanager
def settings_for(model: type[Given], data: Any, options: dict[str, Any]) -> Iterator[Given]:
    """Validate options, over those of any `config` file, into settings that Prefect may store.

    A DataFrame becomes a file, and a URL's secrets move to the environment, for the duration.
    """
    config = options.pop("config", None)
    values = (read_config(config) if config else {}) | options
    with TemporaryDirectory(prefix="segmentry-") as scratch:
        if isinstance(data, str | os.PathLike):
            values["data"] = data
        elif data is not None:
            from segmentry.skills.reading.frames import saved

            values["data"] = saved(data, Path(scratch))
        with _secrets_moved(values) as harmless:
            settings = model.parse(harmless)
            if out := getattr(settings, "out", None):
                require_free(place(out))
            yield settings


@contextmanager
def _secrets_moved(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    urls = {n: url for n in URL_OPTIONS if isinstance(url := values.get(n), str)}
    secret = {name: url for name, url in urls.items() if public(url) != url}
    if len(set(secret.values())) > len(set(map(public, secret.values()))):
        raise InputError(
            f"Two of {', '.join(secret)} differ only in their secrets, and would be mixed up. "
            "Give each its own user, or its own application_name in the query."
        )
    before = {name: os.environ.get(name) for name in (PASSWORD_VARIABLE, SECRET_URLS_VARIABLE)}
    try:
        if secret:
            known = [*secret.values(), before[SECRET_URLS_VARIABLE] or ""]
            os.environ[SECRET_URLS_VARIABLE] = "\n".join(known)
        for name in DATABASE_OPTIONS:  # it also serves a database whose URL has no password
            if password := password_in(secret.get(name, "")):
                os.environ[PASSWORD_VARIABLE] = password
        yield values | {name: public(url) for name, url in secret.items()}
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
