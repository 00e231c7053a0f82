"""`troth task`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, get_args

import click

from troth.base import limits
from troth.base.errors import TrothError
from troth.base.settings import LEVELS, current_level, load_settings
from troth.base.targets import TIERS
from troth.base.text import one_line, plural
from troth.base.times import with_times
from troth.frontends.cli.options import add_dir_option, cwd_option
from troth.frontends.cli.output import (
    FAILED,
    REPLIED,
    WAITING,
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    tell,
    users_database,
)
from troth.store.tasks import Missed

if TYPE_CHECKING:
    from troth.agenda.authority import Authority
    from troth.agenda.book import Book
    from troth.agenda.task import Task
    from troth.store.task_runs import TaskRun

_POLL_SECONDS = 0.2
_POLLS_WITHOUT_A_WORKER = 150  # one may be starting
_LEFT_TO_DO = {
    "approval": "troth approvals show {approval}",
    "result": "To ask about it: troth --session {session}",
    "failure": "troth task show {task}",
}


@click.group()
def task() -> None:
    """Work to do later, on a schedule, or when a webhook is called.

    Example: troth task add "Sum up notes/today.md" --cron "0 18 * * 1-5"
    """


@task.command()
@click.argument("prompt")
@click.option("--cron", metavar="EXPR", help='Minute, hour, day, month and weekday: "0 9 * * 1-5".')
@click.option("--every", metavar="INTERVAL", help="Such as 10m, 2h or 1d.")
@click.option("--at", metavar="TIME", help='Once: "in 20m", "tomorrow 9am", "2027-03-01 09:00".')
@click.option("--webhook", metavar="NAME", help="On each signed POST to /api/hooks/NAME.")
@click.option("--tz", metavar="ZONE", help="For --cron and --at. Default: this machine's.")
@click.option("--name", metavar="NAME", help="To use in place of its id.")
@click.option(
    "--missed",
    type=click.Choice(get_args(Missed)),
    default="once",
    show_default=True,
    help="Whether times missed during sleep get one run, or none.",
)
@click.option("--remind", is_flag=True, help="Only show PROMPT as a reminder. No model runs.")
@click.option(
    "--quiet", is_flag=True, help="Keep replies out of the inbox. Failures and questions still come."
)
@click.option("--bank", metavar="NAME", default="default", help="The bank of memory. Default: default.")
@cwd_option()
@add_dir_option
@click.option("--level", type=click.Choice(LEVELS), help="How much runs unasked. Default: the saved one.")
@click.option("--tools", metavar="NAME,...", help="The only tools that may be used.")
@click.option("--tier", type=click.Choice(TIERS), help="Use this tier. Default: the router's choice.")
@click.option(
    "--max-steps", type=click.IntRange(1, 10**9), metavar="N", help="Model calls in a run. Default: 40."
)
@click.option("--max-seconds", type=float, metavar="N", help="A run's budget of time.")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="A run's budget of money.")
@json_option
def add(prompt: str, as_json: bool, **given: Any) -> None:
    """Add a task, and print its id. Give one of --cron, --every, --at and --webhook.

    Example: troth task add "Check logs/" --cron "0 9 * * *" --tz Europe/Berlin
    """
    from troth.agenda.book import schedule_from

    schedule = schedule_from(*(given[name] for name in ("cron", "every", "at", "webhook", "tz")))
    with _book() as book:
        added = book.add(
            prompt,
            schedule,
            _authority(given),
            given["bank"],
            name=given["name"],
            webhook=given["webhook"],
            missed=given["missed"],
            is_reminder=given["remind"],
            is_quiet=given["quiet"],
        )
    if as_json:
        print_json(added.as_json() | {"secret": added.row.secret})
    else:
        click.echo(added.id)
        _tell_when(added)
    if added.row.secret and not as_json:
        tell(f"`troth serve` takes it at POST /api/hooks/{added.row.webhook}. Sign each request with this:")
        click.echo(added.row.secret)
    _warn_without_worker()


@task.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are done or cancelled.")
@json_option
def list_tasks(everything: bool, as_json: bool) -> None:
    """List the tasks and reminders, newest first.

    Example: troth task list --all
    """
    with _book() as book:
        found = book.newest(only_live=not everything)
        if as_json:
            print_json([each.as_json() for each in found])
            return
        rows = [
            (each.id, each.row.status, each.when, _next(each), _last(book, each), each.title)
            for each in found
        ]
    headings = ("ID", "STATUS", "WHEN", "NEXT", "LAST RUN", "TASK")
    print_table(headings, rows, "There are no tasks. `troth task add` makes one.")
    if any(each.row.status == "active" for each in found):
        _warn_without_worker()


@task.command()
@click.argument("id")
@click.option(
    "--runs", type=click.IntRange(1, limits.TASK_RUNS_KEPT), default=10, help="How many. Default: 10."
)
@json_option
def show(id: str, runs: int, as_json: bool) -> None:
    """Show a task and its runs, newest first.

    Example: troth task show digest --runs 5
    """
    from troth.agenda.task import run_as_json

    with _book() as book:
        found = book.find(id)
        history = book.runs.history(found.id, runs)
    if as_json:
        print_json(found.as_json() | {"runs": list(map(run_as_json, history))})
        return
    row, authority = found.row, found.authority
    facts = {
        "Reminder" if row.kind == "reminder" else "Task": f"{row.id} {row.name or ''}",
        "Text": row.prompt.replace("\n", "\n" + " " * 10),
        "Status": f"{row.status}. {row.note}" if row.note else row.status,
        "When": found.when,
        "Next": "; ".join(map(found.schedule.shown, found.next_times)),
        "Missed": "" if row.webhook else "catches up once" if row.missed == "once" else "skips",
        "Made by": {"user": "you", "key": "an API key", "model": "the agent"}[authority.maker],
        "Works in": f"{authority.workspace}, at level {authority.level_now(load_settings())}"
        * (row.kind == "turn"),
        "Also in": ", ".join(authority.added_folders),
        "Bank": row.bank * (row.bank != "default"),
        "Tools": "" if authority.tools is None else ", ".join(authority.tools) or "none",
        "At most": ", ".join(
            f"{amount:g} {unit}"
            for unit, amount in {"steps": authority.max_steps, **authority.budget}.items()
            if amount
        ),
    }
    click.echo(printable("".join(f"{name:<10}{text.strip()}\n" for name, text in facts.items() if text)))
    rows = [(run.id, found.schedule.shown(run.due_at), run.status, _account(run)) for run in history]
    print_table(("RUN", "DUE", "STATUS", ""), rows, "It has not run yet.")
    if any(run.started_at for run in history) and row.kind == "turn":
        tell("`troth trace show RUN` gives a run's steps.", dim=True)


@task.command()
@click.argument("id")
@click.option("--wait", is_flag=True, help="Wait for the run, and print its reply.")
@json_option
def run(id: str, wait: bool, as_json: bool) -> int:
    """Have a worker run a task now. Its schedule stays as it is.

    Example: troth task run digest --wait
    """
    from troth.agenda.task import run_as_json

    with _book() as book:
        queued = book.run_now(id)
        _warn_without_worker()
        queued = _outcome(book, queued) if wait else queued
    if as_json:
        print_json(run_as_json(queued))
    elif queued.status == "queued":
        tell(f"Queued. `troth task show {queued.task}` tells how it went.")
    elif queued.status == "replied":
        click.echo(printable(queued.text))
    else:
        tell(f"{queued.status.capitalize()}. {_account(queued, 2000)}", "yellow")
    return {"queued": REPLIED, "replied": REPLIED, "waiting": WAITING}.get(queued.status, FAILED)


@task.command()
@click.argument("id")
def pause(id: str) -> None:
    """Start no more runs, until it is resumed. A run that has begun goes on.

    Example: troth task pause digest
    """
    with _book() as book:
        paused = book.pause(id)
    tell(f"Paused. `troth task resume {paused.id}` starts it again.")


@task.command()
@click.argument("id")
def resume(id: str) -> None:
    """End a pause.

    Example: troth task resume digest
    """
    with _book() as book:
        _tell_when(book.resume(id))
    _warn_without_worker()


@task.command()
@click.argument("id")
def cancel(id: str) -> None:
    """End a task for good, and stop its run. Its history stays.

    Example: troth task cancel digest
    """
    with _book() as book:
        tell(f"Cancelled {book.cancel(id).id}.")


@task.command()
@click.option("--all", "everything", is_flag=True, help="Also the last 100 that you have seen.")
@json_option
def inbox(everything: bool, as_json: bool) -> None:
    """Read what tasks have to tell you: results, reminders, questions and failures.

    Example: troth task inbox --all
    """
    from troth.store.approvals import ApprovalStore
    from troth.store.inbox import Inbox

    with users_database() as database:
        most = 100 if everything else limits.INBOX_KEPT
        messages = Inbox(database).newest(most, only_unseen=not everything)[::-1]
        waiting = {approval.id for approval in ApprovalStore(database).pending()}
        if as_json:
            print_json([with_times(each._asdict()) for each in messages])
        for each in () if as_json else messages:
            about = "" if each.kind == "reminder" else f": {each.title}"
            click.secho(printable(f"{local_time(each.at)}  {each.kind.capitalize()}{about}"), bold=True)
            click.echo(printable(each.text))
            hint = _LEFT_TO_DO.get(each.kind, "").format(**each._asdict())
            is_over = each.kind == "approval" and each.approval not in waiting
            click.secho(f"{'It no longer waits.' if is_over else hint}\n".lstrip(), dim=True)
        Inbox(database).mark_seen([each.number for each in messages])
    if not (messages or as_json):
        tell("Nothing new." if not everything else "The inbox is empty.")


def mention_inbox() -> None:
    from troth.store.inbox import Inbox

    with users_database() as database:
        if count := Inbox(database).count_unheard():
            tell(f"Your tasks have {plural(count, 'message')} for you: troth task inbox", "yellow")


@contextmanager
def _book() -> Iterator["Book"]:
    from troth.agenda.book import Book

    with users_database() as database:
        yield Book(database, load_settings())


def _outcome(book: "Book", run: "TaskRun") -> "TaskRun":
    from troth.agenda.roster import has_worker

    settings, alone = load_settings(), 0
    with users_database() as database:
        while run.status in ("queued", "running"):
            if (alone := 0 if has_worker(database, settings) else alone + 1) > _POLLS_WITHOUT_A_WORKER:
                raise TrothError(f"No worker is running. Run {run.id} goes on once `troth worker` starts.")
            time.sleep(_POLL_SECONDS)
            before, run = run, book.runs.get(run.id) or run._replace(status="cancelled")
            if run.retries > before.retries:
                tell(f"{one_line(run.text, 300)} The run will try again.", "yellow")
    return run


def _authority(given: dict[str, Any]) -> "Authority":
    import msgspec

    from troth.agenda.authority import Authority
    from troth.agent.opening import budget_of, known_tools
    from troth.trust.workspace import Workspace

    settings = load_settings()
    root, *added = Workspace(given["cwd"], given["add_dirs"], settings).folders
    return Authority(
        maker="user",
        is_owners=True,
        workspace=root,
        added_folders=added,
        level=given["level"] or current_level(settings),
        tools=None if given["tools"] is None else known_tools(given["tools"].replace(",", " ").split()),
        max_steps=given["max_steps"],
        budget=msgspec.to_builtins(budget_of(None, given["max_seconds"], None, given["max_cost"]) or {}),
        tier=given["tier"],
    )


def _tell_when(found: "Task") -> None:
    if times := found.next_times:
        tell("\n  ".join(["It runs next at:", *map(found.schedule.shown, times)]))


def _warn_without_worker() -> None:
    from troth.agenda.roster import NO_WORKER, has_worker

    with users_database() as database:
        if not has_worker(database, load_settings()):
            tell(NO_WORKER, "yellow")


def _next(found: "Task") -> str:
    is_due = found.row.status == "active" and found.row.next_at
    return found.schedule.shown(found.row.next_at or 0) if is_due else ""


def _last(book: "Book", found: "Task") -> str:
    return next((each.status for each in [*book.runs.open_of(found.id), *book.runs.history(found.id, 1)]), "")


def _account(run: "TaskRun", width: int = 80) -> str:
    asks = f"troth approvals show {run.approval}" if run.approval else ""
    return " ".join(filter(None, [run.note, one_line(run.text, width), asks]))
