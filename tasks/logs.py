"""Keep tracebacks out of Prefect's log where the error is the user's to cure."""

import logging

from segmentry.skills.errors import InputError

_LOGGERS = ("prefect.flow_runs", "prefect.task_runs", "prefect.engine")


def _say_plainly(record: logging.LogRecord) -> bool:
    """Prefect logs an error again at each level that it passes. The message, once, is enough."""
    error = record.exc_info[1] if record.exc_info else None
    if not isinstance(error, InputError):
        return True
    record.msg, record.args, record.exc_info = "%s", (str(error),), None
    first = "logged" not in vars(error)
    vars(error)["logged"] = True
    return first


def drop_input_tracebacks() -> None:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_say_plainly)
