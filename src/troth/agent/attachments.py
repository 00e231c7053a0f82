"""Files that a message names, shown with it. A small model would otherwise change them unseen."""

import re
import time
from contextlib import suppress
from pathlib import Path

from troth.agent.questions import is_plain_question
from troth.base.errors import ToolError, TrothError
from troth.base.limits import MIB
from troth.base.text import well_formed
from troth.documents.document import SOURCE
from troth.documents.kinds import head_of, kind_of
from troth.models.chat import ToolCall, UserMessage
from troth.skills.library import Library
from troth.tools.documents import Address, document_view, needs_parser
from troth.tools.files import read_file
from troth.tools.skills import load_skill
from troth.tools.tool import Context, Output
from troth.tools.walk import entries, listed_name
from troth.trust.effects import Effects
from troth.trust.workspace import Workspace

_FILE_NAME = re.compile(r"""["'`]([^"'`\n]{1,200}\.\w{1,10})["'`]|(?<![\w./:-])([\w./-]{0,200}\w)""")
_CHARS_SEARCHED = 2_000
_ROOM = 3_000  # bytes in all; a larger file is left for the model to read or search
_DOCUMENT_BYTES = MIB  # fonts and pictures can make a page of text this large
_PARSING_SECONDS = 2.0  # in all: the turn waits for it


def named_files(message: str, context: Context) -> dict[str, str]:
    """By path, as read_file shows them. Only files inside the workspace that the gate allows unasked.

    This does not count as a read for write_file, whose refusal steers the model to a smaller change.
    """
    workspace, room, deadline = context.workspace, _ROOM, time.monotonic() + _PARSING_SECONDS
    found: dict[str, str] = {}
    for name in _names_in(message, workspace):
        try:
            file = (target := workspace.target(name)).real
            if not workspace.contains(file) or workspace.show(file) in found:
                continue
            if (
                context.gate.decide(ToolCall("", "read_file", {}), Effects(reads=(target,))).verdict
                != "allow"
            ):
                continue
            text, size = _shown(context, file, room, deadline - time.monotonic())
        except (ToolError, OSError):
            continue
        if text and size <= room:
            room -= size
            found[workspace.show(file)] = context.masker.mask(well_formed(text))
    return found


def _shown(context: Context, file: Path, room: int, seconds: float) -> tuple[str, int]:
    """Its text, if it may fit, and the room that this takes. A document's size says little of its text."""
    if not file.is_file():
        return "", 0
    size, path = file.stat().st_size, str(file)
    if needs_parser(file, Address(path)):
        if size > room or kind_of(head_of(file), file.name) != "html":
            if size > _DOCUMENT_BYTES or seconds <= 0:
                return "", 0
            view = document_view(file, context.workspace.show(file), Address(path), 1, seconds, room)
            return view, len(view.encode(errors="replace"))
        path += f"#{SOURCE}"  # a small page is most often named to have it changed
    output = read_file.run(context, path=path) if size <= room else Output("")
    assert isinstance(output, Output)
    return output.text, size


def shown_text(file: Path, message: UserMessage, context: Context) -> str:
    """What a small file holds now, if the model has been shown it."""
    name = context.workspace.show(file)
    if str(file) not in context.seen and not any(each.startswith(f"{name} has ") for each in message.files):
        return ""
    return named_files(f'"{name}"', context).get(name, "").partition("\n")[2]


def named_skill(message: str, context: Context) -> Output | None:
    """A short one, whose name's words are all in the message. A small model does not ask for it."""
    tables, words = context.memory.tables, set(re.findall(r"\w+", message[:_CHARS_SEARCHED].casefold()))
    for skill in Library(tables.database, tables.bank, context.workshop.settings).in_force():
        call = ToolCall("", "load_skill", {"name": skill.name})
        if (
            words.issuperset(skill.name.split("-"))
            and context.gate.decide(call, Effects()).verdict == "allow"
        ):
            with suppress(TrothError, OSError):
                output = load_skill.run(context, name=skill.name)
                if isinstance(output, Output) and len(output.text.encode()) <= _ROOM:
                    return output
    return None


def points_at_unseen(message: UserMessage, context: Context) -> bool:
    """A page, a folder, or a file too large to show. A small model would sooner make it up than look."""
    text, workspace = message.text, context.workspace
    if re.search(r"\bhttps?://\S", text[:_CHARS_SEARCHED]):
        return True
    if not is_plain_question(text):
        return False
    names, unread = _names_in(text, workspace), set()
    for name in names:
        with suppress(ToolError, OSError):
            file = workspace.target(name).real
            if workspace.contains(file) and file.is_file() and str(file) not in context.seen:
                unread.add(file)
    has_unshown_file = len(unread) > len(message.files) and not message.material
    return has_unshown_file or any(name.endswith("/") for name in names)


def _names_in(message: str, workspace: Workspace) -> list[str]:
    names = (quoted or bare for quoted, bare in _FILE_NAME.findall(message[:_CHARS_SEARCHED]))
    written_out = [name for name in names if not (name.isalpha() and name.islower())]
    return list(dict.fromkeys([*written_out, *_hinted_at(message, workspace)]))


def _hinted_at(message: str, workspace: Workspace) -> list[str]:
    """Top-level names that a question uses as a word, as "my budget" does budget.csv."""
    if not is_plain_question(message):
        return []
    words = set(re.findall(r"\w{3,}", message[:_CHARS_SEARCHED].casefold()))
    try:
        names = [listed_name(entry) for entry in entries(workspace, workspace.root)]
    except OSError:
        return []
    return [name for name in names if name.removesuffix("/").partition(".")[0].casefold() in words]
