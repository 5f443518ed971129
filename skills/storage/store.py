"""Where runs live. The modules `disk` and `bucket` are the two stores."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from segmentry.skills.storage.files import read_json

RESULT, UNFINISHED, LATEST = "result.json", "UNFINISHED", "latest"


class Store(Protocol):
    """Each path is on this disk: the folder itself, or the local copy of one that is elsewhere."""

    def claim(self, folder: Path) -> None:
        """Take a folder for a new run, or refuse one that is in use."""

    def release(self, folder: Path) -> None:
        """End the claim."""

    def fetch(self, folder: Path) -> bool:
        """Make the folder readable here. Return whether there is one."""

    def publish(
        self, folder: Path, staging: Path, files: Sequence[Path], gone: Collection[str]
    ) -> None:
        """Keep these staged files, in this order, and delete those that are `gone`."""

    def read_each(self, home: Path, name: str) -> dict[Path, bytes]:
        """The file of this name in each of the folders in `home` that has one."""

    def remove(self, folder: Path) -> None:
        """Delete a folder and all that it holds."""

    def latest_in(self, home: Path) -> Path | None:
        """The folder that `latest` names, whether or not it is still there."""

    def point_latest(self, folder: Path, started: str, regardless: bool) -> None:
        """Of two runs at once, the later to start wins, unless `regardless`."""


def status_of(folder: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(read_json(folder / RESULT)["status"])
    return None
