"""A request that a small model gets one part at a time. Each part's reply is held back until the last."""

from itertools import pairwise

from troth.agent.session import Session
from troth.base.events import Emit, Notice
from troth.models.chat import AssistantMessage, UserMessage


def is_in_parts(session: Session) -> bool:
    return bool(session.setup.parts_left) or session.newest_message().is_later_part


def goes_on_after(reply: AssistantMessage, session: Session) -> bool:
    """If so, the reply is stored, and the next part waits to be taken in."""
    setup = session.setup
    if not (setup.parts_left and _has_worked(session)):
        return False
    is_owners = session.newest_message().is_owners
    setup.unsent.append(UserMessage(setup.parts_left.pop(0), is_owners=is_owners, is_later_part=True))
    session.append_and_save(reply)
    return True


def whole_reply(last: str, session: Session) -> str:
    """Of every part so far. It gives up those that are left, and says so."""
    earlier = [
        reply.text
        for reply, following in pairwise(session.since_the_user_spoke())
        if isinstance(reply, AssistantMessage) and isinstance(following, UserMessage)
    ]
    rest, session.setup.parts_left = "; ".join(session.setup.parts_left), []
    flag = f"\n\n[troth: That change may not be complete, so this was not started: {rest}]"
    return " ".join([*earlier, last]) + flag * bool(rest)


def give_way_to_new_words(session: Session, emit: Emit) -> None:
    """They may be about a part that the model has not seen, which must not then come as the last word."""
    setup = session.setup
    new = [each for each in setup.unsent if not each.is_later_part]
    if new and (rest := [*(each.text for each in setup.unsent if each.is_later_part), *setup.parts_left]):
        setup.unsent, setup.parts_left = new, []
        emit(Notice(f"This part of your earlier message was not started: {'; '.join(rest)}", "warning"))


def _has_worked(session: Session) -> bool:
    """Or a file might be deleted whose copy was never made."""
    results = session.results_so_far()
    has_failed = any(each.status != "ok" or each.failed_verification for each in results)
    return not has_failed and any(each.changed for each in results)
