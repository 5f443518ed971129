"""Which worker a request's words ask for. The first row that fits wins."""

import re
from collections.abc import Callable, Sequence

from segmentry.skills.reading.table import Column
from segmentry.skills.team.prediction.evaluation import View
from segmentry.skills.team.requests import charts, cleanups
from segmentry.skills.team.requests.changes import CHANGING
from segmentry.skills.team.requests.clauses import split, sql_in
from segmentry.skills.team.requests.comparisons import DATE, OP
from segmentry.skills.team.requests.grouping import AGGREGATE
from segmentry.skills.team.requests.makings import MAKING
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.queries import KEEPING, REMOVING
from segmentry.skills.team.requests.ranking import HIGH, LOW
from segmentry.skills.team.requests.reshapes import JOINING
from segmentry.skills.team.requests.symbols import COLUMN, LEVEL, NOUN, PATH

EXAMPLES = (
    "which columns have missing values?",
    "average spend by region where age is over 30",
    "top 5 products by total sales",
    "fill the gaps and drop duplicates, but don't touch income",
    "plot age against spend, coloured by plan",
    "clean this, then chart spend by region, then predict churn",
    "segment these customers, then how do segments 0 and 1 differ?",
    "SELECT region, count(*) FROM data GROUP BY 1",
)
_FEW = r"(?: \S+){0,3}?"  # words in between
SEGMENTS = r"segments?|personas?|clusters?|groups"
SEGMENTING = (
    r"segmentation|clustering"
    r"|(?:^|(?<=you )|(?<=please )|(?<=to )|(?<=now )|(?<=let )|(?<=and ))"
    r"(?:re-?)?(?:segment|cluster)(?! \d)"
    rf"|(?:find|discover|identify|create|build|make|into|any|there){_FEW} (?:segments|personas"
    r"|clusters)"
    r"|(?:natural|similar|distinct) (?:groups|groupings)"
    rf"|(?:kinds|types|groups) of (?:similar )?{NOUN}|{NOUN} into{_FEW} groups"
)
MOVING = r"\b(?:mov(?:ed|e|ers)|switch(?:ed)?|migrated?|changed(?= seg)|(?:left|joined)(?= seg))\b"
APPLYING = (
    r"^((now|and|please) )*(score|apply|use the model)\b|\bpredictions\b"
    r"|\bnew (rows|customers|data|records)\b|\bfor \S+\.\w+"
)
_FLAWS = rf"{cleanups.GAPS}|{cleanups.DUPLICATES}|{cleanups.OUTLIERS}"
_MENDING = rf"{cleanups.DROPPING}|{cleanups.FILLING}|{cleanups.CAPPING}|{cleanups.CLEANING}"
_MODEL = r"models?|classifiers?|regressors?|regression|classification|xgboost|forest|leaderboard"
_FIGURES = rf"{AGGREGATE}|{HIGH}|{LOW}|{OP}|counts?|many|number|rate|percentage|share|proportion"
_THE_DATA = rf"{COLUMN}|{NOUN}|{LEVEL}"
VIEWS: dict[View, str] = {
    "confusion matrix": r"confusion(?: matrix)?|classification report|precision and recall",
    "ROC curve": r"roc(?![ _]auc)(?: curves?)?",
    "precision-recall curve": r"precision[ -](?:/ |and )?recall(?: curves?)?|pr curves?",
    "calibration": r"calibration (?:curve|plot)s?|reliability diagram",
    "residuals": r"residuals?",
}
EVALUATING = r"evaluat\w+|how (?:good|well|accurate)|perform(?:ance|s)?"
_NOT_DRAWN = rf"^(?!.*\b(?:{charts.DRAWING}|histogram|scatter|predict)\b)\S+"
# A worker, then patterns that must all be found.
ROUTES: tuple[tuple[str, ...], ...] = (
    ("modeler", r"(?<!to )train|retrain|automl|h2o"),
    ("features", MAKING, _NOT_DRAWN),
    ("evaluator", "|".join(VIEWS.values()), r"^(?!.*\b(?:predict|build|fit|runs?)\b)\S+"),
    (
        "evaluator",
        EVALUATING,
        r"(?<!to )model|evaluate it",
        r"^(?!.*\b(?:predict|build|fit|runs?)\b)\S+",
    ),
    ("registry", r"mlflow|experiments?|registry|alias(?:es)?|artifacts?|champion|challenger"),
    ("registry", r"register(?:ed)?|promote|log", rf"{_MODEL}|it|run|version"),
    ("registry", rf"(?:list|search|show|latest|recent|last|which|find|compare){_FEW} runs"),
    ("registry", r"(?:best|which) runs?"),
    ("registry", r"promote|move|put|push|deploy", r"(?:in|into|to) (?:production|staging)"),
    ("features", rf"leak\w*|encod\w+|one-hot|one hot|dummy|dummies|(?:gives?|giving){_FEW} away"),
    ("features", r"featuri[sz]e|feature (?:engineering|matrix)|into (?:numbers|numeric\w*)"),
    (
        "features",
        r"prepare|prep|build|create|make|engineer|generate|scale|ready|turn|standardi[sz]e",
        r"features|for (?:modell?ing|ml|machine learning|training)|model-ready",
    ),
    ("modeler", r"predict\w*|forecast|classify|train|regress|importances?|how likely"),
    ("modeler", r"build|fit|make|create|run|try|compare|best", _MODEL),
    ("modeler", rf"(?:^model|drives?|drivers of) {COLUMN}"),
    ("modeler", r"score|apply", rf"{PATH}|model|new"),
    ("explorer", r"sweetviz|eda|exploratory"),
    ("charter", rf"{charts.DRAWING}|scatter(?:plot)?|histograms?|boxplots?|heat ?map|pie|trend"),
    ("charter", rf"distribution of {COLUMN} (?:by|per|across)"),
    ("segmenter", SEGMENTING),
    ("wrangler", JOINING),
    ("loader", r"(?:re)?load|import|ingest|start (?:again|over)|reset|locate"),
    ("loader", r"files|folders?|directory|datasets|csvs|spreadsheets|(?:every|any) (?:csv|file)"),
    ("loader", r"open|read|use|switch|find|list|ls|what", PATH),
    ("cleaner", _MENDING, _FLAWS),
    ("cleaner", rf"clean(?:up|se)?|tidy|scrub|imput\w+|fill|de-?dup\w*|{cleanups.CAPPING}"),
    ("cleaner", cleanups.LABELS),
    ("wrangler", rf"(?:where|whose) {COLUMN} (?:is )?(?:not )?(?:missing|null|blank|empty)"),
    ("wrangler", rf"(?:with|are) (?:missing|blank) {COLUMN}"),
    ("explorer", rf"{_FLAWS}|correlat\w+|related|relationship|associated"),
    (
        "wrangler",
        rf"(?:by|per|each|across) (?:{COLUMN}|{NOUN}|year|quarter|month|week|weekday|day|hour)",
    ),
    ("explorer", r"summar\w+|describe|overview|profile|explore|statistics|stats|distribut\w+"),
    ("explorer", r"shape|dimensions|dtypes|schema|inspect|(?:data|column) types|range of"),
    ("explorer", rf"(?:what|which|many|list|show){_FEW} columns(?! {COLUMN})|how (?:big|large)"),
    ("explorer", r"looks? like|(?:about|at|what in)(?: this| my)? (?:data|dataset|file|table)$"),
    ("wrangler", rf"{_FIGURES}|{REMOVING}|{KEEPING}", _THE_DATA),
    ("wrangler", r"sort(?:ed)?|order by|group by|rank|pivot|cross-?tab\w*|unpivot|melt|rename"),
    ("wrangler", r"distinct|unique|sample|head|first (?:\d+|few)|breakdown"),
    ("wrangler", r"add|create|derive|compute|make", r"column|="),
    ("wrangler", r"show|list|select|find|get|give|which|who|where|with|compare|time", _THE_DATA),
    ("wrangler", r"(?:yearly|annual|quarterly|monthly|weekly|daily) @[nt]\d+"),
    ("wrangler", LEVEL, rf"{NOUN}|{COLUMN}"),
    ("wrangler", rf"@n\d+|{NOUN}", rf"{DATE}|/|much|in|on|of|vs|versus|new|first|last|repeat"),
    ("wrangler", rf"{CHANGING}|{OP}", _THE_DATA),
    ("wrangler", r"how (?:many|much)", r"\d\S*|@\w+"),
)
# With no columns to go by, these words still show that a piece is a request of its own.
_QUERYING = rf"({AGGREGATE}|count|show|list|keep|drop|remove|filter|how|wh\w+)\b(?! first)"
_SCHEMA = (
    r"\b(schema|tables|views|structure)\b"
    r"|\b(what|which|list|show)\b.{0,20}\bcolumns\b(?!.*\b(missing|null))"
)


def worker_for(clause: str, columns: Sequence[Column] = (), table: str = "") -> str | None:
    if sql_in(clause):
        return "wrangler"
    # Background counts only where the request cannot be told without it.
    for text in (clause, re.sub(r"[\[\]]", ", ", clause)):
        phrase = Phrase(text, columns, table)
        if worker := next((name for name, *cues in ROUTES if all(map(phrase.has, cues))), None):
            return worker
    return None


def asks_for_schema(clause: str) -> bool:
    return not sql_in(clause) and re.search(_SCHEMA, clause, re.I) is not None


def asks_to_segment(clause: str) -> bool:
    """'Can you segment them?' does. 'Which segments did you find?' asks about a run."""
    questions = re.match(r"(wh\w+|how|are there|is there|describe|compare)\b", clause, re.I)
    return not questions and worker_for(clause) == "segmenter"


def is_recap(clause: str) -> bool:
    """Whether it asks for what the thread has found, and for no new work."""
    recap = r"\brecap\b|\bwhat (have |did )?we\b.{0,9}(found|find|learn)|\bwrite (up|a report)\b"
    return re.search(rf"{recap}|\b(our|the) findings\b", clause, re.I) is not None


def parts_of(request: str, also_asks: Callable[[str], object] = lambda text: False) -> list[str]:
    """The request's steps. `also_asks` knows the words of another roster's workers."""

    def asks(text: str) -> bool:
        return bool(worker_for(text) or also_asks(text) or re.match(_QUERYING, text, re.I))

    def belong_together(first: str, second: str) -> bool:
        """'Drop duplicates and fill the gaps' is one job for one worker."""
        one, other, verb = worker_for(first), worker_for(second), second.split()[0].lower()
        if one == "modeler" and verb in ("log", "keep", "drop", "train", "predict"):
            return not Phrase(second).has(PATH)
        if one == other in ("cleaner", "evaluator") or not asks(second):
            return True
        joins = re.search(rf"\b({JOINING}|add|rename)\b", f"{first} {second}", re.I)
        querying = {one, other} <= {None, "wrangler"} and not any(map(also_asks, (first, second)))
        return querying and not joins and verb not in ("drop", "remove")

    return split(request, asks, belong_together)
