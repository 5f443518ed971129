"""Read a request to clean, and the limits that the user sets on it."""

import re
from typing import Any

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading import names
from segmentry.skills.team.analysis.cleaning import Action, Cleaning, CleaningStep, Limits
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.comparisons import NUMBER
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import AND, ANY, COLUMN, COLUMNS, NOUN

GAPS = r"missing|nulls?|nans?|nas?|blanks?|gaps?|empty|incomplete"
DUPLICATES = r"duplicat\w+|dupes|de-?dup\w*|repeated"
OUTLIERS = r"outliers?|extreme|extremes"
LABELS = (
    r"inconsisten\w+|consistent|standardi[sz]e|unify|harmoni[sz]e|spellings?|casing"
    r"|capitali[sz]\w+|whitespace|trim"
)
DROPPING = (
    r"drop(?:ping)?|remov(?:e|ing)|delet(?:e|ing)|discard(?:ing)?|rid|los(?:e|ing)|strip"
    r"|throw(?:ing)? (?:out|away)"
)
FILLING = r"fill(?:ing)?|imput(?:e|ing|ation)|replac(?:e|ing)"
CAPPING = r"cap(?:ping)?|clip(?:ping)?|winsori[sz]e"
CLEANING = r"clean(?:ing|up|se)?|tidy|scrub|fix|handle|deal|sort out|treat|normali[sz]e"
_DO_NOT = r"(?:(?:do|must|should) not|never|without|no|not)(?: want to| want you to)?"
_CHANGING = r"touch(?:ing)?|chang(?:e|ing)|modify(?:ing)?|alter(?:ing)?"
_ROWS: frozenset[Action] = frozenset({"drop_duplicates", "drop_rows_with_gaps", "drop_outliers"})
_SUBJECTS: dict[str, frozenset[Action]] = {
    OUTLIERS: frozenset({"drop_outliers", "cap_outliers"}),
    DUPLICATES: frozenset({"drop_duplicates"}),
    "columns?": frozenset({"drop_sparse_columns"}),
    NOUN: _ROWS,
    "anything|data": _ROWS | {"drop_sparse_columns"},
    GAPS: frozenset({"fill", "drop_rows_with_gaps"}),
}
_SPARE = (
    "but cells exact exactly messy mess dirty labels label categories text keep keeping based "
    "issues problems entries sure them away instead spaces case value values up out all each "
    "every only just make same down first"
).split()


def take_limits(phrase: Phrase) -> Limits:
    forbidden: set[Action] = set()
    untouched: set[str] = set()
    phrase.take(
        r"leav(?:e|ing) (?:other columns|everything else|rest)(?: alone| as is| untouched)?"
    )
    subject = "|".join(_SUBJECTS)
    things = (
        rf"(?:(?:any|all|every|single) )?(?:{subject}|{COLUMN})(?: (?:values?|columns?|{NOUN}))?"
        rf"(?: in {COLUMN})?"
    )
    things = rf"(?P<things>{things}(?: (?:{AND}|or) {things})*)"
    verb = rf"(?P<verb>{DROPPING}|{CAPPING}|{_CHANGING}|{FILLING})"
    for pattern in (
        rf"{_DO_NOT} {verb}(?: or \w+)?(?: in| of)?(?: {things})?",
        rf"(?P<verb>leav(?:e|ing)) {things}(?: (?:alone|untouched|unchanged|intact|in"
        r"|as (?:is|it is|they are)))?",
        rf"(?P<verb>keep(?:ing)?) (?!first)(?:all of )?{things}(?: (?:exactly )?as (?:is|it is"
        r"|they are))?",
        rf"(?P<verb>except(?: for)?|other than|but not) {things}",
    ):
        for found in phrase.take_all(pattern):
            said = found["things"] or ""
            bare = re.sub(rf"{COLUMN} columns?", "", said)
            meant = (s for s in _SUBJECTS if re.search(rf"(?<!\S)(?:{s})(?!\S)", bare, re.I))
            kinds = _SUBJECTS.get(next(meant, ""), frozenset())
            if re.search(r"\bcolumns?\b", said) and re.search(NOUN, said):
                kinds |= _ROWS
            columns = set(phrase.names_in(said))
            untouched |= columns
            if re.fullmatch(FILLING, found["verb"], re.I) and not columns:
                forbidden.add("fill")
            elif not columns:
                dropping = re.fullmatch(DROPPING, found["verb"], re.I)
                forbidden |= (kinds or _ROWS) - ({"fill", "cap_outliers"} if dropping else set())
    return Limits(forbidden=frozenset(forbidden), untouched=frozenset(untouched))


def cleaning_for(phrase: Phrase, sheet: Sheet) -> Cleaning:
    """Call it once the limits are taken."""
    steps: list[CleaningStep] = []
    verbs = rf"{DROPPING}|{FILLING}|{CAPPING}|{CLEANING}|{LABELS}|de-?dup\w*|get rid"
    parts = re.split(rf" (?:, and|and|,|but) (?=(?:{verbs})\b)", phrase.text, flags=re.I)
    for part in parts:
        for phrase.text in _one_flaw_each(part):
            steps += _steps(phrase, sheet)
    if not steps:
        raise NotUnderstood("Say what to clean, as in: fill the gaps and drop duplicates.")
    return Cleaning(steps=steps)


def _one_flaw_each(text: str) -> list[str]:
    """In 'drop duplicates and rows with missing age', age has nothing to do with duplicates."""
    flaw, pieces = rf"\b(?:{GAPS}|{DUPLICATES}|{OUTLIERS}|{LABELS})\b", [""]
    for piece in re.split(r" (?=(?:, and|and|or|,) )", text):
        if re.search(flaw, piece, re.I) and re.search(flaw, pieces[-1], re.I):
            verb = re.search(rf"\b(?:{DROPPING}|{FILLING}|{CAPPING}|{CLEANING})\b", text, re.I)
            pieces.append(f"{verb[0] if verb else ''} {re.sub('^or ', '', piece)}")
        else:
            pieces[-1] += f" {piece}"
    return [piece.strip() for piece in pieces]


def _steps(phrase: Phrase, sheet: Sheet) -> list[CleaningStep]:
    said = phrase.discard
    sparse = phrase.take(
        rf"columns (?:\w+ ){{0,3}}?(?:(?:more than|over|above|>) (?P<share>{NUMBER}|half)|mostly)"
        rf"(?: of)?(?: values)?(?: are)? (?:{GAPS})"
        r"|(?P<empty>empty|blank) columns|columns (?:that|which) are (?P<all>all \w+|empty)"
        rf"|(?P<any>columns) (?:with|that have|that contain|containing|having)(?: any)? (?:{GAPS})"
    )
    filling, fills = phrase.has(FILLING), list[CleaningStep]()
    way = rf"(?:with|using|by|to) (?:column |its |their )?(?P<how>most (?:common|frequent)|{ANY})"
    while filling and (
        found := phrase.take(rf"(?:(?P<columns>{COLUMNS})(?: (?:columns?|values?|{GAPS}))* )?{way}")
    ):
        fills.append(_fill(phrase, found["how"], found["columns"]))
    if found := phrase.take(r"(?P<how>mean|median|mode)(?= imput)"):
        fills.append(_fill(phrase, found["how"], None))
    phrase.rewrite(rf"({COLUMN}) or(?= @)", lambda found: found[1])
    columns = phrase.take_names()
    if phrase.has(DUPLICATES) and columns:
        phrase.take("by|per")
    elif phrase.has(DUPLICATES):  # "duplicate customers" share an id
        ids = (phrase[found[0]].column for found in phrase.take_all(NOUN))
        columns = [column.name for column in ids if column]
    if phrase.has(rf"(?:{DROPPING})(?: \w+)? columns(?: \S+)* (?:{GAPS})"):
        raise NotUnderstood("Say which columns go, as in: drop columns with over 40% missing.")
    dropping, capping, general = said(DROPPING), said(CAPPING), said(CLEANING)
    gaps, filling_said = said(GAPS), said(FILLING)
    actions: list[Action] = ["unify_labels"] * said(LABELS)
    actions += ["drop_duplicates"] * said(DUPLICATES)
    if said(OUTLIERS) or capping:
        actions.append("drop_outliers" if dropping else "cap_outliers")
    if gaps and dropping and not filling_said:
        actions.append("drop_rows_with_gaps")
    elif (gaps or filling_said) and not fills:
        actions.append("fill")
    if general and not actions and phrase.has("labels?|categories"):
        actions.append("unify_labels")
    phrase.finish(_SPARE)
    if fills and not gaps and phrase.request.lower().count("replac"):
        raise NotUnderstood("The rules replace only missing values. For other values, write SQL.")
    steps = [CleaningStep(action=action, columns=columns) for action in actions]
    steps += [fill.but(columns=fill.columns or columns) for fill in fills]
    if sparse:
        step = CleaningStep(action="drop_sparse_columns")
        if not (sparse["empty"] or sparse["all"]):
            step = step.but(share=0 if sparse["any"] else _share(sparse["share"] or "half"))
        steps.insert(0, step)
    return steps or (usual_cleaning(sheet, columns) if general else [])


def _share(text: str) -> float:
    number = 50 if text == "half" else float(text.rstrip("%k").replace(",", ""))
    if not 0 <= number < 100 or (number >= 1 and text[-1].isdigit()):
        raise NotUnderstood("Give the share of gaps in percent, as in: more than 40% missing.")
    return number / 100 if number >= 1 or text.endswith("%") else number


def _fill(phrase: Phrase, how: str, columns: str | None) -> CleaningStep:
    named, word = phrase.names_in(columns), how.split()[0].lower()
    method: Any = {"average": "mean", "most": "mode"}.get(word, word)
    if method in ("mean", "median", "mode"):
        return CleaningStep(action="fill", columns=named, method=method)
    value = "0" if re.fullmatch("zeroe?s?", how, re.I) else phrase[how].raw
    plain = re.fullmatch(r"-?[\d.]+|\d{4}-\d\d-\d\d|unknown|other|none|no|yes", value, re.I)
    if not (how[0] in "'$" or plain):
        raise NotUnderstood(
            f"The rules cannot fill with {value!r}. They know mean, median, mode, a number, and "
            "text in quotes."
        )
    return CleaningStep(action="fill", columns=named, method="value", value=value)


def usual_cleaning(sheet: Sheet, columns: list[str]) -> list[CleaningStep]:
    """What is safe on any table. With no id, two equal rows may be two real events."""
    steps = [CleaningStep(action="unify_labels", columns=columns)]
    if not columns:
        steps.append(CleaningStep(action="drop_sparse_columns"))
        steps += [CleaningStep(action="drop_duplicates")] * bool(sheet.of_type("id"))
    # A missing date usually means that the thing has not happened, and an outcome is never made up.
    fillable = sheet.of_type("number", "category")
    gappy = [c.name for c in fillable if c.missing and not names.is_outcome(c.name)]
    if filled := columns or gappy:
        steps.append(CleaningStep(action="fill", columns=filled))
    return steps
