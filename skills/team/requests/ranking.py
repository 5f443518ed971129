"""Read how a request ranks and sorts."""

import re
from dataclasses import dataclass

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading import names
from segmentry.skills.team.analysis.meanings import LEAVING
from segmentry.skills.team.analysis.measures import ADDITIVE
from segmentry.skills.team.analysis.question import Rank
from segmentry.skills.team.requests.grouping import AGGREGATE, KEY
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import COLUMN, NOUN

HIGH = "top|highest|largest|biggest|best|most|greatest|longest|latest|newest"
LOW = "bottom|lowest|smallest|worst|least|fewest|shortest|earliest"
USUAL_TOP = 10


@dataclass(frozen=True)
class Ranking:
    descending: bool
    limit: int | None
    of_rows: bool = False  # rows are ranked by a column, and not groups by a measure


def take_ranking(phrase: Phrase) -> Ranking | None:
    """Read 'top 5 products by sales', and leave 'by products | sales' for the other rules."""
    end, count, key = rf"(?P<end>{HIGH}|{LOW})", r"(?P<n>\d+)", rf"(?P<key>{KEY})"
    link = r"(?: (?:who|that|are|is|in|from|with|where|have))*"
    gap = rf"(?P<gap>(?:{link} \?\d+| \w+ each {KEY})*)"
    forms = [
        rf"(?:top )?(?:{count} )?{end} (?:common|frequent|popular) {key}(?: by(?= number|count))?",
        rf"(?P<which>which|what) {key} (?:is|are) {end} (?:common|frequent|popular)",
        rf"{count} {end} {key}{gap} by",
        rf"{end}(?: {count})?(?: (?P<early>\?\d+))? (?!@n){key}{gap} "
        r"(?:ranked )?(?:by|in terms of|(?:for|in|on)(?= @n))",
        rf"(?:(?P<which>which|what) |top )?(?:{count} )?{key}{gap} (?:has|have|had|with|gets?|is"
        rf"|are|was|were|gives?|sold|ma[dk]es?) {end}(?= (?!{KEY}$)|(?: [@#]\w+)$)",
        rf"(?P<which>which|what) {key}{gap} (?P<verb>@[nf]\d+) {end}",
        rf"(?:top )?(?:{count} )?(?P<end>most|least) (?P<verb>@n\d+) {key}",
        rf"{end} (?P<verb>@n\d+(?: / @n\d+)?|@f\d+ rate) (?P<key>@c\d+)",
        rf"{end} {count} (?P<key>@[ci]\d+|{NOUN})",
        rf"{count} {end} (?P<key>{NOUN})",
        rf"{end} {count}(?: by|(?= @[nt]))",
        rf"{count} {end}(?= @n)",
    ]
    found = next(filter(None, map(phrase.has, forms)), None)
    if found is None:
        return None
    parts, before = found.groupdict(), phrase.text[: found.start()]
    if re.search(r"[@#]\w+ (of|from|in|are from|do|does) $|many $|by [^?]* for $", before):
        raise NotUnderstood("Ask for the ranking, then for the total or the share of that.")
    subject = parts.get("key") or ""
    column = phrase[subject].column
    of_rows = (
        not subject
        or (subject[0] == "#" and column is None)
        or bool(column and column.unique and column.type != "category")
    )
    kept = ["" if of_rows else f"| by {subject} |", parts.get("early"), parts.get("gap"), "|"]
    following = re.sub(rf"^ ({NOUN})", r" number of \1", phrase.text[found.end() :])
    first = "".join(following.split()[:1])
    is_plural = re.fullmatch(r"@[cf]\d+", first) and phrase[first].raw.endswith("s")
    if is_plural and " rate" not in following:  # "the most churners"
        following = (" total" if first[1] == "f" else " number of") + following
    reordered = [*kept, parts.get("verb"), following, "|", before]
    phrase.text = " ".join(" ".join(filter(None, reordered)).split())
    is_one = subject and not phrase[subject].raw.endswith("s")
    one = is_one and ((parts.get("which") and of_rows) or phrase.has("each|per"))
    usual = 1 if one else USUAL_TOP if of_rows or not parts.get("which") else None
    descending = re.fullmatch(HIGH, parts["end"], re.I) is not None
    if parts["end"].lower() in ("best", "worst"):
        figure = phrase.has(rf"(?!{re.escape(subject)} )@[nf]\d+")
        name = phrase.column(figure[0]).name if figure else "total"
        if not names.mentions(name, ADDITIVE | LEAVING | {"score", "rating"}):
            raise NotUnderstood(f"Is a high {name} good? Say 'highest' or 'lowest'.")
        descending ^= names.mentions(name, LEAVING)
    return Ranking(descending, int(parts["n"]) if parts.get("n") else usual, of_rows)


def take_sorting(phrase: Phrase) -> Rank | None:
    down = phrase.take(rf"desc|descending(?: order)?|(?:{HIGH}|high) (?:first|to (?:{LOW}|low))")
    up = phrase.take(rf"asc|ascending(?: order)?|(?:{LOW}|low) (?:first|to (?:{HIGH}|high))")
    verb, by = (
        r"(?P<verb>sort|order|rank)(?:ed)?",
        rf"by (?P<by>(?:(?:{AGGREGATE}) )?{COLUMN}|count)",
    )
    ids = "|".join(f"#{n}" for n, t in enumerate(phrase.tokens) if t.column and not t.column.unique)
    found = (
        phrase.take(rf"(?P<verb>rank) ({ids or '$^'}) {by}", r"| \g<by> by \2 |")
        or phrase.take(rf"{verb} (@[cf]\d+) {by}", r"| \g<by> by \2 |")  # "rank regions by sales"
        or phrase.take(
            rf"{verb}( (?:it|them|this|data|table|results?|{NOUN}|{COLUMN}))? {by}", r"| \2 |"
        )
        or phrase.take(r"(?P<verb>sort|rank)(?:ed)?(?P<by>)")
    )
    if not (found or down or up):
        return None
    ranks = bool(found and found["verb"].lower() == "rank")
    named = phrase.names_in(found["by"] if found else "")
    return Rank(by=named[0] if named else None, descending=bool(down) or (ranks and not up))
