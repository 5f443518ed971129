"""What each clause of a filter selects. One that does not fit the data is left to be refused."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from segmentry.skills.errors import NotUnderstood, nearest
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis import meanings
from segmentry.skills.team.analysis.question import Comparison, Filter, Selection, passing
from segmentry.skills.team.requests import periods, subjects
from segmentry.skills.team.requests.bounds import bounds, value_for
from segmentry.skills.team.requests.comparisons import DATE
from segmentry.skills.team.requests.grammar import HAS, Clause, clauses
from segmentry.skills.team.requests.ledger import Ledger
from segmentry.skills.team.requests.lexicon import KEYWORDS
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.spelling import spell_out
from segmentry.skills.team.requests.symbols import COLUMN, CONDITION, LEVEL, NOUN

_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


class Filters(Ledger):
    """Replaces each condition in the phrase with `?n`, and keeps what it selects."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase)
        spell_out(phrase)
        during, dated = partial(periods.during, phrase), partial(periods.dated, phrase)
        # Where two clauses claim a word, the one that stands first here has it.
        self.readers: dict[str, Callable[[Clause], Selection | None]] = {
            "gap": partial(self._one, sign="blank"),
            "no_number": self._present,
            **dict.fromkeys(("comparison", "inverted", "tally"), self._compared),
            "pattern": self._like,
            "timed": during,
            **dict.fromkeys(("choice", "equality"), self._among),
            **dict.fromkeys(("span", "dated"), dated),
            **dict.fromkeys(("period", "bare_date"), during),
            **{rule: partial(read, self) for rule, read in subjects.READERS.items()},
            **dict.fromkeys(("membership", "level"), self._levels),
            "described": self._present,
            "some": self._some,
            "identified": self._identified,
            "presence": self._present,
            "no_flags": self._no_flags,
            "flag": self._flag,
        }
        while any(map(self._keep, clauses(phrase.text, tuple(self.readers)))):
            pass
        if meanings.key_of(phrase.columns, meanings.ORDERS):  # every row is a purchase
            phrase.rewrite("bought", "have")
        # After "have" or "with", "only" would also say what a thing has not.
        phrase.rewrite(r"only|just", lambda found: None if subjects.owns(phrase, found) else " ")

    def _keep(self, clause: Clause) -> bool:
        if (condition := self.readers[clause.rule](clause)) is None:
            return False
        self.conditions.append(condition)
        # "By date in 2024" still groups by the date.
        grouped = re.search(r"(?<!filter )(?<!filtered )\b(by|per|each) $", clause.before, re.I)
        key = clause.text.split()[0] if grouped and clause.text[0] == "@" else ""
        is_verb = clause.rule == "flag" and self._is_verb(clause["FLAG"])
        lead = clause["lead"] or "who" * is_verb or "have" * bool(clause["lacks"] or clause["NOR"])
        lead = lead if re.fullmatch(rf"({HAS} ?|or)*", lead, re.I) else "have"
        symbol = f"?{len(self.conditions) - 1}"
        words = [clause.before, key, lead, symbol, clause["kept"], clause.after]
        self.phrase.text = " ".join(" ".join(words).split())
        return True

    def _column(self, clause: Clause) -> Column:
        return self.phrase.column(re.findall(COLUMN, clause.text)[0])

    def _one(self, clause: Clause, **fields: Any) -> Selection:
        """A comparison of the clause's column, negated if it has a 'not'."""
        fields = {"negated": bool(clause["not"])} | fields
        return passing(Comparison(column=self._column(clause).name, **fields))

    def _identified(self, clause: Clause) -> Selection | None:
        key = self.phrase[clause["kept"]].column
        return passing(Comparison(column=key.name, values=[clause["CODE"]])) if key else None

    def _some(self, clause: Clause) -> Selection | None:
        has_subject = re.search(rf"{NOUN}(?: who| that)? $", clause.before)
        is_amount = self._column(clause).min == 0
        return self._one(clause, sign=">", values=["0"]) if has_subject and is_amount else None

    def _present(self, clause: Clause) -> Selection | None:
        """'With no internet service' is its level No, if it has one, and else a gap."""
        lacks, column = (
            bool(clause["NO"]) or clause["lead"].lower() == "without",
            self._column(clause),
        )
        if isinstance(column.min, float) and not (column.min > 0 and column.missing):
            return None  # none of a number is 0, unless the table leaves that blank
        if none := [level for level in column.levels if level.lower() in ("no", "none")]:
            return self._one(clause, values=none, negated=not lacks)
        return self._one(clause, sign="blank") if lacks else None

    def _compared(self, clause: Clause) -> Selection | None:
        phrase, unit = self.phrase, clause["LENGTH"].lower().removesuffix("s")
        figure = clause["figure"] or f"number of {clause['counted'].split()[-1]}"
        column = phrase[figure].column  # if it stands alone
        is_time = bool(column and column.type == "time")
        if not is_time and periods.names_years(phrase, clause, column):
            return None  # "sales after 2016"
        if clause["lacks"] and column and isinstance(column.min, float) and column.min < 0:
            raise NotUnderstood(
                f"{column.name} may be negative. Say '= 0', '<= 0' or 'is missing'."
            )
        if not is_time and (groups := subjects.measured(phrase, clause, figure)):
            per, measure = groups
            own = phrase.column(re.findall(COLUMN, figure)[0]) if "@n" in figure else None
            tests = bounds(clause, own, is_share=bool(measure.over) or measure.aggregate == "rate")
            fits = tests and not (unit or clause["EITHER"])
            return subjects.having(per, measure, *tests) if fits else None
        if column is None or not (tests := bounds(clause, column)):
            return None
        if unit:
            if not (factor := meanings.length_in(column, unit)):
                raise NotUnderstood(
                    f"Nothing says that {column.name} counts {clause['LENGTH']!r}. Give the "
                    "number alone, in the column's own unit."
                )
            phrase.readings.append(f"One {unit} was taken to be {factor} of {column.name}.")
            tests = [t | {"values": [f"{float(v) * factor:g}" for v in t["values"]]} for t in tests]
        each = [Comparison(column=column.name, **test) for test in tests]
        if isinstance(column.min, float) and isinstance(column.max, float):
            numbers = [float(v) for test in each for v in test.values if v[-1].isdigit()]
            if any(number > 10 * abs(column.max) > 0 for number in numbers):
                phrase.readings.append(
                    f"{column.name} reaches only {column.max:g}. Is your number in its unit?"
                )
        return Selection(filters=[Filter(any_of=each)]) if clause["EITHER"] else passing(*each)

    def _like(self, clause: Clause) -> Selection | None:
        value = self.phrase[clause["TEXT"]].raw
        sign = {"c": "contains", "s": "starts with", "e": "ends with"}[clause["HOW"][0].lower()]
        return None if re.search(r"[%_\\]", value) else self._one(clause, sign=sign, values=[value])

    def _among(self, clause: Clause) -> Selection | None:
        column, verb, symbols = self._column(clause), clause["VERB"].lower(), clause.all("word")
        negated, first = bool(clause["not"]) != (verb in ("!=", "<>")), self.phrase[symbols[0]].raw
        if column.yes and first.lower() in _ANSWERS and not symbols[1:]:
            return self._one(
                clause, values=[column.yes], negated=negated == _ANSWERS[first.lower()]
            )
        values = [self._equal(column, symbol, verb) for symbol in symbols]
        is_within = column.type == "number" and " in " in clause.text
        if is_within and periods.names_years(self.phrase, clause, column):
            return None  # "profit was in 2017"
        is_stated = verb not in ("", "in", "of") and " in $" not in clause.text  # "are in the West"
        if values[0] is None and is_stated and column.all_levels and _is_value(symbols[0]):
            raise NotUnderstood(
                f"{column.name} has no value {first!r}. {nearest(first, column.levels)}"
            )
        return None if None in values else self._one(clause, values=values, negated=negated)

    def _equal(self, column: Column, symbol: str, verb: str) -> str | None:
        token, stated = self.phrase[symbol], verb not in ("", "in", "of")
        if column.min is not None:
            is_number = verb == "of" and column.type == "number" and not re.match(DATE, symbol)
            is_year = meanings.holds_years(column) and re.fullmatch(r"[12]\d{3}", symbol)
            return value_for(column, token.raw) if stated or is_number or is_year else None
        own = [level for owner, level in token.levels if owner.name == column.name]
        if stated or symbol[0].isdigit():
            own += [level for level in column.levels if level.lower() == token.raw.lower()]
        is_code = not verb and re.search(r"^\w*\d", symbol)  # but "by region in 2024" is a time
        is_meant = _is_value(symbol) and (stated or is_code or symbol[0] == "'")
        return own[0] if own else token.raw if is_meant and not column.all_levels else None

    def _levels(self, clause: Clause) -> Selection | None:
        test = self.levels(clause["levels"], clause["CATEGORY"] or clause["FLAG"])
        return passing(test.but(negated=bool(clause["not"]))) if test else None

    def _is_verb(self, flag: str) -> bool:
        raw = self.phrase[flag].raw.lower()
        return bool(re.search("(ed|ers)$", raw)) and raw != self.phrase.column(flag).name.lower()

    def _no_flags(self, clause: Clause) -> Selection:
        flags = map(self.phrase.column, clause.all("FLAG"))
        return passing(
            *(Comparison(column=f.name, values=[str(f.yes)], negated=True) for f in flags)
        )

    def _flag(self, clause: Clause) -> Selection | None:
        """'Customers with a partner' filters. 'A report with churn' and 'by churn' do not."""
        before, after = clause.before, clause.after
        if re.search(r"\b(by|per|each) $", before, re.I) or re.match(" rates?\\b", after, re.I):
            return None
        if clause["not"] and re.match(r" (and|,) @f\d+(?! rate)", after):
            raise NotUnderstood("Repeat the 'no' for each, as in: no partner and no dependents.")
        subject = (
            rf"{NOUN}|{LEVEL}|{CONDITION}(?: and| or| but| ,| , and)?|those|them|many|number of"
            r"|for|among|percentage|only|(?:@n\d+|rate) of"
        )
        has_subject = re.search(rf"(?<!\S)(?:{subject}) $", before, re.I)
        has_subject = has_subject or re.match(rf" ({NOUN}|@f\d+ rate|count)", after)
        is_subject = before.lower().endswith(" of ") and re.match(rf" ({HAS}\b|use|[@?])", after)
        is_verb = self._is_verb(clause["FLAG"]) or re.match("who|without", clause.text, re.I)
        if not (has_subject or is_subject or is_verb):
            return None
        return self._one(clause, values=[self._column(clause).yes])


def _is_value(symbol: str) -> bool:
    return symbol[0] in "$'" or (symbol.isalnum() and symbol.lower() not in KEYWORDS)
