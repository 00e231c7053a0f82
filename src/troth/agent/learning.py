"""What memory takes from a finished turn. It cannot fail the turn."""

import logging
from collections.abc import Sequence

from troth.agent.reflection.lessons import keep_lessons
from troth.agent.session import Session, answered_calls
from troth.agent.steps import in_brief
from troth.base.events import AssistantReply, Event, Notice, TurnFailed
from troth.base.text import one_line
from troth.memory.checks import episode_row
from troth.memory.items import Hit
from troth.memory.terms import content_terms
from troth.models.chat import UserMessage
from troth.skills.learning import Steps, after_turn
from troth.store.items import ItemRow
from troth.tools.memory import MEMORY_TOOLS
from troth.tools.tool import Context

_STEPS_NOTED = 12

_log = logging.getLogger("troth")


def learn_from_turn(
    session: Session, context: Context, ending: Event, hits: Sequence[Hit], trace: str | None
) -> None:
    memory = context.memory
    asked = " ".join(each.text for each in session.since_the_user_spoke() if isinstance(each, UserMessage))
    try:
        if isinstance(ending, AssistantReply):
            memory.record([_turn(session, context, "assistant", ending.text)])
        steps = _steps_of_turn(session, context)
        if outcome := _outcome(session, context, asked, steps, ending):
            memory.record([outcome], source=context.episode)
            if context.keeps_lessons and isinstance(ending, AssistantReply) and not ending.unverified_claim:
                keep_lessons(session.setup.record.setbacks, asked, outcome.id, context)
        if hits and isinstance(ending, AssistantReply):
            said = content_terms(ending.text[:5000]) - content_terms(asked[:5000])
            used = {hit.id for hit in hits if said & content_terms(hit.text[:2000])}
            memory.review.report_usage(used, {hit.id for hit in hits} - used, trace)
        memory.extract()
        memory.consolidate_some()
        if steps and isinstance(ending, AssistantReply | TurnFailed):
            has_failed = bool(outcome and outcome.outcome == "failure")
            settings = context.workshop.settings
            for news in after_turn(settings, memory.tables, asked, steps, has_failed, outcome and outcome.id):
                memory.emit(Notice(news))
    except Exception as error:
        _log.warning("Memory could not take in this turn; its extraction stays queued. %s", error)


def _turn(session: Session, context: Context, speaker: str, text: str, outcome: str | None = None) -> ItemRow:
    row = episode_row(
        {"session": session.name, "speaker": speaker, "text": text[:100_000], "outcome": outcome}
    )
    origin, source = context.gate.provenance.attribution()
    return row._replace(
        text=context.masker.mask(row.text), origin=origin, source=source, workspace=session.workspace
    )


def _outcome(session: Session, context: Context, asked: str, calls: Steps, ending: Event) -> ItemRow | None:
    """For a turn that changed something or got stuck: the request, the steps, and what went wrong."""
    if not isinstance(ending, AssistantReply | TurnFailed) or getattr(ending, "reason", "") in (
        "error",
        "cancelled",
        "budget",
    ):
        return None
    latest = {call.name: result for call, result in calls}
    errors = [result.text.partition("\n")[0] for result in latest.values() if result.status == "error"]
    has_failed = isinstance(ending, TurnFailed) or bool(errors)
    if not calls or not (has_failed or any(result.changed for _, result in calls)):
        return None
    steps = dict.fromkeys(in_brief(call) for call, result in calls if has_failed or result.status == "ok")
    lines = [f"Request: {one_line(asked, 300)}", f"Steps: {', '.join(list(steps)[:_STEPS_NOTED])}"]
    lines += [f"Error: {one_line(error, 200)}" for error in errors[:2]]
    return _turn(session, context, "outcome", "\n".join(lines), "failure" if has_failed else "success")


def _steps_of_turn(session: Session, context: Context) -> Steps:
    return [
        (context.registry.unwrap(call), result)
        for _, call, result in answered_calls(session.since_the_user_spoke())
        if result.tool not in MEMORY_TOOLS and result.status != "denied"
    ]
