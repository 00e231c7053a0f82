"""The user's confirmed rules and action receipts, applied to another agent's tool call before it runs."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from troth.base.errors import StoreError
from troth.base.masking import Masker
from troth.base.settings import Settings
from troth.base.text import new_id, well_formed
from troth.base.threads import started
from troth.guests.actions import SEARCH, Action, risks_under
from troth.guests.own_commands import tampering
from troth.guests.reception import Reception
from troth.memory.tables import AGENTS_BANK, Tables
from troth.store.approvals import Approval, ApprovalStore, Terms
from troth.store.items import has_bank_named
from troth.store.sessions import NO_WORKSPACE, SessionRow, SessionStore
from troth.trust.audit import Audit, digest_of
from troth.trust.effects import Risk, in_words
from troth.trust.receipts import Intent, Receipts
from troth.trust.rules import Rules
from troth.trust.workspace import Workspace

_ANSWER_SECONDS = 3600
_WRITE_SECONDS = 1  # a host that gets no answer in time runs the call, so a refusal waits for no lock
_PREVIEW_CHARS = 20_000


class Verdict(NamedTuple):
    refusal: str | None = None
    intent: Intent | None = None  # to complete, once the call has run


class Guard:
    """The host's own approvals count for nothing here, because it gives them itself when nobody is there."""

    def __init__(
        self, reception: Reception, settings: Settings, workspace: Workspace, banks: Sequence[str], host: str
    ) -> None:
        """Questions are filed under the first of `banks`. The owner's rules bind in every bank."""
        database, reader = reception.for_records, reception.for_rules
        self._database, self._settings, self._workspace, self._bank = database, settings, workspace, banks[0]
        self._session = f"({host}) {banks[0]}"[:200]
        known = (bank for bank in dict.fromkeys([*banks, AGENTS_BANK]) if has_bank_named(reader, bank))
        self._books = [Tables(reader, bank).items for bank in known]
        self._audit = Audit(database, runtime=host)
        self._receipts = Receipts(database, settings, workspace.root, self._audit, self._session)

    def check(self, action: Action, kept_from_change: Sequence[str]) -> Verdict:
        intents = (
            self._receipts.intend(action.call, msgspec.structs.replace(action.effects, url=url))
            for url in action.urls or [""]
        )
        intent = max(filter(None, intents), key=lambda each: bool(each.problem), default=None)
        risks = [
            *tampering(action, self._settings, kept_from_change),
            *risks_under(self._rules(), action, self._workspace),
            *self._receipts.risks(intent),
        ]
        if banned := [risk for risk in risks if risk.stop == "deny"]:
            self._log(action, "deny", banned, intent)
            is_too_wide = all(risk.kind == SEARCH for risk in banned)
            way_on = "Search only where that is not." if is_too_wide else "Do not try another way."
            return Verdict(f"By the user's policy, this may not {in_words(banned)}. {way_on}")
        try:
            approvals = (
                [started(lambda: self._answer_to(action, risks)).result(_WRITE_SECONDS)] if risks else []
            )
        except (TimeoutError, StoreError):
            return Verdict(
                "Not run: this needs the user's approval, and troth's store is busy. Try again later."
            )
        if approvals and approvals[0].status != "allowed":
            self._log(action, "ask" if approvals[0].status == "pending" else "deny", risks, None)
            return Verdict(_not_yet(approvals[0]))
        if intent and (problem := self._receipts.begin(intent, approvals)):
            return Verdict(f"By the user's policy, this may not run. {problem}")
        if risks:
            self._log(action, "allow", risks, None)
        return Verdict(intent=intent)

    def complete(self, intent: Intent, status: str, result: str) -> None:
        self._receipts.complete(intent, status, result)

    def _rules(self) -> Rules:
        root = self._workspace.folders[0]
        return Rules((row for book in self._books for row in book.binding(root, "")), self._workspace)

    def _answer_to(self, action: Action, risks: list[Risk]) -> Approval:
        """A yes is spent on one call, and holds only for the same call in the same folder."""
        call, store, masker = action.call, ApprovalStore(self._database), Masker("", self._settings.keys)
        reason = masker.mask(well_formed(f"This would {in_words(risks)}."))
        digest = digest_of([call.name, call.arguments, action.folder, reason])
        with self._database.transaction(durable=True):
            store.drop(self._session, time.time() - _ANSWER_SECONDS)
            for earlier in store.in_session(self._session):
                if earlier.terms.digest == digest and earlier.status != "lapsed":
                    if earlier.status == "allowed":
                        store.answer(earlier.id, "lapsed", earlier.answered_by)
                    return earlier
            arguments = msgspec.json.encode(masker.mask_all(call.arguments)).decode()
            approval = Approval(
                id=new_id("a"),
                session=self._session,
                call=call.id,
                tool=call.name,
                arguments=arguments,
                reason=reason,
                preview=f"In {action.folder}:\n{masker.mask(_shown(action))[:_PREVIEW_CHARS]}",
                terms=Terms(digest),
                always="",
                status="pending",
                asked_at=time.time(),
            )
            SessionStore(self._database).save(
                SessionRow(self._session, NO_WORKSPACE, "{}", "{}", self._bank, True)
            )
            store.add(approval)
        return approval

    def _log(self, action: Action, verdict: str, risks: list[Risk], refused: Intent | None) -> None:
        def write() -> None:
            call, codes = action.call, sorted({risk.code for risk in risks})
            fields: dict[str, Any] = {
                "call": call.id,
                "tool": call.name,
                "arguments": digest_of(call.arguments),
            }
            self._audit.add("decision", verdict=verdict, risks=codes, **fields)
            if refused:
                self._receipts.refuse(refused)

        with suppress(TimeoutError, StoreError):
            started(write).result(_WRITE_SECONDS / 2)


def _shown(action: Action) -> str:
    if action.effects.command:
        return action.effects.command.text
    return f"{action.call.name} {msgspec.json.format(msgspec.json.encode(action.call.arguments)).decode()}"


def _not_yet(approval: Approval) -> str:
    if approval.status == "denied":
        return f"The user said no. {approval.reason} Do not try another way."
    return (
        f"Not run: by policy this needs the user's own approval. {approval.reason} Stop, and tell the "
        "user to "
        f"type `/troth allow {approval.id}` or to run `troth approvals allow {approval.id}`. After "
        "that, make "
        "exactly the same call again."
    )
