"""DatasetExaminer's question to a model: what does this data mean?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.question import TableDraft
from segmentry.skills.reading.disclosure import columns_for_model, rounded, without_mentions
from segmentry.skills.reading.meaning.drafting import DraftChecker, Meaning
from segmentry.skills.reading.meaning.outline import Outline
from segmentry.skills.reading.summary import readme_beside
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.fit.features import read_source, roles_in
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.tasks.access import password_for
from segmentry.tasks.agent import AgentContext
from segmentry.tasks.decide import propose

COLUMNS_AT_ONCE, CALLS = 60, 4  # the reply about so many fits any provider's cap
ASK = (
    "Draft a data dictionary for these tables, which will be used to segment entities. Give an "
    "entry only for a column that needs one, and leave empty what you do not know. 'label': a few "
    "plain English words, where the name is abbreviated or foreign. 'levels': plain English for "
    "each listed value that is a code or foreign. 'role': entity (who is segmented), time, value "
    "(what a row is worth), weight (of a survey), category (numbers that are codes), scale, "
    "sensitive, or bookkeeping (it is about the system, and not about the entity). 'only_if' and "
    "'keep' are DuckDB conditions on the table's own columns: use them where some amounts or rows "
    "must not count, such as cancelled orders. What a number or a unit stands for must come from "
    "the README. In 'questions', ask the user what you cannot tell and what would change the "
    "segments. In 'groups', name the groups of features that would serve the purpose."
)


@dataclass
class Drafter:
    """Reads the data as a model understands it, if there is one and no earlier run has said."""

    context: AgentContext
    precedent: Precedent
    groups: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    drafted: bool = False

    @property
    def readme(self) -> str:
        settings = self.context.settings
        return without_mentions(readme_beside(str(settings.data)), settings.exclude)

    def read(self, db: sql.Connection, folder: Path) -> Table:
        settings, precedent = self.context.settings, self.precedent
        asks = settings.model and (not precedent or "none" in settings.dictionary)
        password = password_for(settings)
        try:
            table = read_source(db, precedent, folder, password, self._draft if asks else None)
            if self.drafted:
                roles_in(db, table, precedent)
        except InputError as error:
            if not self.drafted:
                raise
            table = read_source(db, precedent, folder, password)
            roles_in(db, table, precedent)
            self.context.issues.append(f"The model's dictionary was not used: {error}")
        return table

    def _draft(self, outlines: Mapping[str, Outline]) -> dict[str, TableDraft]:
        excluded = self.context.settings.exclude
        shown = {
            name: columns_for_model(
                own.db, own.table, own.entity.name if own.entity else None, excluded
            )
            for name, own in outlines.items()
        }
        columns = [
            (name, column)
            for name, own in shown.items()
            for column in own
            if len(own) > 1 or own[column]["type"] != "text"  # a lone text needs no dictionary
        ]
        batches = range(0, min(len(columns), CALLS * COLUMNS_AT_ONCE), COLUMNS_AT_ONCE)
        replies = []
        for start in batches:
            tables: dict[str, Any] = {}
            for name, column in columns[start : start + COLUMNS_AT_ONCE]:
                about = {"rows": int(rounded(outlines[name].table.rows)), "columns": {}}
                tables.setdefault(name, about)["columns"][column] = shown[name][column]
            if reply := propose(self.context, Meaning, ASK, self._intent | {"tables": tables}):
                replies.append(reply)
        self.groups = list(dict.fromkeys(group for reply in replies for group in reply.groups))
        self.drafted = bool(replies)
        return {
            name: DraftChecker(name, own, shown[name], self.readme, self.refused).checked(replies)
            for name, own in outlines.items()
            if replies
        }

    @property
    def _intent(self) -> dict[str, Any]:
        said = self.context.settings.model_dump(include={"entity", "purpose", "constraints"})
        return said | {"readme": self.readme}
