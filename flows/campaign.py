"""Draw an audience with a control group."""

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from segmentry.flows.endings import ending
from segmentry.flows.events import DRAWN, emit
from segmentry.skills.display.markdown import bullets, escape, paragraphs, table
from segmentry.skills.storage.folder import new_folder
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.logs import in_users_terms, plain_input_errors
from segmentry.tasks.segmentation.campaigner import Drawn, draw_campaign
from segmentry.tasks.segmentation.scorer import finished_run
from segmentry.tasks.settings import CampaignSettings


@flow(name="campaign", persist_result=False)
def campaign(settings: CampaignSettings) -> Drawn:
    """Choose whom to contact, and hold some of them out so that the effect can be measured."""
    folder = place(settings.out) if settings.out else new_folder(settings.outputs, "campaign")
    as_task = task(name="Campaigner", cache_policy=NO_CACHE, persist_result=False)
    with plain_input_errors(), storage_credentials(settings.storage_block):
        run = finished_run(settings.run, settings.outputs)
        drawn = as_task(lambda: draw_campaign(settings, run, folder))()
    own, log = drawn.campaign, get_run_logger()
    log.info("%s", " ".join(own.sentences))
    for warning in own.warnings:
        log.warning("%s", in_users_terms(warning))
    rows = [(n, each.persona, each.contact, each.control) for n, each in own.by_segment.items()]
    said = paragraphs(
        f"**{escape(own.sentences[0])}**",
        bullets([*own.sentences[1:], *own.warnings]),
        table(["Segment", "Persona", "Contact", "Control"], rows),
    )
    create_markdown_artifact(in_users_terms(said), key="audience", description="The audience")
    facts = own.model_dump(include={"name", "n_contact", "n_control"})
    emit(DRAWN, folder, settings.outputs, **facts)
    return ending(drawn, f"{own.sentences[0]} The audience is in {shown(folder.absolute())}")
