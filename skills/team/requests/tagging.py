"""Find the data's own words in a request, and cut the rest into plain words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.finding import FILE
from segmentry.skills.team.analysis.meanings import MONTHS, calendar_parts
from segmentry.skills.team.requests import lexicon
from segmentry.skills.words import plural, singular, words

_PATH = re.compile(
    rf"(?<!\S)(?:[^\s,;]+\.{FILE}|(?:~|\.\.?)?/[^\s,;?]*[\w/*]|[\w.-]+(?:/[\w.-]+)*/)(?![\w/])",
    re.I,
)
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|`([^`]+)`|“([^”]+)”)(?!\w)""")
_TOKEN = re.compile(
    r"\d{4}-\d\d(?:-\d\d)?\b|(?<!\w)-?\d+(?:,\d{3})*(?:\.\d+)?[k%]?(?![\w-])"
    r"|[<>!=]=|<>|\w+(?:-\w+)*|[^\s?!.:;\"'`$€£@#~|]",
    re.I,
)
# Whole phrases of ours, inside which a column called Model, Order or Value is not meant.
RESERVED = re.compile(
    r"\b(?:(?<!est )(?<!top )(?<!per )(?<!each )(?:group|order|sort|rank)(?:ed)? by|"
    r"number of|over time|(?:missing|null|unique) values?"
    r"|values? of|value counts|(?:train|build|fit|make|register|log) (?:an?|the) "
    r"(?:\w+ ){0,2}?model"
    r"|(?:bar|line|pie|box|scatter) (?:chart|plot|graph)|day of (?:the )?week|data types?"
    r"|(?:ascending|descending) order|as the target|"
    rf"{lexicon.ON_THE_LAST})\b",
    re.I,
)
_POWERS = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
_GRAMMAR = frozenset("an i in on of to by for and or is as at it the no not with from all".split())


@dataclass(frozen=True)
class Token:
    raw: str
    column: Column | None = None
    levels: tuple[tuple[Column, str], ...] = ()  # each column that has this level


Span = tuple[int, int, str, Token]


def spans(text: str, columns: Sequence[Column]) -> list[Span]:
    """The longest names win, and a column beats a level of the same length."""
    fixed: list[Span] = []
    by_name = {column.name.casefold(): column for column in columns}
    for found in _QUOTED.finditer(text):
        inner = found[0][1:-1]
        column = by_name.get(inner.casefold())
        mark = "@" if column else "~" if re.search(rf"\.{FILE}$|/$", inner, re.I) else "'"
        fixed.append((*found.span(), mark, Token(inner, column, _levels(inner, columns))))
    fixed += [(*m.span(), "~", Token(m[0])) for m in _PATH.finditer(text)]
    loose: list[Span] = [(*m.span(), "", Token(m[0])) for m in RESERVED.finditer(text)]
    for exact in (True, False):
        loose += [
            (*found.span(), "@", Token(found[0], column))
            for column in columns
            for found in re.finditer(_column_pattern(column, exact), text, re.I)
            if not _is_ours(found, text)
        ]
    loose += [
        (*found.span(), "@", Token(found[0], column))
        for column in columns
        if column.entry.label
        for found in re.finditer(rf"(?<!\w){re.escape(column.entry.label)}(?!\w)", text, re.I)
        if not _is_ours(found, text)
    ]
    loose += _level_spans(text, columns)
    chosen: list[Span] = []
    for span in [*fixed, *sorted(loose, key=lambda span: span[0] - span[1])]:
        if all(span[1] <= start or end <= span[0] for start, end, _, _ in chosen):
            chosen.append(span)
    before_columns = {start for start, _, mark, _ in chosen if mark == "@"}
    return [  # in "total quantity", a column called Total is not meant
        (start, end, mark, token)
        for start, end, mark, token in chosen
        if mark
        and not (
            token.raw.lower() in lexicon.AGGREGATE_OF
            and {end + 1, end + 4} & before_columns
            and re.match(" (of )?(?!by |vs |and )", text[end:])
        )
    ]


def _levels(text: str, columns: Sequence[Column]) -> tuple[tuple[Column, str], ...]:
    owners = {
        column.name: (column, level)
        for column in columns
        for level in column.levels
        if _loosely(text) in (_loosely(level), _loosely(column.entry.words(level)))
    }
    return tuple(owners.values())


def _level_spans(text: str, columns: Sequence[Column]) -> Iterator[Span]:
    folded, seen = text.lower(), set()
    spoken = {" ".join(words(column.name)) for column in columns}
    for column in columns:
        sexes = {level.lower() for level in column.levels} <= {"m", "f"}
        for level in dict.fromkeys([*column.levels, *map(column.entry.words, column.levels)]):
            key = _loosely(level)
            alias = {"m": "male", "f": "female"}.get(key, key) if sexes else key
            if alias in lexicon.SAME_LEVEL:
                pattern = lexicon.SAME_LEVEL[alias]
            elif column is calendar_parts([column]).get("month") and key[:3] != "may":
                pattern = next(f"{m}|{m[:3]}" for m in MONTHS if m.startswith(key[:3]))
            elif len(key) < 2 or key in lexicon.KEYWORDS:  # a code, as in "color J"
                name, code = _column_pattern(column, exact=False), re.escape(level)
                beside = rf"{name} (?P<after>(?-i:{code}))(?!\w)|(?<!\S)(?-i:{code})(?= {name})"
                for found in re.finditer(beside, text, re.I) if level.isupper() else ():
                    span = found.span("after" if found["after"] else 0)
                    if level not in ("A", "I") or span[0]:
                        yield (*span, "$", Token(level, None, ((column, level),)))
                continue
            elif not re.search(r"[^\W\d]", key):
                continue
            elif (
                key.startswith("no ")
                and key[3:] in spoken
                and not re.search(f"(is|=) {re.escape(key)}", folded)
            ):
                continue  # "no internet service" is about the column of that name
            elif key.split()[0] in folded:
                pattern = r"[\s_-]*".join(map(re.escape, key.split())) + "s?"
                pattern += f"|{re.escape(key)}ed" * (f"{key}ed" not in lexicon.KEYWORDS)
                pattern += f"|{re.escape(key)}a?n" * (len(key) > 3 and key[-1] in "ae")  # Asian
            else:
                continue
            if key not in seen:
                seen.add(key)
                for found in re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.I):
                    yield (*found.span(), "$", Token(found[0], None, _levels(level, columns)))


def _loosely(level: str) -> str:
    return " ".join(re.split(r"[\s_]+|(?<=\w)-(?=\w)", level.lower())).strip()


def _in_digits(found: re.Match[str]) -> str:
    return f"{float(found[1]) * _POWERS[found[2].lower()]:.15g}"


def plain_words(text: str) -> list[str]:
    for number, nth in enumerate(
        ("first", "second", "third", r"(?:fourth|last(?= quarter of \d))"), start=1
    ):
        text = re.sub(rf"\b{nth} quarter\b", f"Q{number}", text, flags=re.I)
    text = re.sub(rf"(?i)\b(\d+(?:\.\d+)?) ({'|'.join(_POWERS)})\b", _in_digits, text)
    for pattern, replacement in lexicon.SPELLINGS.items():
        text = re.sub(pattern, replacement, text, flags=re.I)
    for number, month in enumerate(MONTHS, start=1):
        name = rf"\b(?:{month}|{month[:3]})\.?"
        text = re.sub(rf"{name} (\d\d?),? (\d{{4}})\b", rf"\2-{number:02}-\1", text, flags=re.I)
        text = re.sub(rf"\b(\d\d?) {name},? (\d{{4}})\b", rf"\2-{number:02}-\1", text, flags=re.I)
        text = re.sub(rf"{name},? (\d{{4}})\b", rf"\1-{number:02}", text, flags=re.I)
    text = re.sub(r"(?<=\d{4}-\d\d-)(\d)\b", r"0\1", text)
    found = (word for word in _TOKEN.findall(text) if word not in ("a", "an", "the", "The"))
    return [str(lexicon.NUMERALS.get(word.lower(), word)) for word in found]


def _column_pattern(column: Column, exact: bool) -> str:
    bare = re.sub(r"\s*[(\[].*", "", column.name) if not exact else ""
    parts = words(bare)
    if exact or not parts:
        return rf"(?<!\w){re.escape(column.name)}(?!\w)"
    if column.yes and len(parts) > 1 and parts[0] in ("is", "has"):
        parts = parts[1:]
    last = parts[-1]
    endings = {last, singular(last), plural(last)} if len(last) > 2 else {last}
    if column.yes and len(stem := re.sub("e?d?$", "", last)) > 3:  # churn, churned, churners
        endings |= {stem + ending for ending in ("", "e", "ed", "er", "ers", "ing")}
    ending = f"(?:{'|'.join(map(re.escape, sorted(endings)))})"
    spelled = r"[\s_./-]*".join([*map(re.escape, parts[:-1]), ending])
    return rf"(?<!\w){spelled}(?!\w)"


def _is_ours(found: re.Match[str], text: str) -> bool:
    """Whether a column's name stands here as a word of the request's own."""
    word, before, after = found[0].lower(), text[: found.start()].lower(), text[found.end() :]
    if word == "a":
        return not re.match(r" ?($|[,<>=]|(against|vs|by|and|is|from)\b)", after)
    opens = re.search(r"(^|\b(please|you|now|also|to|and|let's) )$", before)
    takes_object = re.match(r" (the|th[eo]se|this|them|it|my|our|all)\b", after)
    leads = not (before or re.match(" (by|vs|against|is) ", after))
    commands = opens and word in lexicon.COMMANDS and (takes_object or leads)
    return bool(commands) or word in _GRAMMAR or word.isdecimal()
