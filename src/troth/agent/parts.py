"""A request that a small model gets one part at a time. Each part's reply is held back until the last."""

from troth.agent.session import Session
from troth.models.chat import AssistantMessage, UserMessage


def is_in_parts(session: Session) -> bool:
    return bool(session.setup.parts_left) or session.newest_message().is_later_part


def goes_on_after(reply: AssistantMessage, session: Session) -> bool:
    """If so, the reply is stored, and the next part waits to be taken in."""
    setup = session.setup
    if not (setup.parts_left and _has_worked(session)):
        return False
    setup.unsent.append(_later(setup.parts_left.pop(0), session))
    session.append_and_save(reply)
    return True


def whole_reply(session: Session) -> str:
    """Of every part so far. It gives up those that are left, and says so."""
    steps = (each for each in session.since_the_user_spoke() if isinstance(each, AssistantMessage))
    text = " ".join(each.text for each in steps if not each.calls)
    if rest := " ".join(session.setup.parts_left):
        text += f"\n\n[troth: That change was not completed, so this was not started: {rest}]"
    session.setup.parts_left = []
    return text


def rest_at_once(session: Session) -> list[UserMessage]:
    """To go before a correction, which may be about any part and must have the last word."""
    setup = session.setup
    rest = [*(each.text for each in setup.unsent if each.is_later_part), *setup.parts_left]
    setup.unsent, setup.parts_left = [each for each in setup.unsent if not each.is_later_part], []
    return [_later(" ".join(rest), session)] if rest else []


def _later(text: str, session: Session) -> UserMessage:
    return UserMessage(text, is_owners=session.newest_message().is_owners, is_later_part=True)


def _has_worked(session: Session) -> bool:
    """Or a file might be deleted whose copy was never made."""
    ended_well = [each.status == "ok" and not each.failed_verification for each in session.newest_results()]
    return session.has_changed_something() and bool(ended_well) and all(ended_well)
