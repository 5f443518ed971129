"""The words that the rules know, apart from the data's own."""

from segmentry.skills.words import FILLER, vocabulary

# Words that change nothing in what is asked.
# Left unread, any of these would change which rows are meant.
RISKY = vocabulary(
    "not no non never without except excluding exclude outside or nor neither than above below "
    "over under between before after since until least older younger last past recent recently "
    "yesterday today ago top bottom unless"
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
    "min": "min minimum lowest smallest earliest",
    "max": "max maximum highest largest biggest latest",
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
    FILLER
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
        "contains starts ends equals equal old aged counts relationship models"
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
    r"\bdata set\b": "dataset",
    r"\bno\. of\b|# of\b": "number of",
    r"\bon average\b": "average",
    r"\b(break|broken|breaking)( it| this)? down\b": "breakdown",
    r"\bpercent(age)?s?\b|(?<![\d.])%": "percentage",
    r"\bn/a\b": "missing",
    r"\bby whether (or not )?(they|the customer)\b( have| are| has)?": "by",
    r"\bsigned up\b": "signup",
    r"\bside by side\b|\bwhatever you do\b|\b(write|run)( me)? a query\b": "",
}
_FROM_TWO = "two three four five six seven eight nine ten".split()
NUMERALS = {word: n for n, word in enumerate(_FROM_TWO, start=2)} | {"twenty": 20, "fifty": 50}
MONTHS = (
    "january february march april may june july august september october november december".split()
)
SAME_LEVEL = {"male": "men|man|males?", "female": "women|woman|females?"}
