"""The one place that decides whether a call runs."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from troth.base.errors import ToolError
from troth.base.settings import LEVELS, Level
from troth.base.text import new_id, well_formed
from troth.models.chat import ToolCall
from troth.store.approvals import Approval, ApprovalStore
from troth.trust.effects import Effects, Target
from troth.trust.workspace import Workspace

_TYPED_PATH = re.compile(
    r"""(["'`])([^"'`\n]{0,500}/[^"'`\n]{0,500})\1|([^\s"'`(<]{0,500}/[^\s"'`]{0,500})"""
)
_WORD = re.compile(r"""(["'])(.{1,500}?)\1|([^\s"';&|<>()*]{1,500})""")
_RUN = "run "


class Decision(NamedTuple):
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    approval: Approval | None = None


class _Risk(NamedTuple):
    rank: int
    what: str  # completes "This would ..."
    grantable: bool = True
    always_asks: bool = False
    kind: str = ""  # what a grant or a denial covers, where that is wider than `what`


class Gate:
    def __init__(self, workspace: Workspace, level: Level, session: str, approvals: ApprovalStore) -> None:
        self._workspace = workspace
        self._level = level
        self._session = session
        self._approvals = approvals
        self._typed: set[Path] = set()

    def note_user_words(self, words: str) -> None:
        """A path that the user typed may be read."""
        for _, quoted, bare in _TYPED_PATH.findall(words):
            path = quoted or bare.rstrip(".,;:!?)>")
            if path.startswith(("/", "~", "..")) and path.strip("/~."):
                try:
                    self._typed.add(self._workspace.target(path).real)
                except ToolError:
                    continue

    def decide(self, call: ToolCall, effects: Effects, may_repeat: bool = False) -> Decision:
        """`may_repeat`: an earlier run of this very call was cut off, and may have taken effect."""
        for target in (*effects.reads, *effects.writes):
            if self._workspace.hides(target.real):
                return Decision(
                    "deny", f"By policy, secrets and troth's own state are out of reach: {target.named}"
                )
        risks = list(self._risks(effects))
        if may_repeat:
            risks.append(
                _Risk(2, "repeat a call whose outcome is unknown", grantable=False, always_asks=True)
            )
        allowed_rank = LEVELS.index(self._level) + 1
        above = [risk for risk in risks if risk.rank > allowed_rank or risk.always_asks]
        if not risks:
            return Decision("allow")
        if above and self._level == "student":
            return Decision(
                "deny", f"By policy, level student only reads the workspace. It may not {above[0].what}."
            )

        asked = self._approvals.in_session(self._session)
        denied = {kind for approval in asked if approval.status == "denied" for kind in approval.covers}
        for target in effects.writes:
            if self._was_in_denied_command(target, denied):
                what = f"change {self._workspace.show(target.real)}, named in a command that you denied"
                above.append(_Risk(2, what, grantable=False))
        if refused := next((risk for risk in risks + above if _kind(risk) in denied), None):
            return Decision("deny", f"The user said no: do not {refused.what}. Do not try another way.")
        root = str(self._workspace.root)
        open_risks = [
            risk for risk in above if not (risk.grantable and self._approvals.is_granted(root, _kind(risk)))
        ]
        return self._ask(call, open_risks, asked) if open_risks else Decision("allow")

    def _ask(self, call: ToolCall, risks: list[_Risk], asked: list[Approval]) -> Decision:
        # An answer holds only for what was asked: a link may have been repointed since.
        reason = well_formed(f"This would {', and '.join(risk.what for risk in risks)}.")
        for earlier in asked:
            if (earlier.call, earlier.reason) == (call.id, reason) and earlier.status != "lapsed":
                return Decision("allow") if earlier.status == "allowed" else Decision("ask", reason, earlier)
        kinds = [_kind(risk) for risk in risks]
        approval = Approval(
            id=new_id("a"),
            session=self._session,
            call=call.id,
            tool=call.name,
            arguments=msgspec.json.encode(call.arguments).decode(),
            reason=reason,
            kinds=msgspec.json.encode(kinds).decode(),
            always=", and ".join(kinds) if all(risk.grantable for risk in risks) else "",
            status="pending",
            asked_at=time.time(),
        )
        self._approvals.lapse(self._session)
        self._approvals.add(approval)
        return Decision("ask", reason, approval)

    def _risks(self, effects: Effects) -> Iterator[_Risk]:
        """Everything above risk 1, which is reading the workspace or the memory."""
        for target in effects.reads:
            if not self._workspace.contains(target.real) and not self._was_typed(target.real):
                yield _outside("read", target)
        for target in effects.writes:
            shown = self._workspace.show(target.real)
            if not self._workspace.contains(target.real):
                yield _outside("change", target)
            elif ".git" in shown.casefold().split("/"):
                yield _Risk(4, f"change {shown}, which git acts on", grantable=False)
            else:
                yield _Risk(2, f"change {shown}")
        if effects.memory == "write":
            yield _Risk(2, "change the memory")
        if effects.retires_confirmed:
            what = f"retire a memory that you confirmed: {effects.retires_confirmed}"
            yield _Risk(2, what, grantable=False, always_asks=True)
        if effects.origin:
            yield _Risk(3, f"read the web at {effects.origin}")
        if effects.command is not None:
            yield _Risk(4, f"run a command, with no sandbox: {effects.command}", kind=_RUN + effects.command)

    def _was_in_denied_command(self, target: Target, denied: set[str]) -> bool:
        commands = (kind.removeprefix(_RUN) for kind in denied if kind.startswith(_RUN))
        words = {quoted or bare for command in commands for _, quoted, bare in _WORD.findall(command)}
        named = {self._workspace.target(word).real for word in words} - {self._workspace.root}
        return not named.isdisjoint((target.real, *target.real.parents))

    def _was_typed(self, real: Path) -> bool:
        return not self._typed.isdisjoint((real, *real.parents))


def _outside(verb: str, target: Target) -> _Risk:
    if target.escapes:  # the model may believe that it is inside
        what = f"{verb} {target.real}, outside the workspace, by way of {target.named}"
        return _Risk(4, what, grantable=False, always_asks=True, kind=f"{verb} {target.real}")
    kind = f"{verb} files directly in {target.real.parent}"
    if target.real.is_dir():  # a search goes all the way down
        kind = f"{verb} everything under {target.real}"
    return _Risk(4, f"{verb} {target.real}, outside the workspace", kind=kind)


def _kind(risk: _Risk) -> str:
    return well_formed(risk.kind or risk.what)
