"""Split a request into its steps, and tell SQL from English."""

import re
from collections.abc import Callable

from segmentry.skills.words import FILLER, words

_PREAMBLE = (
    r"(?:(?:please )?(?:run|execute)\b[^:]{0,40}?(?::|(?=\b(?:select|with)\b))|sql:|query:)?"
    r"[\s`(]*(?:sql\b\s*)?"
)
_READS = (
    r"select\b.+\bfrom\b|select\s+(?:\d|\w+\()|from\s+data\b"
    r"|with\s+(?:recursive\s+)?\S+(?:\s*\(.*?\))?\s+as\s*\("
)
_WRITES = (
    r"delete\s+from\b|(?:insert|replace)\s+into\b|update\s+\S+\s+set\b|truncate\b|pragma\b"
    r"|(?:drop|alter|create(?:\s+or\s+replace)?)\s+(?:temp\w*\s+)?(?:table|view|index|schema)\b"
    r"|attach\s+(?:database|')|vacuum\b|grant\b|revoke\b|copy\s+.+\s(?:to|from)\s+['(]"
)
_SQL = re.compile(rf"\s*{_PREAMBLE}(?={_READS}|{_WRITES})", re.I | re.S)
_QUOTED = re.compile(r"""(?<!\w)("[^"]*"|'[^']*'|`[^`]*`)(?!\w)""")
_AFTER_SQL = re.compile(r"[,;.]\s+(?:and )?then\s+|\s+and then\s+", re.I)
_THEN = re.compile(r"(?:^|,?\s+)(?:and )?(?:then|after that|afterwards|finally)\b,?\s+", re.I)
_SENTENCE = re.compile(r";\s*|(?<=[.?!])(?<!\bvs\.)(?<!\bno\.)(?<!e\.g\.)\s+|\n+", re.I)
_VERBS = (
    "plot|chart|graph|draw|visuali[sz]e|train|predict|clean|summari[sz]e|describe|load|register"
    "|join|merge|fill|impute|show|list|tell|give|make|build|fit|run|encode|find|compute|calculate"
    "|keep|drop|remove|filter|get|download|fetch|set|move|point|promote|measure|match|identify"
    "|relax|denoise|compare|explain|check|write|generate|create|search|fix|tidy|cap|standardi[sz]e"
    "|dedup(?:e|licate)|work out|count|average|total|sum"
)
_WITH_OBJECT = r"(?:segment|cluster|model|score|log) (?:the|th[eo]se|this|them|it|my|our|all|\w+s)"
_AND = re.compile(rf"(?:,? and|,) (?=(?:also )?(?:(?:{_VERBS}) (?!by )|{_WITH_OBJECT}\b))", re.I)
_LIMIT = re.compile(
    r"(?:but |and |please )?(?:don'?t|do not|never|without|leave|ignor|make sure"
    r"|keep (?:all|every))",
    re.I,
)
# "This export is a mess." tells, and asks for nothing. "I need a chart." asks.
_TELLS = re.compile(
    rf"(?!(?:{_VERBS}|delete|exclude|discard|sort|select|only|replace)\b"
    r"|(?:wh\w+|how|can|could|please|is|are|any)\b|(?:i|we)\S* (?:need|want|would"
    r"|like))"
    r"(?:\S+ ){0,5}?(?:\w+'(?:s|ve|m|re)|is|are|was|were|has|have|looks?|seems?|said|wants|needs"
    r"|got|keeps|asked|think)\b[^?]*$",
    re.I,
)


def sql_in(clause: str) -> str | None:
    """The statement, if the clause is one. "Select customers from France" is English."""
    found = _SQL.match(clause)
    if found is None:
        return None
    statement = clause[found.end() :].strip().strip("`").strip()
    statement = "(" * found[0].count("(") + statement
    english = re.fullmatch(
        r"[Ss]elect (?:the|all|only|every|columns?|rows|customers)\b[^*(]*", statement
    )
    return None if english else statement


def split(
    request: str, asks: Callable[[str], bool], belong_together: Callable[[str, str], bool]
) -> list[str]:
    """'Then' always starts a step; 'and' does unless its two sides belong together.

    A sentence that only tells something goes with its neighbour, in [brackets].
    """
    clauses: list[str] = []
    for part in _cut(request.strip(), _AFTER_SQL):
        for step in [part] if sql_in(part) else _cut(part, _THEN):
            clauses += [step] if sql_in(step) else _clauses(step, asks, belong_together)
    meaningful = [clause for clause in clauses if not set(words(clause)) <= FILLER | {"the", "a"}]
    return meaningful or clauses[-1:]


def _clauses(
    text: str, asks: Callable[[str], bool], belong_together: Callable[[str, str], bool]
) -> list[str]:
    sentences = _cut(text, _SENTENCE)
    told = [sentence for sentence in sentences if _TELLS.match(sentence)]
    told = told if len(told) < len(sentences) else []
    clauses: list[str] = []
    for sentence in (sentence for sentence in sentences if sentence not in told):
        first, *rest = _cut(sentence, _AND)
        is_addition = _LIMIT.match(first) or not asks(first)
        if clauses and (is_addition or _LIMIT.match(clauses[-1]) or not asks(clauses[-1])):
            clauses[-1] = f"{clauses[-1].rstrip('.?!')}, {first}"
        else:
            clauses.append(first)
        for piece in rest:
            if belong_together(clauses[-1], piece):
                clauses[-1] += f" and {piece}"
            else:
                clauses.append(piece)
    return [f"{clause} [{' '.join(told)}]" if told else clause for clause in clauses]


def _cut(text: str, joint: re.Pattern[str]) -> list[str]:
    """Split at a joint, but never inside quotes."""
    masked = _QUOTED.sub(lambda found: "x" * len(found[0]), text)
    edges = [0, *(edge for found in joint.finditer(masked) for edge in found.span()), len(text)]
    pieces = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [piece for piece in pieces if piece] or [text]
