"""Decide from a sample of its cells how each column is to be read."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from segmentry.skills.errors import InputError, UnclearInput
from segmentry.skills.reading import names, numbers, sql, times
from segmentry.skills.reading.choices import DateOrder, DecimalMark
from segmentry.skills.reading.table import ColumnType, Hints

CELL = "\x00"  # stands for the cell in a reading's SQL
MAJORITY = (
    0.5  # of filled cells: enough to call a column numbers or times, with the rest unreadable
)
NEARLY_ALL = 0.95
CHOICE_SEPARATOR = r" *[,;|] *"
MAX_CHOICES = 30

_ERRORS = "#n/a #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #nv #wert!".split()
# "None" and "NA" can be labels (no add-on, North America), but are never ids, numbers or times.
NO_LABEL = frozenset([*_ERRORS, "null", "\\n", "nan", "n/a", "<na>", "nat", "(null)", "(blank)"])
NO_ID = NO_LABEL | {"na", "none", "nil", "-", "--", "?", "undefined", "unknown"}
NO_VALUE = NO_ID | {".", "–", "—", "n.a.", "missing", "0000-00-00", "0000-00-00 00:00:00"}
NO_VALUE |= {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}


@dataclass(frozen=True)
class ColumnReading:
    kind: Literal["number", "time", "clock", "label", "key", "empty"]
    form: str  # in words
    sql: str = "NULL"  # of CELL: the value, or NULL where the cell cannot be read
    dates: DateOrder | None = None  # the order that the column itself shows
    decimal: DecimalMark | None = None
    doubt: InputError | None = None  # stands unless the rest of the column settles it
    guess: str | None = None
    choices: bool = False  # a cell lists several
    open_mark: bool = False  # numbers such as 1.234, which other columns may show to be thousands


def _label(kind: Literal["label", "key"]) -> ColumnReading:
    blank = NO_ID if kind == "key" else NO_LABEL
    value = f"nfc_normalize({CELL})"  # macOS writes an accent apart from its letter
    if kind == "key":  # a spreadsheet writes 17850 as 17850.0
        whole = f"regexp_replace({CELL}, '^(-?[0-9]+)[.,]0+$', '\\1')"
        value = f"CASE WHEN contains({CELL}, '.0') OR contains({CELL}, ',0') THEN {whole} "
        value += f"ELSE {CELL} END"
    initials = sorted({ord(char) for word in blank for char in (word[0], word[0].upper())})
    is_blank = (
        f"ascii({CELL}) IN {tuple(initials)} AND lower({CELL}) IN ({sql.texts(sorted(blank))})"
    )
    return ColumnReading(kind, "text", f"CASE WHEN {is_blank} THEN NULL ELSE {value} END")


LABEL, KEY, EMPTY = _label("label"), _label("key"), ColumnReading("empty", "empty")
PLAIN = ColumnReading("number", "plain numbers", numbers.plain_sql(CELL))
ISO = ColumnReading("time", "ISO 8601", times.iso_sql(CELL))


def infer_all(
    samples: dict[str, Counter[str]], hints: Hints, separator: str | None
) -> dict[str, ColumnReading]:
    """Read each column alone; then let those that show a convention settle those that do not."""
    types = {name.casefold(): kind for name, kind in hints.types.items()}

    def infer(name: str, dates: DateOrder | None, decimal: DecimalMark | None) -> ColumnReading:
        wanted = types.get(name.casefold())
        return _Inference(name, samples[name], hints, separator, dates, decimal).reading(wanted)

    alone = {name: infer(name, None, None) for name in samples}
    orders = {reading.dates for reading in alone.values()} - {None}
    marks = {reading.decimal for reading in alone.values()} - {None}
    dates = orders.pop() if len(orders) == 1 else hints.usual_dates
    decimal = marks.pop() if len(marks) == 1 else hints.usual_decimal
    return {
        name: infer(name, dates, decimal) if reading.doubt or reading.open_mark else reading
        for name, reading in alone.items()
    }


class _Inference:
    def __init__(
        self,
        name: str,
        cells: Counter[str],
        hints: Hints,
        separator: str | None,
        usual_dates: DateOrder | None,
        usual_decimal: DecimalMark | None,
    ) -> None:
        self.name, self.hints, self.separator = name, hints, separator
        self.usual_dates, self.usual_decimal = usual_dates, usual_decimal
        self.cells = Counter({cell: n for cell, n in cells.items() if cell.lower() not in NO_VALUE})
        self.has_labels = any(cell.lower() not in NO_LABEL for cell in cells)

    def reading(self, wanted: ColumnType | None) -> ColumnReading:
        if wanted in (None, "category") and self._lists_choices():
            return replace(LABEL, form="lists of choices", choices=True)
        if wanted in ("id", "category", "text"):
            return KEY if wanted == "id" or self._all(r"-?\d+([.,]0+)?") else LABEL
        if not self.cells:
            return LABEL if self.has_labels and wanted is None else EMPTY
        if wanted == "time":
            return self._written_time(0) or self._counted_time(True) or ISO
        if wanted == "number":
            return self._number(0) or self._clock() or PLAIN
        if names.is_personal(self.name) and not self._all(r"\d{1,2}(\.\d+)?"):
            return LABEL
        measured = self._all(r"-?\d*\.\d+|-?\d+", r"\.\d*[1-9]") and not self._all(r"\d{6,}\..*")
        if names.is_key(self.name) and not measured:
            rounded = next((c for c in self.cells if re.fullmatch(r"\d[.,]\d+E\+\d\d", c)), None)
            guess = (
                f"A spreadsheet has rounded ids in {self.name!r}, such as {rounded}, so different "
                "ones may now look alike. Export the column as text."
            )
            return replace(KEY, guess=guess) if rounded else KEY
        if names.is_kind(self.name) and len(self.cells) <= 30 and self._all(r"\d{1,4}(\.0)?"):
            return KEY  # region 3 is not more than region 1
        hinted = names.mentions(self.name, names.TIMES)
        timed = self._clock() or self._written_time(MAJORITY) or self._counted_time(hinted)
        if timed:
            return timed
        amounts = names.TOTALS | names.PRICES | names.QUANTITIES | names.MEASURES
        if any(map(numbers.is_code, self.cells)) and not names.mentions(self.name, amounts):
            return KEY
        return self._number(MAJORITY) or LABEL

    def _lists_choices(self) -> bool:
        """Whether cells combine a few choices, as '1,3' and 'Online;Store' do."""
        lists = [re.split(CHOICE_SEPARATOR, cell) for cell in self.cells]
        seen = Counter(choice for cell in lists for choice in cell)
        # A survey's further headings, or a write-in, share no choice with any other cell.
        lone = [
            n == 1 and all(seen[c] == 1 for c in cell)
            for cell, n in zip(lists, self.cells.values(), strict=True)
        ]
        if self._enough(self.cells.total() - sum(lone), NEARLY_ALL) or sum(lone) <= 2:
            lists = [cell for cell, is_lone in zip(lists, lone, strict=True) if not is_lone]
        several = [cell for cell in lists if len(cell) > 1]
        choices = Counter(choice for cell in lists for choice in cell)
        if len(several) < 3 or len(choices) > min(MAX_CHOICES, len(lists) - 2):
            return False
        if not all(any(map(str.isalpha, choice)) for choice in choices):
            if self.hints.decimal == "comma" or not all(map(str.isdecimal, choices)):
                return False
            # Choices are listed in order, which the digits around a decimal comma are not.
            in_order = all(int(a) < int(b) <= MAX_CHOICES for c in several for a, b in pairwise(c))
            later = {choice for cell in several for choice in cell[1:]}
            if not in_order or len(later) < 2 or len(later - {cell[0] for cell in lists}) > 1:
                return False
        # In 'Paris, Texas' each part has its place; a choice is first here and second there.
        return any(cell[0] in other[1:] for cell in lists for other in several)

    def _all(self, pattern: str, some: str = "") -> bool:
        return all(re.fullmatch(pattern, cell) for cell in self.cells) and any(
            re.search(some, cell) for cell in self.cells
        )

    def _enough(self, count: int, share: float) -> bool:
        return count > 0 and count >= share * self.cells.total()

    def _number(self, share: float) -> ColumnReading | None:
        seen = numbers.evidence(self.cells)
        if not self._enough(seen.total(), share):
            return None
        shown: DecimalMark | None = None
        if seen["point"] != seen["comma"]:
            shown = "point" if seen["point"] > seen["comma"] else "comma"
        mark = self.hints.decimal or shown or self.usual_decimal or "point"
        doubt = guess = None
        open_mark = bool(seen["either"]) and not (self.hints.decimal or shown or self.usual_decimal)
        if open_mark:
            cell = next(cell for cell in self.cells if numbers.evidence(Counter([cell]))["either"])
            cure = "Say which with --decimal point or --decimal comma."
            message = f"In column {self.name!r}, {cell!r} may have decimals or thousands. {cure}"
            # Files with decimal commas are separated by semicolons, or else by tabs.
            if self.separator == ";" or ("," in cell and self.separator not in (",", None)):
                doubt = UnclearInput(message, "decimal", ["point", "comma"])
            elif "," in cell:
                guess = f"Commas in {self.name!r} were read as thousands; --decimal comma if not."
        signs = {sign for cell in self.cells for sign in re.findall(numbers.CURRENCY, cell)}
        if len({numbers.SIGNS.get(sign, sign) for sign in signs}) > 1:
            guess = (
                f"Column {self.name!r} mixes currencies ({', '.join(sorted(signs))}), which were "
                "not converted. Convert it to one, or leave it out with --exclude."
            )
        styled = any(
            not numbers.PLAIN.fullmatch(cell) and numbers.evidence(Counter([cell]))
            for cell in self.cells
        )
        if mark == "point" and not styled:
            value, form = PLAIN.sql, PLAIN.form
        else:
            value, form = numbers.styled_sql(CELL, mark), f"numbers with a decimal {mark}"
        return ColumnReading("number", form, value, None, shown, doubt, guess, open_mark)

    def _clock(self) -> ColumnReading | None:
        if not any(re.match(r"\d\d?(:|\.\d\d\.)", cell) for cell in self.cells):
            return None
        formats = times.clock_formats(self.cells)
        dotted = any(form.startswith("%H.") for form in formats)  # 10.03.04 is likelier a date
        looks_dated = dotted and not any(".00" in cell for cell in self.cells)
        if not self._enough(formats.total(), NEARLY_ALL) or looks_dated:
            return None
        stamp = times.formatted_sql(CELL, sorted(formats), self.cells)
        return ColumnReading("clock", "times of day", f"epoch(({stamp})::TIME) / 3600")

    def _written_time(self, share: float) -> ColumnReading | None:
        if all(times.ISO.fullmatch(cell) for cell in self.cells):
            return ISO
        if all(numbers.PLAIN.fullmatch(cell) for cell in self.cells):
            return None
        seen = times.spellings(self.cells)
        if not self._enough(seen.readable, share):
            return None
        shown: DateOrder | None = None
        if seen.day_first != seen.month_first:
            shown = "day-first" if seen.day_first > seen.month_first else "month-first"
        order = self.hints.dates or shown or self.usual_dates
        if order is None and all("{a}." in form or "{a}" not in form for form in seen.formats):
            order = "day-first"  # nobody writes month.day.year
        doubt: InputError | None = None
        mixed = min(seen.day_first, seen.month_first) > 0.05 * max(seen.day_first, seen.month_first)
        if mixed:
            doubt = InputError(
                f"Column {self.name!r} mixes day-first and month-first dates, so the others cannot "
                "be told apart. Export it in one spelling, or leave it out with --exclude."
            )
        elif order is None and seen.open_example:
            doubt = UnclearInput(
                f"In column {self.name!r}, no date shows whether {seen.open_example!r} is day or "
                "month first. Say which with --dates day-first or --dates month-first.",
                "dates",
                ["day-first", "month-first"],
            )
        formats = seen.ordered(order or "month-first")
        value = times.formatted_sql(CELL, formats, self.cells)
        return ColumnReading("time", " or ".join(formats[:3]), value, dates=shown, doubt=doubt)

    def _counted_time(self, hinted: bool) -> ColumnReading | None:
        """Dates written as numbers. Only the name can tell a spreadsheet's days from an income."""
        if form := times.compact_format(self.cells, NEARLY_ALL if hinted else 1):
            digits = f"split_part({CELL}, '.', 1)"
            return ColumnReading("time", form, f"try_strptime({digits}, {sql.text(form)})")
        counts = [
            float(cell.replace(",", "."))
            for cell in self.cells
            if numbers.PLAIN.fullmatch(cell.replace(",", "."))
        ]
        if not counts or len(counts) < MAJORITY * len(self.cells):
            return None
        counts.sort()
        low, high = counts[len(counts) // 40], counts[-1 - len(counts) // 40]
        for unit, per_second in times.EPOCH_UNITS.items():
            first, last = low / per_second, high / per_second
            if hinted:
                fits = times.EPOCH_SECONDS[0] <= first and last <= times.EPOCH_SECONDS[1]
            else:  # 2005 to 2035, spread over more than a day, and not called an amount
                fits = first >= 1.1e9 and first + 86_400 < last <= 2.06e9
                fits &= not names.mentions(self.name, names.TOTALS | names.OTHER_ACTORS)
            if fits:
                guess = f"Column {self.name!r} was read as {unit} since 1970; its hours are UTC."
                return ColumnReading(
                    "time", f"epoch {unit}", times.counted_sql(CELL, unit), guess=guess
                )
        if hinted and times.SERIAL_DAYS[0] <= low and high <= times.SERIAL_DAYS[1]:
            guess = f"Column {self.name!r} was read as a spreadsheet's date numbers."
            return ColumnReading(
                "time", "spreadsheet days", times.counted_sql(CELL, "days"), guess=guess
            )
        return None
