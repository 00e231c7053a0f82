"""Taking the user's words into the history, with the context that goes with them."""

from collections.abc import Sequence

from msgspec.structs import replace

from troth.agent.attachments import named_files, named_skill
from troth.agent.prompt import could_instruct, message_context
from troth.agent.proposals import proposed_rules
from troth.agent.questions import asks_for_a_change, is_plain_question
from troth.agent.recollection import Recollection
from troth.agent.session import Session
from troth.agent.setup import Circling
from troth.agent.splitting import parts_of
from troth.agent.window import Window
from troth.base.events import Emit, FilesAttached, MemoryRecalled, Notice
from troth.base.text import one_line
from troth.memory.checks import episode_row
from troth.memory.items import AN_AGENTS_KEY
from troth.models.chat import AssistantMessage, ChatModel, UserMessage
from troth.skills.workspaces import news_of_instructions
from troth.tools.memory import served
from troth.tools.paging import Pager
from troth.tools.tool import Context
from troth.trust.provenance import Source

_REMINDER_CHARS = 300


def take_in(
    words: UserMessage,
    recalled: Recollection,
    toolsets: Sequence[str],
    session: Session,
    model: ChatModel,
    context: Context,
    emit: Emit,
) -> None:
    """Until now, the message's `context` has held only the calling program's instructions."""
    workspace, setup = context.workspace, session.setup
    if not words.is_later_part:
        if setup.level != "student" and not (session.parent or setup.is_scheduled):
            _record(words, session, context, emit)
        words, setup.circling = _first_part(words, toolsets, session, model), Circling()
    if words.is_owners and (news := news_of_instructions(context.memory.tables.database, workspace)):
        emit(Notice(news))
    if recalled.hits:
        emit(MemoryRecalled([hit.id for hit in recalled.hits], recalled.trace, recalled.seconds))
    if recalled.hits or recalled.briefed:
        setup.provenance.take(served([*recalled.hits, *recalled.briefed], context))
    files = _attachments(words.text, context, emit) if model.wants_examples else {}
    for name in [*files, *["the text that came with a message"] * bool(words.material)]:
        setup.provenance.take(Source(name))
    if skill := model.wants_examples and named_skill(words.text, context):
        setup.provenance.take(skill.source or Source())
        files[""] = context.masker.mask(skill.text)
    folders = [str(folder) for folder in (workspace.root, *workspace.added)]
    lines, is_new_place = [*recalled.lines, *toolsets], setup.described != folders
    has_news = lines or is_new_place or not words.is_later_part
    surroundings = message_context(workspace, lines, is_new_place, model.wants_examples) if has_news else ""

    if could_instruct(surroundings):
        setup.provenance.take(Source("the names of the workspace's files"))

    is_news = words.context != setup.instructions
    size = Window(session, model).message_size(words.text + words.material + words.context)
    text, material, instructions = _first_pages(
        words.text, words.material, words.context * is_news, size, context.pager
    )
    if instructions:
        surroundings += f"\n<instructions>\n{instructions}\n</instructions>"
        setup.instructions = words.context
    if (text, material) != (words.text, words.material):
        emit(Notice("The message is too long to show whole; the model can page through it.", "warning"))

    setup.described = folders
    reminder = _reminder(text, toolsets, context) if model.wants_examples else ""
    shown = UserMessage(text, context.masker.mask(surroundings), list(files.values()), material, reminder)
    session.append(replace(shown, is_owners=words.is_owners, is_later_part=words.is_later_part))


def _first_part(
    words: UserMessage, toolsets: Sequence[str], session: Session, model: ChatModel
) -> UserMessage:
    setup = session.setup
    is_alone = not (words.material or toolsets or setup.unsent or setup.delegates or session.parent)
    text, *setup.parts_left = parts_of(words.text) if model.wants_examples and is_alone else [words.text]
    return replace(words, text=text)


def _record(words: UserMessage, session: Session, context: Context, emit: Emit) -> None:
    """As an episode. A rule that it proposes asks from now on."""
    turn = episode_row({"session": session.name, "speaker": "user", "text": words.text})
    context.memory.record(
        [turn._replace(workspace=session.workspace, source=None if words.is_owners else AN_AGENTS_KEY)]
    )
    session.setup.episode = context.episode = turn.id
    for proposal in proposed_rules(words.text, context):
        emit(proposal)
    context.gate.refresh()


def _attachments(text: str, context: Context, emit: Emit) -> dict[str, str]:
    with context.workshop.background.frozen():
        files = named_files(text, context)
    if files:
        emit(FilesAttached(list(files)))
    return files


def _first_pages(
    text: str, material: str, instructions: str, size: int, pager: Pager
) -> tuple[str, str, str]:
    """Each gets what those before it leave of `size`, but no less than a share."""
    pager.size = size
    text = pager.first_page(text, {}, end_matters=True).text
    pager.size = max(size - len(text.encode()), size // 4)
    material = pager.first_page(material, {}, end_matters=True).text
    pager.size = max(size - len((text + material).encode()), size // 3)
    return text, material, instructions and pager.first_page(instructions, {}, end_matters=True).text


def _reminder(text: str, toolsets: Sequence[str], context: Context) -> str:
    """After a question or an error, a small model takes one as a cue to repeat its last call.

    So it does where one call to a toolset is all that the message asks for.
    """
    headings = tuple(f"Toolset {each.name}:" for each in context.registry.toolsets if each.stepwise)
    is_stepwise = any(each.startswith(headings) for each in toolsets)
    has_steps = asks_for_a_change(text) or (is_stepwise and not text.rstrip().endswith("?"))
    is_one_lookup = is_plain_question(text) or (toolsets and not has_steps)
    return "" if is_one_lookup else one_line(text, _REMINDER_CHARS)


def take_in_history(
    history: Sequence[UserMessage | AssistantMessage], is_owners: bool, session: Session, context: Context
) -> None:
    """A conversation that was held elsewhere. What its assistant had read is unknown, so it taints."""
    for message in history:
        if isinstance(message, UserMessage):
            session.append(UserMessage(context.masker.mask_typed(message.text), is_owners=is_owners))
        else:
            session.append(AssistantMessage(context.masker.mask(message.text)))
            session.setup.provenance.take(Source("the history that the client sent"))
    session.save()
