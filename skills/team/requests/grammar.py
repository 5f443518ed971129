"""Find the clauses of conditions.lark in a phrase, whatever words stand around them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree
from lark.lexer import PatternRE, TerminalDef

from segmentry.skills.team.analysis.meanings import LENGTHS
from segmentry.skills.team.requests import comparisons, symbols
from segmentry.skills.team.requests.grouping import AGGREGATE
from segmentry.skills.team.requests.lexicon import CALENDAR

HAS = r"(?:who|that|with|have|has|had|are|is|did|do|does|were)"
HAVING = r"(?:with|without|have|has|had|having|contains?|containing|includes?|bought|used)"
_SHARED = {name: getattr(symbols, name) for name in ("COLUMN", "LEVEL", "NOUN", "CONDITION")}
_SHARED |= {n: getattr(comparisons, n) for n in ("OP", "ONWARD", "VALUE", "NUMBER", "DATE")}
_SHARED |= {"HAS": HAS, "HAVING": HAVING, "AGGREGATE": AGGREGATE}
_SHARED |= {"TIME": "|".join([comparisons.DATE, *CALENDAR]), "LENGTH": f"({'|'.join(LENGTHS)})s?"}


@dataclass(frozen=True)
class Clause:
    rule: str
    before: str
    text: str
    after: str
    parts: Sequence[tuple[str, str]]  # the name of each rule or terminal in it, and its words

    def all(self, name: str) -> list[str]:
        return [words for part, words in self.parts if part == name]

    def __getitem__(self, name: str) -> str:
        """The first part of that name, or nothing."""
        return next(iter(self.all(name)), "")


def clauses(text: str, rules: tuple[str, ...]) -> list[Clause]:
    """In the order of the rules, and then from the left. Each is as long as it can be."""
    longest: dict[tuple[int, int], Clause] = {}
    for tree in _parser(rules).parse(text).iter_subtrees_topdown() if text else ():
        if tree.data in rules:
            clause = _clause(tree, text)
            place = rules.index(clause.rule), len(clause.before)
            if place not in longest or len(clause.text) > len(longest[place].text):
                longest[place] = clause
    return [longest[place] for place in sorted(longest)]


@cache
def _parser(rules: tuple[str, ...]) -> Lark:
    def whole_words(terminal: TerminalDef) -> None:
        if terminal.pattern.value != " ":
            terminal.pattern = PatternRE(rf"(?i:{terminal.pattern.to_regexp()})(?!\S)")

    lines = [
        files(__package__).joinpath("conditions.lark").read_text("utf-8"),
        *(f"{name}: /(?:{pattern})/" for name, pattern in _SHARED.items()),
        f"start: OTHER* (({' | '.join(rules)}) REST?)?",
        r"OTHER: /\S+/",
        r"REST: /\S.*/",
    ]
    return Lark(
        "\n".join(lines), ambiguity="explicit", keep_all_tokens=True, edit_terminals=whole_words
    )


def _nodes(tree: Tree[Token]) -> Iterator[Tree[Token] | Token]:
    """Of one reading, and without its context."""
    for child in tree.children[:1] if tree.data == "_ambig" else tree.children:
        if isinstance(child, Token):
            yield child
        elif child.data != "context":
            yield child
            yield from _nodes(child)


def _clause(tree: Tree[Token], text: str) -> Clause:
    def tokens(of: Tree[Token]) -> list[Token]:
        return [node for node in _nodes(of) if isinstance(node, Token)]

    parts = [
        (node.type, str(node)) if isinstance(node, Token) else (node.data, " ".join(tokens(node)))
        for node in _nodes(tree)
    ]
    start, own = tokens(tree)[0].start_pos or 0, " ".join(tokens(tree))
    return Clause(tree.data, text[:start], own, text[start + len(own) :], parts)
