"""An error that is the user's to cure: in Prefect's log once, with no traceback, in their terms."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from prefect import runtime

from segmentry.skills.display.forms import with_fields
from segmentry.skills.errors import InputError

_LOGGERS = ("prefect.flow_runs", "prefect.task_runs", "prefect.engine")


def in_deployment() -> bool:
    return _is_deployed(runtime.flow_run.id)


@lru_cache(maxsize=8)
def _is_deployed(_flow_run: str | None) -> bool:
    """Outside a deployment Prefect asks its server each time, through a new client."""
    return runtime.deployment.id is not None


def in_users_terms(text: str) -> str:
    """Whoever starts a deployment has a form's fields, and no flags."""
    return with_fields(text) if in_deployment() else text


def _say_plainly(record: logging.LogRecord) -> bool:
    """Prefect logs an error again at each level that it passes. The message, once, is enough."""
    error = record.exc_info[1] if record.exc_info else None
    if not isinstance(error, InputError):
        return True
    record.msg, record.args, record.exc_info = "%s", (in_users_terms(str(error)),), None
    first = "logged" not in vars(error)
    vars(error)["logged"] = True
    return first


@contextmanager
def plain_input_errors() -> Iterator[None]:
    """Around a flow's work."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_say_plainly)
    try:
        yield
    except InputError as error:
        error.args = (in_users_terms(str(error)),)  # the failed state's message
        raise
