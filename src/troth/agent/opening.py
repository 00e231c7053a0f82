"""What a turn is asked to do, and the session that it does it in."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from troth.agent.errands import require_no_runs_name, require_still_due, within_its_task
from troth.agent.prompt import build_prefix
from troth.agent.session import Session
from troth.agent.setup import Amounts, Circling, Gauge, Record, Route, Setup
from troth.base.errors import ToolError, UsageError
from troth.base.masking import Masker
from troth.base.privacy import bank_for_work_in
from troth.base.settings import Level, Settings, current_level, load_settings
from troth.base.targets import Tier
from troth.base.text import new_id
from troth.memory.tables import AGENTS_BANK, Tables
from troth.models.chat import AssistantMessage, UserMessage
from troth.store.database import Database
from troth.store.sessions import SessionRow, SessionStore
from troth.tools.registry import Registry
from troth.trust.approvals import Answer, record_answer
from troth.trust.provenance import Provenance
from troth.trust.workspace import Workspace

_OUTLAST_A_TURN = (
    *("unsent", "parts_left", "described", "instructions", "salt", "compacted_at"),
    *("in_doubt", "plan", "loaded", "cued"),
)


class Errand(NamedTuple):
    """What a task's run takes over from whoever made the task."""

    provenance: Provenance
    is_models: bool  # a model wrote the text, which therefore opens no path or host


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """With neither `text` nor `answer`, the session's unfinished turn goes on. None means "not given"."""

    session: str
    text: str | None = None
    trace: str | None = None  # of a new turn, where the caller must know it beforehand
    material: str = ""
    instructions: str = ""  # from the calling program
    is_owners: bool = True
    answer: tuple[str, Answer, str] | None = None  # to which approval, what, and from whom
    folder: str | None = None
    added_folders: tuple[str, ...] = ()
    level: Level | None = None
    max_steps: int | None = None
    tools: list[str] | None = None
    budget: Amounts | None = None
    tier: Tier | None = None
    task: str = ""
    delegates: bool = False  # the turn opens with a blueprint for the text
    parent: str | None = None  # the session that runs this specialist
    changed_before: Sequence[str] = ()  # by the steps before this specialist's
    errand: Errand | None = None
    # These two count only for a new session.
    bank: str = AGENTS_BANK
    history: Sequence[UserMessage | AssistantMessage] = ()

    @property
    def has_owners_words(self) -> bool:
        return self.is_owners and not (self.errand and self.errand.is_models)


def open_session(
    request: TurnRequest, settings: Settings, database: Database, registry: Registry
) -> tuple[Session, Workspace]:
    """Set up for the request's turn, and not yet saved."""
    sessions = SessionStore(database)
    stored = Session.load(sessions, request.session)
    if stored and stored.parent != request.parent:
        raise UsageError(
            f"Session {request.session} is a specialist's. Go on with its parent, {stored.parent}."
        )
    if request.errand:
        require_still_due(request.session, stored, request.text is not None, database)
    elif stored is None:
        require_no_runs_name(request.session, database)
    elif stored.setup.is_scheduled and request.text is None and (request.answer or not request.level):
        level = within_its_task(request.level or stored.setup.level, stored.name, settings, database)
        request = replace(request, level=level)
    if request.text is None and (stored is None or stored.is_finished()):
        raise UsageError(f"Session {request.session} has no unfinished turn. Give a prompt.")
    if request.answer and stored:  # first, so that a denial holds even if the workspace is gone
        record_answer(database, *request.answer, stored.workspace)
    if request.text is None and stored and request.folder not in (None, stored.workspace):
        raise UsageError(
            f"The unfinished turn belongs in {stored.workspace}. Leave out --cwd, or give a prompt."
        )

    kept_folders = stored.setup.added_folders if stored and not request.folder else []
    folder = request.folder or (stored.workspace if stored else ".")
    workspace = Workspace(folder, [*dict.fromkeys([*kept_folders, *request.added_folders])], settings)
    setup = _setup(request, settings, stored, workspace)
    asked_for = stored.bank if stored else request.bank
    bank = bank_for_work_in(workspace.folders, asked_for, settings)
    if bank != asked_for and request.errand:  # its reply would go where private text may not
        raise UsageError("The task's workspace has become private. Cancel the task, and add it again.")
    if bank != asked_for and (stored or not request.is_owners):
        raise UsageError(
            f"That workspace is private, and session {request.session} is not. "
            + ("Start a new session." if stored else f"Use the bank {bank}.")
        )
    if stored:
        stored.workspace, stored.setup = str(workspace.root), setup
        return stored, workspace
    prefix = build_prefix(registry, Tables(database, bank), str(workspace.root), settings)
    prefix = msgspec.structs.replace(prefix, standing=Masker("", settings.keys).mask(prefix.standing))
    row = SessionRow(request.session, str(workspace.root), "", "", bank, request.is_owners, request.parent)
    return Session(sessions, row, prefix, setup), workspace


def create_session(
    name: str, folder: str, bank: str, settings: Settings, database: Database, is_owners: bool = True
) -> None:
    """One with no turn yet. A session of that name stays as it is."""
    with database.transaction():
        if SessionStore(database).info(name) is None:
            request = TurnRequest(session=name, text="", folder=folder, bank=bank, is_owners=is_owners)
            open_session(request, settings, database, Registry(settings))[0].save()


def _setup(request: TurnRequest, settings: Settings, stored: Session | None, workspace: Workspace) -> Setup:
    """A new turn takes today's settings; one that goes on keeps those it began with."""
    added = [str(folder) for folder in workspace.added]
    if request.text is not None or stored is None:
        new = Setup(
            added_folders=added,
            level=request.level or current_level(settings),
            max_steps=request.max_steps or settings.max_steps,
            turn=request.trace or new_id("t"),
            spoken_at=time.time(),
            tools=request.tools,
            delegates=request.delegates,
            budget=_budget(request.budget or Amounts(), request, settings),
            task=request.task,
            is_scheduled=request.errand is not None,
            provenance=request.errand.provenance if request.errand else Provenance(),
            route=Route(request.tier),
            record=Record(earlier=stored.setup.record.every_change if stored else [*request.changed_before]),
            salt=secrets.token_hex(16),
        )
        if stored is None:
            return new
        old = stored.setup
        return msgspec.structs.replace(
            new,
            **{name: getattr(old, name) for name in _OUTLAST_A_TURN},
            provenance=msgspec.structs.replace(old.provenance, deletions=0),
            route=msgspec.structs.replace(old.route, pinned=request.tier, tier=None),
            gauge=Gauge(old.gauge.rate, old.gauge.overshoot, pause=old.gauge.pause),
        )
    goes_on, route = request.answer or request.parent or request.errand, stored.setup.route
    is_moved = request.tier and request.tier != route.pinned
    return msgspec.structs.replace(
        stored.setup,
        added_folders=added,
        level=request.level or stored.setup.level,
        max_steps=request.max_steps or stored.setup.max_steps,
        circling=stored.setup.circling if goes_on else Circling(),
        tools=stored.setup.tools if request.tools is None else request.tools,
        budget=_budget(request.budget or stored.setup.budget, request, settings),
        route=msgspec.structs.replace(route, pinned=request.tier, tier=None) if is_moved else route,
        spent=stored.setup.spent if goes_on else Amounts(),
    )


def _budget(given: Amounts, request: TurnRequest, settings: Settings) -> Amounts:
    """A program that holds only an agent's key cannot lift the owner's turn_budget."""
    usual = settings.turn_budget or 0
    is_lifted = usual and given.dollars > usual and not request.is_owners
    return msgspec.structs.replace(given, dollars=usual) if is_lifted or not given.dollars else given


def known_tools(names: Sequence[str]) -> list[str]:
    if isinstance(names, str):
        raise UsageError("tools must be a list of names.")
    registry = Registry(load_settings())
    try:
        return [registry.find(str(name)).name for name in names]
    except ToolError as error:
        raise UsageError(str(error)) from error


def budget_of(
    calls: int | None, seconds: float | None, tokens: int | None, cost: float | None
) -> Amounts | None:
    for name, value, kind in (
        ("calls", calls, int),
        ("seconds", seconds, int | float),
        ("tokens", tokens, int),
        ("cost", cost, int | float),
    ):
        if value is not None and not (isinstance(value, kind) and 0 < value < 10**15):
            raise UsageError(f"max_{name} must be a number above 0, not {value!r}.")
    amounts = Amounts(int(calls or 0), seconds or 0, int(tokens or 0), cost or 0)
    return None if amounts == Amounts() else amounts
