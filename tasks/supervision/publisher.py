"""Write an answer's folder."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from prefect.artifacts import create_markdown_artifact

from segmentry.skills.answers.answer import ANSWER, Answer
from segmentry.skills.answers.prose import masked
from segmentry.skills.answers.showing import render_answer
from segmentry.skills.display.markdown import escape, paragraphs
from segmentry.skills.display.pages import data_uri
from segmentry.skills.storage.files import copy, write_csv, write_json
from segmentry.skills.storage.folder import staged
from segmentry.tasks.decide import PROMPTS, transcript
from segmentry.tasks.links import announce_report, report_url
from segmentry.tasks.supervision.scribe import Report
from segmentry.tasks.supervision.work import Run, Work

CSV_CELLS = 5_000_000  # a larger table is given as Parquet alone
PICTURE_BYTES = 2_000_000  # for Prefect's database; the report has them all
PAGE = "report.html"


def write_answer(run: Run, answer: Answer, report: Report, works: list[Work]) -> Answer:
    """The last file of each name keeps that name; earlier ones get their step's number."""
    artifacts: dict[str, str] = {}
    with staged(answer.folder, last=ANSWER) as place:
        for number, work in reversed(list(enumerate(works, start=1))):
            for name, path in work.files.items():
                name = f"{name}_{number}" if name in artifacts else name
                artifacts[name] = name + path.suffix
                copy(path, place / artifacts[name])
                if path.suffix == ".parquet" and _is_small(path):
                    artifacts[f"{name}_csv"] = f"{name}.csv"
                    rows = pd.read_parquet(path, dtype_backend="numpy_nullable")
                    write_csv(place / f"{name}.csv", rows)
        if run.settings.show_prompts:
            artifacts["prompts"] = PROMPTS
            (place / PROMPTS).write_text(transcript(run), "utf-8")
        sections = [(section.text, section.pictures) for section in report.sections]
        page = render_answer(masked(answer.request), answer.route, sections, artifacts)
        (place / PAGE).write_text(page, "utf-8")
        answer = answer.but(artifacts=artifacts | {"report": PAGE})
        write_json(place / "pipeline_log.json", run.messages)
        write_json(place / ANSWER, answer.model_dump(exclude={"folder"}))
    shown = _in_brief(answer, works)
    create_markdown_artifact(shown, key="answer", description=f"Answer: {answer.status}")
    announce_report(answer.folder)
    return answer


def _in_brief(answer: Answer, works: list[Work]) -> str:
    pictures, room = [], PICTURE_BYTES
    for path in (path for work in works for path in (work.still, *work.pictures) if path):
        if (size := path.stat().st_size) <= room:
            room -= size
            kind = "svg+xml" if path.suffix == ".svg" else "png"
            pictures.append(f"![{escape(path.stem)}]({data_uri(path.read_bytes(), kind)})")
    url = report_url(answer.folder)
    place = f"The files are in {escape(answer.folder)}"
    return paragraphs(
        answer.answer, *pictures, f"[Open the full report]({url})" if url else "", place
    )


def _is_small(path: Path) -> bool:
    shape = pq.read_metadata(path)
    return bool(shape.num_rows * shape.num_columns <= CSV_CELLS)
