"""Other ways in which the same entities could be divided."""

from segmentry.skills.frozen import Frozen


class Alternative(Frozen):
    view: str
    groups: int | None  # that were found in this view alone; None where it could only be cut
    natural: bool
    chosen: bool  # the segments follow this view
