"""The command line. It imports nothing heavy until a command runs, so that --help is instant."""

import os
import sys

from segmentry.cli.commands import app
from segmentry.deployments.server import collect_garbage_seldom
from segmentry.skills.errors import InputError


def main() -> None:
    # Prefect's log still reaches its server; the terminal gets our own account of each stage.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    collect_garbage_seldom()
    try:
        app()
    except InputError as error:
        from segmentry.skills.display.terminal import say

        say(f"Error: {error}", "red", error=True)
        sys.exit(2)
