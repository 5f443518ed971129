"""Show each stage on standard error as it starts and ends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from segmentry.skills.display.terminal import plain

MARKS = {"success": ("✓", "green"), "warning": ("!", "yellow"), "blocked": ("✗", "red")}


class _Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.console = Console(stderr=True)
        self.spinner = self.console.status("Starting Prefect")

    def emit(self, record: logging.LogRecord) -> None:
        agent, status = getattr(record, "agent", ""), getattr(record, "status", None)
        if getattr(record, "asking", False):
            self.spinner.stop()
        elif status:
            mark, colour = MARKS[status]
            mark = mark if self.console.encoding.startswith("utf") else "*"
            line = Text.assemble(
                (f"{mark} ", colour), (f"{agent:<16}", "bold"), plain(record.getMessage())
            )
            self.console.print(line, soft_wrap=True)
        elif self.console.is_terminal:
            self.spinner.update(plain(f"{record.getMessage()} ..."))
            self.spinner.start()


@contextmanager
def showing_progress() -> Iterator[None]:
    logger, display = logging.getLogger("segmentry.progress"), _Display()
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(display)
    display.spinner.start()
    try:
        yield
    finally:
        display.spinner.stop()
        logger.removeHandler(display)
