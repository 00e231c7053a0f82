"""What memory adds to a message: what it needs and, at a session's start, a briefing."""

import time
from typing import NamedTuple

from troth.agent.session import Session
from troth.base.errors import StoreError
from troth.base.events import Notice
from troth.memory import brief
from troth.memory.bank import Bank
from troth.memory.items import Hit, Item, is_users_word
from troth.memory.prompt import needed_lines
from troth.models.chat import ChatModel, UserMessage
from troth.store.items import Filter

_TOKENS = 800
_SMALL_MODEL_TOKENS = 200  # a CPU reads about twenty a second
_SMALL_MODEL_BRIEFING = 400


class Recollection(NamedTuple):
    lines: tuple[str, ...] = ()
    hits: tuple[Hit, ...] = ()
    trace: str | None = None
    briefed: tuple[Item, ...] = ()
    seconds: float = 0


def recollect(text: str, session: Session, model: ChatModel, memory: Bank) -> Recollection:
    # Its own turns are in the prompt, until a compaction.
    wanted = Filter(
        workspace=session.workspace, unprompted_for="\0" if session.setup.compacted_at else session.name
    )
    earlier = "\n".join(message.context for message in session.messages if isinstance(message, UserMessage))
    shown = set(session.prefix.memories)
    briefed: list[Item] = []
    began = time.perf_counter()
    try:
        with memory.parts.recalling:
            found = memory.needed_for(text, wanted, shown, is_traced=session.setup.level != "student")
        shown_words = {said.text for said in session.users_words()}
        new = [hit for hit in found if hit.id not in earlier and hit.text not in shown_words]
        new = [
            hit
            for hit in new
            if memory.parts.settings.lessons is not False or hit.kind != "lesson" or is_users_word(hit)
        ]
        needed = needed_lines(
            new, _SMALL_MODEL_TOKENS if model.wants_examples else min(_TOKENS, model.context // 20)
        )
        lines = ["Memory:", *needed.values()] if needed else []
        if not (session.messages or session.parent):
            chars = _SMALL_MODEL_BRIEFING if model.wants_examples else brief.CHARS
            briefing, briefed = memory.brief(found, wanted, chars, shown | {hit.id for hit in found} | {text})
            lines = [*filter(None, [briefing]), *lines]
    except StoreError as error:
        memory.emit(Notice(f"Nothing was recalled for this message. {error}", "warning"))
        return Recollection()
    shown_hits = tuple(hit for hit in new if hit.id in needed)
    return Recollection(
        tuple(lines), shown_hits, found.trace, tuple(briefed), round(time.perf_counter() - began, 4)
    )
