"""Write a candidate to the run's folder, and bring a pending one back for review."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from prefect import runtime

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.meaning.account import account_of, dictionary_used, written
from segmentry.skills.segmentation.decision import Reviewer
from segmentry.skills.segmentation.features.months import month_ends
from segmentry.skills.segmentation.personas.rules import segments_sql
from segmentry.skills.segmentation.personas.topics import quotes_of
from segmentry.skills.segmentation.precedent import Decisions, with_goal
from segmentry.skills.segmentation.report.charts import ReportChart, draw_charts
from segmentry.skills.segmentation.report.composition import composition
from segmentry.skills.segmentation.report.page import render_report
from segmentry.skills.segmentation.runs.changes import Changes
from segmentry.skills.segmentation.runs.lists import Lists
from segmentry.skills.segmentation.runs.result import (
    FORMAT_VERSION,
    DataQuestion,
    InputAccount,
    RunResult,
    Status,
)
from segmentry.skills.segmentation.runs.scores import PROPENSITY
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.runs.timeline import NOT_FOLLOWED, timeline_notes
from segmentry.skills.storage.files import copy, read_json, write_json
from segmentry.skills.storage.folder import staged
from segmentry.skills.storage.store import RESULT
from segmentry.skills.stores import shown
from segmentry.tasks.agent import Run
from segmentry.tasks.decide import PROMPTS, Call, Ruling, transcript, usage
from segmentry.tasks.message import Message
from segmentry.tasks.segmentation.attempt import (
    Attempt,
    FinishedAttempt,
    Groundwork,
    alternatives_of,
    attempts_of,
    finished_attempt,
    groundwork_of,
    solutions_of,
)
from segmentry.tasks.segmentation.feature_engineer import KEPT, TEXTS
from segmentry.tasks.segmentation.levels import levels_of
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.segmentation.propensity import scores_of
from segmentry.tasks.segmentation.timeline import months_of
from segmentry.tasks.waiting import resume_clock, seconds_worked

REVIEW = "review.json"


class Journal(Frozen):
    """A pending run's review.json: what `segmentry review` needs to go on."""

    previous: str | None  # a path or a URL
    groundwork: list[Groundwork]
    attempts: list[Attempt]
    messages: list[Message]
    calls: list[Call]
    rulings: list[Ruling]


def summarise(
    run: Run, folder: Path, status: Status, reviewer: Reviewer | None, held_back: list[str]
) -> RunResult:
    """The present candidate, as it is shown and as it is published."""
    candidate, groundwork, messages = finished_attempt(run), groundwork_of(run), run.messages
    features, clustering, naming = candidate.features, candidate.clustering, candidate.naming
    model_usage, model_warnings = usage(run)
    stages = [groundwork.intent, groundwork.profile, *candidate.results]
    issues = [issue for found in candidate.audit for issue in found]
    issues += [issue for stage in stages for issue in stage.message.issues]
    # What the orchestrator said of an earlier candidate does not hold for this one.
    since = max(n for n, message in enumerate(messages) if message.agent != "Orchestrator")
    issues += [issue for message in messages[since + 1 :] for issue in message.issues]
    seconds: dict[str, float] = defaultdict(float)
    for message in messages:
        seconds[message.agent] += message.seconds
    (families, finer), timeline = levels_of(run, candidate), months_of(run, candidate)
    elapsed = seconds_worked(run, groundwork.started)
    table = groundwork.profile.table
    return RunResult(
        format_version=FORMAT_VERSION,
        segmentry_version=version("segmentry"),
        folder=folder.absolute(),
        started=groundwork.started,
        status=status,
        reviewed_by=reviewer,
        revises=groundwork.revises,
        flow_run=runtime.flow_run.id if status == "pending" else None,
        held_back=held_back,
        coverage=features.coverage,
        structure=clustering.verdict.structure,
        verdict=clustering.verdict.sentence,
        algorithm=clustering.fit.algorithm,
        entities=features.plan.roles.noun,
        n_entities=features.n_entities,
        n_segments=len(naming.personas),
        silhouette=clustering.silhouette,
        stability=clustering.verdict.stability,
        cv_f1_macro=candidate.validation.scores.cv_f1_macro,
        personas=naming.personas,
        segments=clustering.verdict.segments,
        solutions=[solution for solution, _ in solutions_of(attempts_of(run))],
        alternatives=alternatives_of(attempts_of(run)),
        **dict(clustering.outcomes),
        families=families,
        finer=finer,
        timeline=timeline,
        must_haves_not_found=naming.not_found,
        must_haves_not_understood=naming.not_understood,
        readings=candidate.goal.readings(clustering.explained),
        how_read=account_of(features.plan.roles, features.plan.interpretation),
        questions=[
            DataQuestion(finding=q.text, answers=q.answers, open=not q.taken, sentence=q.sentence)
            for q in features.plan.interpretation.told
        ],
        lineage=clustering.fit.lineage,
        segment_of_part=clustering.fit.assigner.segments,
        k_scores=clustering.fit.k_scores,
        selection=candidate.selection.screening,
        classifier=candidate.validation.scores,
        changes=changes_of(run, candidate),
        run_history=[attempt.summary() for attempt in attempts_of(run)],
        timing={"total_seconds": round(elapsed, 2), **{k: round(v, 2) for k, v in seconds.items()}},
        llm_usage=model_usage.model_dump(),
        warnings=list(dict.fromkeys(held_back + issues + model_warnings)),
        notes=clustering.fit.notes
        + [NOT_FOLLOWED] * bool(month_ends(features.plan) and not timeline)
        + [stage.message.doubts for stage in stages[1:] if stage.message.doubts],
        settings=run.settings.model_dump(mode="json"),
        relations=table.relations,
        input=InputAccount(
            fingerprint=groundwork.profile.fingerprint,
            read_as=table.source,
            as_of=features.covered.as_of,
            rows_read=table.rows_read,
            rows_used=features.rows_used,
            rows_set_aside=features.set_aside,
        ),
    )


@contextmanager
def lists_of(run: Run, candidate: FinishedAttempt) -> Iterator[Lists]:
    features, assigner = candidate.features, candidate.clustering.fit.assigner
    segment_counts = features.segment_counts(assigner, precedent_of(run).assigner)
    with sql.connect(run.workspace.folder, run.settings.memory_limit) as db:
        yield Lists(db, segment_counts, features.plan, candidate.naming.names, run.previous)


def changes_of(run: Run, candidate: FinishedAttempt) -> Changes | None:
    if not (precedent := precedent_of(run)):
        return None
    with lists_of(run, candidate) as lists:
        rows, outgrown = candidate.features.rows_used, candidate.naming.outgrown
        return precedent.changes(lists.db, lists.segment_counts, lists.names, rows, outgrown)


def write_run(run: Run, result: RunResult) -> dict[str, ReportChart]:
    """Write every file of the run's folder. Return its charts."""
    candidate, folder = finished_attempt(run), result.folder
    plan, assigner, table = (
        candidate.features.plan,
        candidate.clustering.fit.assigner,
        candidate.features.load(),
    )
    assigned = candidate.features.assigned(assigner)
    charts = draw_charts(result, plan, assigner, table, assigned.segment.to_numpy())
    log = [message.model_dump() for message in run.messages]
    decisions = Decisions(
        goal=candidate.goal,
        parameters=candidate.parameters,
        choice=candidate.selection.choice,
        classifier=candidate.validation.scores.model,
        drafts=candidate.naming.drafts,
        next_number=candidate.clustering.fit.next_number,
        measured_on=candidate.clustering.fit.measured_on,
        natural_groups=candidate.clustering.fit.natural_groups,
        cut_for=candidate.clustering.fit.outcome,
        reliability=candidate.features.reliability,
    )
    words = {segment: persona.words for segment, persona in result.personas.items()}
    corpus = candidate.features.corpus() if run.settings.quote_texts else None
    quotes = quotes_of(corpus, plan, table, assigned.segment.to_numpy(), words)
    with staged(folder, gone=() if result.status == "pending" else (REVIEW, TEXTS)) as place:
        shutil.copyfile(candidate.features.path, place / "features.parquet")
        _copy(
            [*KEPT, *[TEXTS] * (result.status == "pending")], candidate.features.path.parent, place
        )
        model, scores = scores_of(run, candidate) or (None, None)
        if model:
            copy(model, place / PROPENSITY)
        with lists_of(run, candidate) as lists:
            replace(lists, scores=scores).write(place, plan.as_of, result.outcomes.by_segment)
        write_json(place / "personas.json", result.personas)
        write_json(place / "cluster_profiles.json", candidate.clustering.profiles)
        write_json(place / "pipeline_log.json", log)
        write_json(place / "model/plan.json", plan)
        used = dictionary_used(plan.roles, plan.interpretation, plan.join_graph)
        (place / "model/dictionary.yaml").write_text(written(used, plan.interpretation), "utf-8")
        write_json(place / "model/assigner.json", assigner, indent=None)
        write_json(place / "model/decisions.json", decisions)
        models = [model for _, model in solutions_of(attempts_of(run))]
        write_json(place / "model/solutions.json", models, indent=None)
        rules = {
            segment: (persona.name, persona.rule) for segment, persona in result.personas.items()
        }
        (place / "segments.sql").write_text(segments_sql(rules, table, assigned.segment), "utf-8")
        made_of = composition(plan, table, assigned.segment.to_numpy())
        notes = timeline_notes(result.timeline, plan, assigner) if result.timeline else []
        profiles = candidate.clustering.profiles
        report = render_report(result, plan, profiles, charts, log, quotes, made_of, notes)
        (place / "report.html").write_text(report, "utf-8")
        if run.settings.show_prompts:
            (place / PROMPTS).write_text(transcript(run), "utf-8")
        if result.status == "pending":
            write_json(place / REVIEW, _journal(run), indent=None)
        write_json(place / RESULT, result.model_dump(mode="json", exclude={"folder"}))
    return charts


def _copy(names: list[str], source: Path, target: Path) -> None:
    for name in (name for name in names if (source / name).exists()):
        shutil.copyfile(source / name, target / name)


def _journal(run: Run) -> Journal:
    records = run.workspace.records
    return Journal(
        previous=shown(run.previous) if run.previous else None,
        groundwork=records(Groundwork)[-1:],
        attempts=records(Attempt),
        messages=records(Message),
        calls=records(Call),
        rulings=records(Ruling),
    )


def read_journal(pending: StoredRun) -> Journal:
    stored, settings = read_json(pending.folder / REVIEW), pending.result["settings"]
    segments = pending.assigner.segments.values()
    attempts = [with_goal(each, settings, pending.plan, segments) for each in stored["attempts"]]
    return Journal.model_validate(stored | {"attempts": attempts})


def restore(run: Run, journal: Journal, folder: Path) -> None:
    """Put a pending run's journal into a fresh workspace. Of the data, only features are left."""
    path = shutil.copyfile(folder / "features.parquet", run.workspace.folder / "features.parquet")
    features = journal.attempts[-1].features.model_copy(
        update={"path": path, "parts": [], "can_build_more": False}
    )
    _copy([*KEPT, TEXTS], folder, path.parent)
    attempts = [attempt.model_copy(update={"features": features}) for attempt in journal.attempts]
    for entry in (
        *journal.groundwork,
        *attempts,
        *journal.messages,
        *journal.calls,
        *journal.rulings,
    ):
        run.workspace.record(entry)
    stored = read_json(folder / RESULT)
    resume_clock(run, stored["started"], stored["timing"]["total_seconds"])
