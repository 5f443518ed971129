"""The data team. A new worker is one file, and one line here."""

from segmentry.skills.team.requests.routes import EXAMPLES, parts_of
from segmentry.tasks.supervision.supervisor import Roster, Worker
from segmentry.tasks.supervision.work import Run, Slots, Step, Work
from segmentry.tasks.team import (
    charter,
    cleaner,
    evaluator,
    explorer,
    features,
    loader,
    modeler,
    registry,
    routing,
    segmenter,
    sql,
    wrangler,
)


def _segmenter(run: Run, step: Step, slots: Slots) -> Work:
    """A task cannot hold a subflow, so the worker's two halves stand on either side of it."""
    order = segmenter.take_order(run, step, slots)
    if order.settings is None:
        return order
    from segmentry.flows.segment import segment

    return segmenter.report_segments(run, order, segment(order.settings).folder)


TEAM = Roster(
    supervisor="Supervisor",
    workers={
        "loader": Worker("Lists files, or loads one that the request names.", loader.load),
        "wrangler": Worker(
            "Filters, groups, ranks, joins and reshapes the table.", wrangler.wrangle
        ),
        "cleaner": Worker("Fills gaps; handles duplicates, outliers and labels.", cleaner.clean),
        "explorer": Worker("Summaries, missing values, correlations, Sweetviz.", explorer.explore),
        "charter": Worker("Draws one chart.", charter.chart),
        "sql": Worker("Shows the database's schema, or queries it.", sql.query),
        "features": Worker(
            "Makes or encodes columns for a model, and finds leaks.", features.encode
        ),
        "modeler": Worker("Trains a model of one column, or predicts for new rows.", modeler.model),
        "evaluator": Worker(
            "The last model's confusion matrix, curves or residuals.", evaluator.evaluate_model
        ),
        "registry": Worker("MLflow: runs, artifacts, registered models, aliases.", registry.keep),
        "segmenter": Worker("Finds segments, or answers questions about them.", _segmenter),
    },
    route=routing.route,
    before=routing.before,
    examples=EXAMPLES,
    split=parts_of,
)
