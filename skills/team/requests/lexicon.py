"""The words that the rules know, apart from the data's own."""

import re

from segmentry.skills import words
from segmentry.skills.team.analysis.meanings import MONTHS
from segmentry.skills.words import vocabulary

# Words that change nothing in what is asked.
FILLER = vocabulary(
    "| , please you i we me us my our your want need like let lets to of in on for from at as is "
    "are was were be been do does did has have had having there here it its this that these those "
    "them their they what which who whose where how show give get tell see find list display print "
    "compute calculate look about into any some overall whole entire quick quickly now also too "
    "and with so data dataset table file frame dataframe csv spreadsheet result results column "
    "columns field fields variable variables know curious help thanks thank ok okay hi hey using "
    "use got pull fetch grab pls database db query among really actually "
    "inclusive "
    # Verbs that join a figure to its rows, and say nothing of their state.
    "cover covers covered recorded hold holds held serve serves served operate operates operated "
    "handle handles handled contribute contributes contributed represent represents live lives "
    "lived "
    "come comes came gave given raise raised found"
)
# After a column's name, these say only what kind of thing it holds.
HEADS = {"number": vocabulary("amount value figure level")}
HEADS["category"] = vocabulary("level grade status")
ABBREVIATED_UNITS = vocabulary("g gram lb oz m mi min sec s ms h hr k usd eur gbp cent pct")
UNITS = vocabulary("dollar euro pound minute second hour day month year mile kilometre km cm mm kg")
SYNONYMS = tuple(
    map(
        vocabulary,
        (
            "sex gender",
            "income salary earn earning wage",
            "price cost",
            "birth born",
            "distance mile kilometre km",
            "job occupation profession",
            "kid child children",
        ),
    )
)
# Short words that abbreviate no longer one.
WHOLE_WORDS = vocabulary("age car cost cut date day fee name part plan rate sale sex time tip year")
ON_THE_LAST = (
    r"(?:from )?(?:(?P<unit>year|quarter|week|month)[ -](?:over|on|by)|(?P<own>year|quarter|week)"
    r"[ -]to|(?<=from )(?P<month>month) to)[ -](?:year|quarter|week|month)"
)
# Words that change nothing in these places, and would elsewhere.
IDIOMS = (
    r"(?:can|could|would|will) (?:you|i|we)|(?:i|we) (?:would|should|can)|go ahead|work out"
    r"|(?:look|pull) up|find out|out of|take look|(?:current|same) (?:data(?:set)?|table|file)"
    r"|(?<!with )(?<!have )(?<!has )(?:all|every(?= #))"
    r"|(?:we|(?<=#\d)) ?ma[dk]e|how much(?= (?:has|have|did|do|does) )|again$"
)
OPENING = re.compile(
    r"(?:(?:,|please|now|and|to|me|we|i|want|need|can|could|would|you|show|give|keep|next"
    r"|first(?! #)|finally|afterwards|return|check|run|make|take|just|only)(?: |$))*",
    re.I,
)
# Left unread, any of these would change which rows are meant.
RISKY = vocabulary(
    "not no non never without except excluding exclude outside or nor neither than above below "
    "over under between before after since until least older younger last past recent recently "
    "yesterday today ago top bottom unless first current returns again"
)
# After one of these, an unknown word is probably a filter.
NARROWING = vocabulary(
    "where who whose which that with for among only in from on at during if when"
)
COMMANDS = vocabulary(
    "add average bar build calculate chart clean cluster compare count describe draw drop encode "
    "explore fill filter fit graph group join keep list load log merge model pivot plot predict "
    "profile rank register remove rename sample score segment select show sort sum summarise "
    "summarize train visualise visualize"
)
ROWS = vocabulary("row record entry line observation case item one")
AGGREGATES = {
    "average": "average avg mean",
    "median": "median typical",
    "total": "total sum",
    "min": "min minimum lowest smallest earliest shortest",
    "max": "max maximum highest largest biggest latest longest",
    "std": "std stdev stddev",
}
PERIODS = {
    "year": "year yearly annual annually",
    "quarter": "quarter quarterly",
    "month": "month monthly",
    "week": "week weekly",
    "day": "day daily",
    "weekday": "weekday",
    "hour": "hour hourly",
}
AGGREGATE_OF = {word: name for name, known in AGGREGATES.items() for word in known.split()}
PERIOD_OF = {word: name for name, known in PERIODS.items() for word in known.split()}
# None of these is taken for a level, or for a part of a column's name.
KEYWORDS = (
    words.FILLER
    | RISKY
    | NARROWING
    | COMMANDS
    | AGGREGATE_OF.keys()
    | PERIOD_OF.keys()
    | vocabulary(
        "a an the by per across against vs versus but many much number more less most fewest fewer "
        "greater higher lower best worst yes true false other none missing null nulls blank blanks "
        "empty gap gaps nan nans na duplicate duplicates duplicated outlier outliers distinct "
        "unique different rate share percent percentage proportion fraction time date trend "
        "distribution histogram scatter scatterplot line pie box boxplot heatmap correlation "
        "correlations correlated correlate correlates matrix summary overview statistics stats "
        "report sweetviz eda type types shape size ascending descending asc desc sorted ordered "
        "order ranked grouped split broken breakdown break colour color coloured colored common "
        "frequent popular segments clusters persona personas groups feature features target "
        "predicting classifier regression leaderboard h2o automl mlflow new mode zero label labels "
        "contains starts ends equals equal old aged counts relationship models "
        "bought both either having once times positive negative repeat ratio"
    )
)
# Other ways to say one thing. They apply to the words that name no column and no level.
SPELLINGS = {
    r"\bcan't\b|\bcannot\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b|(?<=\bdo)nt\b": " not",
    r"'(s|d|m|re|ve|ll)\b": "",
    r"&": " and ",
    r"\bnon-": "non ",
    r"\bstandard deviation\b": "std",
    r"\bdays? of (the )?week\b": "weekday",
    r"\b(hour|time) of (the )?day\b": "hour",
    r"\b(year|quarter|month|week)[ -]by[ -]\1\b": r"by \1",
    rf"\b{ON_THE_LAST}\b": r"growth by \g<unit>\g<own>\g<month>",
    r"\byoy\b": "growth by year",
    r"\bsign-?ups\b": "signups",
    r"\bmake up\b|\bmakes up\b": "are",
    r"\bin their (\d)0s\b": r"aged \g<1>0 to \g<1>9",
    r"\bdata set\b": "dataset",
    r"\bno\. of\b|# of\b": "number of",
    r"\bon average\b": "average",
    r"\b(break|broken|breaking)( it| this)? down\b": "breakdown",
    r"(?<=\d) ?per ?cent\b": "%",
    r"\bpercent(age)?s?\b|(?<![\d.])%": "percentage",
    r"\bn/a\b": "missing",
    r"\bby whether (or not )?(they|the customer)\b( have| are| has)?": "by",
    r"\b(buys?|purchased|placed|ordered(?! by))\b|(?<=not )order\b(?! by)": "bought",
    r"\bmore than once\b|\bmultiple times\b": "again",
    r"\b(at least|more than|exactly) twice\b": r"\1 2 times",
    r"\bmultiple\b": "more than 1",
    r"\b(were|was|did we) (sold|sell)\b": "sold",
    r"\b(order lines?|line items?|(?<=per )line)\b": "rows",
    r"(?<=\d)\+": " or more",
    r"\bjoined(?= (in|before|after|since|between)\b)": "signup",
    r"\b(take-?up|uptake|adoption) rate": "rate",
    r"\bbelongs? to\b": "are from",
    r"\b(brings?|brought) in\b|\bgenerate[sd]\b": "gets",
    r"\bin total\b|\baltogether\b|\b(combined|accounts? for)\W*$|\bever\b": "",
    r"\b(?:in )?(?:the )?(?:first half of|h1) (\d{4})": r"from \1-01 to \1-06",
    r"\b(?:in )?(?:the )?(?:second half of|h2) (\d{4})": r"from \1-07 to \1-12",
    r"\bdivided by\b": "/",
    r"\b(lives?|living|located|based) (?=in\b)|\b(comes?|came) (?=from\b)": "are ",
    r"\bq([1-4]),? (?:of )?(\d{4})\b": r"\2Q\1",
    r"\b(\d{4})[ -]q([1-4])\b": r"\1Q\2",
    r"\bsigned up\b": "signup",
    r"\bside by side\b|\bwhatever you do\b|\b(write|run)( me)? a query\b": "",
}
_FROM_TWO = "two three four five six seven eight nine ten".split()
NUMERALS = {word: n for n, word in enumerate(_FROM_TWO, start=2)} | {"twenty": 20, "fifty": 50}
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
# Parts of any year, or any week: the unit, and its numbers.
CALENDAR = {name: ("month", [str(n)]) for n, name in enumerate(MONTHS, 1)}
CALENDAR |= {day + s: ("weekday", [str(n)]) for n, day in enumerate(_DAYS, 1) for s in ("s", "")}
CALENDAR |= {f"q{n}": ("quarter", [n]) for n in "1234"}
CALENDAR |= {"weekends": ("weekday", ["6", "7"]), "weekdays": ("weekday", list("12345"))}
SAME_LEVEL = {"male": "men|man|males?", "female": "women|woman|females?"}
