"""The command line. It imports nothing heavy until a command runs, so that --help is instant."""

import atexit
import gc
import os
import sys

from segmentry.cli.commands import app
from segmentry.skills.errors import InputError


def main() -> None:
    # Prefect's log still reaches its server; the terminal gets our own account of each stage.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    # The libraries leave millions of objects that live to the end. Collecting less often, and not
    # at all on the way out, saves seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        from segmentry.skills.display.terminal import say

        say(f"Error: {error}", "red", error=True)
        sys.exit(2)
