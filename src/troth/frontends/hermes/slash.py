"""`/troth`, which a person types in Hermes."""

from troth.base.errors import NotFound, UsageError
from troth.base.text import one_line, plural
from troth.base.version import VERSION
from troth.guests.memory import GuestMemory, bank_flag
from troth.memory.forgetting import Forgetting
from troth.memory.items import Item
from troth.store.approvals import ApprovalStore
from troth.store.items import Filter
from troth.store.sessions import NO_WORKSPACE, SessionStore
from troth.trust.approvals import answer_guest

_HELP = """/troth review           memories and calls that wait for you
/troth search WORDS
/troth confirm ID       from now on it is an instruction
/troth reject ID        stop recalling it
/troth forget ID        erase it for good
/troth allow ID         let a call that waits run once
/troth deny ID"""
_LISTED = 20


def status(memory: GuestMemory) -> str:
    counts, bank = memory.bank.status(), memory.bank.tables.bank
    return (
        f"troth {VERSION}, bank {bank}: {plural(counts.episodes, 'turn')}, {counts.memories:,} remembered, "
        f"{counts.to_review:,} to review."
    )


def run(text: str, memory: GuestMemory, owner: str | None) -> str:
    """`owner` is the person's name; None behind an agent's key, which the model can read too."""
    verb, _, rest = text.strip().partition(" ")
    bank, rest = memory.bank, rest.strip()
    try:
        if verb == "review":
            return _waiting(memory, owner)
        if verb == "search" and rest:
            return "\n".join(map(_line, bank.recall(rest, 10, Filter()))) or "Nothing matches."
        if verb not in ("confirm", "reject", "forget", "allow", "deny") or not rest:
            return f"{status(memory)}\n{_HELP}"
        if owner is None:
            group = "approvals" if verb in ("allow", "deny") else "memory"
            flag = bank_flag(bank.tables.bank) * (group == "memory")
            command = f"troth {group} {verb} {one_line(rest, 40)}{flag}"
            return f"That needs an owner's key. On the server, run: {command}"
        if verb in ("allow", "deny"):
            if rest not in _calls(memory, owner):
                raise NotFound(f"No call {one_line(rest, 40)!r} waits. /troth review lists those that do.")
            return answer_guest(bank.tables.database, rest, "once" if verb == "allow" else "no", owner)
        if verb == "forget":
            Forgetting(bank.tables, bank.parts.settings).erase([rest])
            return "Erased from troth. Hermes' own history and files are not changed."
        return f"{verb.capitalize()}ed: {_line(bank.review.judge(rest, is_right=verb == 'confirm'))}"
    except UsageError as error:
        return str(error)


def _waiting(memory: GuestMemory, owner: str | None) -> str:
    queue, lines = memory.bank.review.queue(), list(_calls(memory, owner).values())
    for item in queue[:_LISTED]:
        lines += [_line(item), *(f"    {remark}" for remark in memory.remarks_on(item.id))]
    lines += [f"{len(queue) - _LISTED:,} more."] * (len(queue) > _LISTED)
    return "\n".join(lines) or "Nothing waits for you."


def _calls(memory: GuestMemory, owner: str | None) -> dict[str, str]:
    database, lines = memory.bank.tables.database, {}
    for approval in ApprovalStore(database).pending():
        session = SessionStore(database).get(approval.session)
        if (
            session
            and session.workspace == NO_WORKSPACE
            and (owner or session.bank == memory.bank.tables.bank)
        ):
            lines[approval.id] = f"{approval.id}  {approval.reason}\n{approval.preview}"
    return lines


def _line(item: Item) -> str:
    binds = "".join(
        f" [{verb} {each}]" for verb, all_ in (("deny", item.deny), ("ask", item.ask)) for each in all_
    )
    source = f", from {item.source}" if item.source else ""
    return f"{item.id}  {one_line(item.text, 600)}{binds} ({item.kind}, {item.status}{source})"
