"""`troth trace`."""

from typing import Any

import click

from troth.base.text import one_line
from troth.base.times import with_times
from troth.frontends.cli.output import (
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    users_database,
)
from troth.frontends.cli.view import call_summary
from troth.store.traces import TraceStore


@click.group()
def trace() -> None:
    """See what happened in a turn. ID is a trace's id or a session's name; without it, the newest turn.

    Example: troth trace show
    """


@trace.command("list")
@click.option("--session", metavar="NAME", help="Only this session's turns.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, show_default=True, help="Most rows.")
@json_option
def list_turns(session: str | None, limit: int, as_json: bool) -> None:
    """List turns, newest first.

    Example: troth trace list --limit 10
    """
    with users_database() as database:
        turns = TraceStore(database).newest(limit, session)
    if as_json:
        print_json([with_times(turn._asdict()) for turn in turns])
    else:
        rows = [(t.id, local_time(t.started_at), t.session, t.status, one_line(t.text, 60)) for t in turns]
        print_table(("ID", "STARTED", "SESSION", "STATUS", "PROMPT"), rows, "There are no traces yet.")


@trace.command()
@click.argument("id", required=False)
@json_option
def show(id: str | None, as_json: bool) -> None:
    """Show a turn's events.

    Example: troth trace show --json
    """
    from troth.agent.trace import find_turn, seconds_into, stored_events

    with users_database() as database:
        turn = find_turn(database, id)
        events = stored_events(database, turn)
    if as_json:
        print_json(events)
    else:
        rows = [(f"{seconds_into(turn, event):.2f}", event["type"], event_detail(event)) for event in events]
        print_table(("SECONDS", "EVENT", "DETAIL"), rows, "The turn has no events.")


@trace.command()
@click.argument("id", required=False)
@json_option
def replay(id: str | None, as_json: bool) -> None:
    """Rebuild a turn's prompts, and report where they have drifted. Nothing is run.

    Example: troth trace replay
    """
    from troth.agent import trace as traces

    with users_database() as database:
        report = traces.replay(database, traces.find_turn(database, id))
    if as_json:
        print_json(report._asdict() | {"steps": [step._asdict() for step in report.steps]})
        return
    rows = [
        (
            step.step,
            "drifted" if step.history_drifted else "as recorded",
            step.prompt_tokens,
            step.cached_tokens,
        )
        for step in report.steps
    ]
    print_table(("STEP", "HISTORY", "PROMPT TOKENS", "FROM CACHE"), rows, "The turn made no model call.")
    if report.prefix_drift:
        click.echo(
            printable("\n".join(["The prefix has drifted; a new session would get:", *report.prefix_drift]))
        )
    else:
        click.echo("No drift in the prefix: a new session would get the same.")


@trace.command()
@click.argument("query")
@click.argument("id", required=False)
@json_option
def search(query: str, id: str | None, as_json: bool) -> None:
    """Search all that a session has held, also what was compacted or shortened.

    Example: troth trace search "connection refused"
    """
    from troth.agent.trace import find_turn
    from troth.store.sessions import SessionStore
    from troth.tools.history import search_history

    with users_database() as database:
        found = search_history(SessionStore(database), find_turn(database, id).session, query, 2**62, 20)
    if as_json:
        print_json([{"from": each.origin, "text": each.excerpt} for each in found])
    else:
        print_table(("FROM", "TEXT"), [each[:2] for each in found], "Nothing in that session matches.")


def event_detail(event: dict[str, Any]) -> str:
    match event["type"]:
        case "model_call":
            tokens = "{prompt_tokens} in ({cached_tokens} cached), {completion_tokens} out".format_map(event)
            return f"{event['model']}: {tokens}, {event['seconds']:.2f} s"
        case "tool_call_started":
            return call_summary(event["tool"], event["arguments"])
        case "tool_call_result":
            return one_line("{tool} {status}, {verification}: {text}".format_map(event), 160)
        case "compacted":
            return "{how}: about {tokens_before} tokens to {tokens_after}".format_map(event)
        case "blueprint":
            return ", ".join("{id} {status}".format_map(step) for step in event["steps"])
        case "memory_recalled" | "files_attached":
            return ", ".join(event.get("ids") or event["paths"])
    return one_line(event.get("text") or event.get("error") or event.get("reason") or "", 160)
