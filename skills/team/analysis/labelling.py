"""Add a run's segments to a table."""

from pathlib import Path

from segmentry.skills.reading import sql
from segmentry.skills.team.analysis.sandbox import DATA, NUMBERED, Sandbox
from segmentry.skills.team.analysis.sheet import Sheet


def our_columns(sheet: Sheet) -> list[str]:
    """The columns that an earlier segmentation added. One of the two alone is the user's own."""
    ours = ["segment", "persona"]
    return ours if set(ours) <= set(sheet.names) else []


def with_segments(box: Sandbox, sheet: Sheet, run: Path, entity: str | None) -> Sheet:
    """Match by `entity`, or by row number. A column of the user's called Segment stays as it is."""
    rows = sheet
    if our_columns(sheet):
        rows = box.derive(f"SELECT * EXCLUDE (segment, persona) FROM {DATA}", sheet)
    prefix = "found_" * any(name.casefold() in ("segment", "persona") for name in rows.names)
    found = box.describe(run / "assignments.parquet", "found")
    key = f"{DATA}.{sql.name(entity)}" if entity else "_row"
    return box.derive(
        f"SELECT {DATA}.* EXCLUDE (_row), found.segment::VARCHAR AS {prefix}segment, "
        f"found.persona AS {prefix}persona FROM {NUMBERED} LEFT JOIN (SELECT entity, segment, "
        f"persona FROM found) AS found ON found.entity = {key}::VARCHAR ORDER BY _row",
        rows,
        {"found": found.but(columns=[])},
    )
