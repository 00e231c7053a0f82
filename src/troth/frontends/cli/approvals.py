"""`troth approvals`."""

import json
from typing import TYPE_CHECKING

import click

from troth.base.errors import UsageError
from troth.base.times import with_times
from troth.frontends.cli.output import (
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    tell,
    users_database,
)
from troth.frontends.cli.turns import open_agent, show_turn
from troth.store.approvals import ApprovalStore

if TYPE_CHECKING:
    from troth.trust.approvals import Answer


@click.group()
def approvals() -> None:
    """Answer calls that wait for you.

    Example: troth approvals allow a1b2c3d4e5f6a
    """


@approvals.command("list")
@json_option
def list_waiting(as_json: bool) -> None:
    """Show what is waiting.

    Example: troth approvals list --json
    """
    with users_database() as database:
        waiting = ApprovalStore(database).pending()
    if as_json:
        fields = ("id", "session", "tool", "reason", "preview", "always", "status", "asked_at")
        print_json(
            [
                with_times({f: getattr(each, f) for f in fields}) | {"arguments": json.loads(each.arguments)}
                for each in waiting
            ]
        )
    else:
        rows = [(each.id, local_time(each.asked_at), each.session, each.reason) for each in waiting]
        print_table(("ID", "ASKED", "SESSION", "REASON"), rows, "Nothing is waiting.")
        if waiting:
            tell("`troth approvals show ID` gives the exact diff or command.", dim=True)


@approvals.command()
@click.argument("id")
def show(id: str) -> None:
    """Show exactly what a waiting call would do.

    Example: troth approvals show a1b2c3d4e5f6a
    """
    from troth.trust.approvals import pending_approval

    with users_database() as database:
        approval = pending_approval(database, id)
    tell(approval.reason, "yellow")
    click.echo(printable(approval.preview.rstrip("\n")))


@approvals.command()
@click.argument("id")
@click.option("--always", is_flag=True, help="Also allow this kind of call from now on, in that workspace.")
@json_option
def allow(id: str, always: bool, as_json: bool) -> int:
    """Run the call, and carry its turn on.

    Example: troth approvals allow a1b2c3d4e5f6a
    """
    return _carry_on(id, "always" if always else "once", as_json)


@approvals.command()
@click.argument("id")
@json_option
def deny(id: str, as_json: bool) -> int:
    """Refuse the call, and carry its turn on.

    Example: troth approvals deny a1b2c3d4e5f6a
    """
    return _carry_on(id, "no", as_json)


@approvals.command()
@json_option
def grants(as_json: bool) -> None:
    """Show what you have allowed always.

    Example: troth approvals grants
    """
    with users_database() as database:
        granted = ApprovalStore(database).grants()
    if as_json:
        print_json([grant._asdict() for grant in granted])
    else:
        print_table(("ID", "WORKSPACE", "TROTH MAY"), granted, "Nothing is allowed always.")


@approvals.command()
@click.argument("id")
def revoke(id: str) -> None:
    """Take back a grant.

    Example: troth approvals revoke g1a2b3c4d5e6f
    """
    with users_database() as database:
        if not ApprovalStore(database).revoke(id):
            raise UsageError(f"There is no grant {id!r}. `troth approvals grants` shows them.")
    tell(f"Revoked {id}.")


def _carry_on(id: str, answer: "Answer", as_json: bool) -> int:
    from troth.trust.approvals import pending_approval

    with users_database() as database:
        session = pending_approval(database, id).session
    agent = open_agent(session=session, can_ask=not as_json)
    return show_turn(agent.answer(id, answer), session, as_json)
