"""Write an answer's folder."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from prefect.artifacts import create_markdown_artifact

from segmentry.skills.answers.answer import ANSWER, Answer
from segmentry.skills.answers.prose import masked
from segmentry.skills.answers.showing import render_answer
from segmentry.skills.storage.files import copy, write_csv, write_json
from segmentry.skills.storage.folder import staged
from segmentry.tasks.supervision.scribe import Report
from segmentry.tasks.supervision.work import Run, Work

CSV_CELLS = 5_000_000  # a larger table is given as Parquet alone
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
        sections = [(section.text, section.pictures) for section in report.sections]
        page = render_answer(masked(answer.request), answer.route, sections, artifacts)
        (place / PAGE).write_text(page, "utf-8")
        answer = answer.but(artifacts=artifacts | {"report": PAGE})
        write_json(place / "pipeline_log.json", run.messages)
        write_json(place / ANSWER, answer.model_dump(exclude={"folder"}))
    create_markdown_artifact(answer.answer, key="answer", description=f"Answer: {answer.status}")
    return answer


def _is_small(path: Path) -> bool:
    shape = pq.read_metadata(path)
    return bool(shape.num_rows * shape.num_columns <= CSV_CELLS)
