"""A person's answer to a question from the gate."""

from typing import Literal

from troth.base.errors import UsageError
from troth.store.approvals import Approval, ApprovalStore
from troth.store.database import Database

Answer = Literal["once", "always", "no"]


def pending_approval(database: Database, id: str) -> Approval:
    approval = ApprovalStore(database).get(id)
    if approval is None:
        raise UsageError(f"There is no approval {id!r}. `troth approvals list` shows those that wait.")
    if approval.status != "pending":
        raise UsageError(f"Approval {id} is no longer waiting: it is {approval.status}.")
    return approval


def record_answer(database: Database, id: str, answer: Answer, workspace: str) -> None:
    if answer not in ("once", "always", "no"):
        raise UsageError(f'An answer is "once", "always" or "no", not {answer!r}.')
    approvals = ApprovalStore(database)
    with database.transaction(durable=True):
        approval = pending_approval(database, id)
        if answer == "always" and not approval.always:
            raise UsageError("This kind of call asks every time. Allow it once instead.")
        approvals.answer(id, "denied" if answer == "no" else "allowed")
        for kind in approval.covers if answer == "always" else ():
            approvals.grant(workspace, kind)
