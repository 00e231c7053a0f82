"""Watching and steering runs from another terminal. RUN is a session or a trace."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from troth.base.settings import load_settings
from troth.base.text import one_line, plural
from troth.base.times import time_text
from troth.frontends.cli.output import (
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    tell,
    users_database,
)
from troth.frontends.cli.trace import event_detail
from troth.store.traces import TraceStore

if TYPE_CHECKING:
    from troth.store.database import Database
    from troth.store.runs import RunRow
    from troth.trust.supervision import Supervisor

_run_argument = click.argument("run", required=False)


@contextmanager
def _supervising() -> Iterator[tuple["Database", "Supervisor"]]:
    from troth.trust.supervision import Supervisor

    with users_database() as database:
        yield database, Supervisor(database)


@click.command()
@json_option
def runs(as_json: bool) -> None:
    """List the turns and commands that are running.

    Example: troth trust runs --json
    """
    with _supervising() as (database, supervisor):
        live = [
            (run, turn.text if (turn := TraceStore(database).get(run.turn)) else "")
            for run in supervisor.live()
        ]
        pids = {run.id: run.pid if supervisor.is_here(run) else None for run, _ in live}
    if as_json:
        print_json(
            [
                {"session": run.session, "trace": run.turn, "kind": run.kind, "status": run.state}
                | {"started_at": time_text(run.started_at), "text": text, "pid": pids[run.id]}
                for run, text in live
            ]
        )
    else:
        rows = [
            (
                run.session,
                run.kind,
                run.state,
                pids[run.id] or "elsewhere",
                local_time(run.started_at),
                one_line(text, 60),
            )
            for run, text in live
        ]
        print_table(("SESSION", "KIND", "STATUS", "PID", "STARTED", "PROMPT"), rows, "Nothing is running.")


@click.command()
@_run_argument
@json_option
def watch(run: str | None, as_json: bool) -> None:
    """Follow a turn's events until it ends. RUN is a session or a trace, needed if several run.

    Example: troth trust watch
    """
    from troth.agent.trace import find_turn, seconds_into, stored_events

    with _supervising() as (database, supervisor):
        turn, seen, is_live = find_turn(database, supervisor.find(run)[0].turn), 0, True
        while is_live:
            time.sleep(0.1)
            is_unfinished = find_turn(database, turn.id).status == "unfinished"
            is_live = any(each.turn == turn.id and each.kind == "turn" for each in supervisor.live())
            if not is_live and is_unfinished:  # its last event comes just after it stops being listed
                time.sleep(0.5)
            for event in stored_events(database, turn, after=seen):
                seen = event["sequence"]
                if as_json:
                    print_json(event)
                else:
                    seconds = seconds_into(turn, event)
                    click.echo(printable(f"{seconds:7.1f}  {event['type']:19}{event_detail(event)}"))


@click.command()
@_run_argument
def pause(run: str | None) -> None:
    """Hold a turn before its next step or call. A command that is under way finishes.

    Example: troth trust pause
    """
    with _supervising() as (_, supervisor):
        turn = supervisor.set_state(run, "paused")
    tell(f"Paused. `troth trust resume {turn.session}` goes on.")


@click.command()
@_run_argument
def resume(run: str | None) -> None:
    """Let a paused turn go on.

    Example: troth trust resume
    """
    with _supervising() as (_, supervisor):
        supervisor.set_state(run, "running")
    tell("Resumed.")


@click.command()
@click.argument("words", metavar="[RUN] TEXT", nargs=-1, required=True)
def correct(words: tuple[str, ...]) -> None:
    """Tell a running turn something, in place of the calls that it has not begun. A paused one goes on.

    Example: troth trust correct "Leave the tests alone"
    """
    if len(words) > 2:
        raise click.UsageError('Put the text in quotes: troth trust correct "..."')
    from troth.agent.steering import send_correction
    from troth.trust.levels import Standing

    with users_database() as database:
        turn = send_correction(words[0] if len(words) == 2 else None, words[-1], database, load_settings())
        tell("Sent.")
        if news := Standing(database, load_settings()).intervene("correction", turn.turn):
            tell(news, "yellow")


@click.command()
@_run_argument
def kill(run: str | None) -> None:
    """End one session's turn and its commands. The session is kept.

    Example: troth trust kill
    """
    with _supervising() as (_, supervisor):
        _end(supervisor, supervisor.find(run, ("turn", "command")))


@click.command()
def stop() -> None:
    """End all of troth's runs and their children.

    Example: troth trust stop
    """
    with _supervising() as (_, supervisor):
        if live := supervisor.live():
            _end(supervisor, live)
        else:
            tell("Nothing is running.")


def _end(supervisor: "Supervisor", live: list["RunRow"]) -> None:
    news = supervisor.stop(live, load_settings())
    turns = sum(run.kind == "turn" for run in live)
    tell(f"Stopped {plural(turns, 'turn')} and {plural(len(live) - turns, 'command')}.")
    if news:
        tell(news, "yellow")


COMMANDS = (runs, watch, pause, resume, correct, kill, stop)
