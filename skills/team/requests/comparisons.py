"""The words for comparing, and the numbers and dates that are compared with."""

import re

_COMPARISONS = {
    ">=": "at least|no less than|(?:greater|more) than or equal to|on or after|since|>=",
    "<=": "at most|no more than|less than or equal to|on or before|up to|until|<=",
    ">": "(?:more|greater|higher|larger|bigger|longer|later|older) than|above|over|exceed(?:s|ing)?"
    "|after|>",
    "<": "(?:less|fewer|lower|smaller|shorter|earlier|younger) than|below|under|before|<",
    "!=": "!=|<>",
    "=": "equals?(?: to)?|exactly|==?",
}
_AFTER_THE_VALUE = {
    ">=": "or (?:more|higher|above|over|older|later)",
    "<=": "or (?:less|fewer|lower|below|under|younger|earlier)",
}
OP, ONWARD = "|".join(_COMPARISONS.values()), "|".join(_AFTER_THE_VALUE.values())
NUMBER, DATE = r"-?\d[\d,.]*[k%]?", r"[12]\d{3}(?:Q[1-4]|(?:-\d\d){0,2})"
VALUE = rf"(?:{DATE}|{NUMBER}|zero|one|average|mean|median)"


def sign_of(words: str, of_time: bool = False) -> str:
    if of_time and words.lower().startswith(("older", "younger")):  # an older date is a smaller one
        return "<" if words.lower().startswith("older") else ">"
    known = [*_COMPARISONS.items(), *_AFTER_THE_VALUE.items()]
    return next(sign for sign, said in known if re.fullmatch(said, words, re.I))
