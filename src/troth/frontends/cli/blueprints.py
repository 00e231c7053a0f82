"""`troth blueprint`."""

import json
from typing import Any

import click

from troth.base.errors import NotFound
from troth.base.settings import load_settings
from troth.base.text import one_line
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
from troth.store.blueprints import BlueprintStore


@click.group()
def blueprint() -> None:
    """See the steps that were handed to specialists. `troth run --delegate GOAL` makes a blueprint.

    Example: troth blueprint show
    """


@blueprint.command("list")
@json_option
def list_blueprints(as_json: bool) -> None:
    """List blueprints, newest first.

    Example: troth blueprint list
    """
    found = _newest(50, None)
    if as_json:
        print_json(list(map(with_times, found)))
        return
    rows = [
        (
            each["id"],
            local_time(each["updated_at"]),
            each["session"],
            _progress(each),
            one_line(each["goal"], 60),
        )
        for each in found
    ]
    print_table(("ID", "UPDATED", "SESSION", "DONE", "GOAL"), rows, "There are no blueprints yet.")


@blueprint.command()
@click.argument("id", required=False)
@json_option
def show(id: str | None, as_json: bool) -> None:
    """Show a blueprint's steps and results. ID may be a session's name; without it, the newest.

    Example: troth blueprint show b1a2b3c4d5e6f
    """
    if not (found := _newest(1, id)):
        raise NotFound(f"There is no {'such ' * bool(id)}blueprint. `troth blueprint list` shows them.")
    if as_json:
        print_json(with_times(found[0]))
        return
    lines = [found[0]["goal"]]
    for step in found[0]["steps"]:
        after = f", after {', '.join(step['after'])}" * bool(step["after"])
        trace = f"  (troth trace show {step['session']})" * bool(step["session"])
        lines += [
            "",
            f"{step['id']}. {step['specialist']}{after}: {step['status']}{trace}",
            f"   {step['task']}",
        ]
        lines += [f"   > {line}" for line in step["result"].splitlines()]
    click.echo(printable("\n".join(lines)))


@blueprint.command()
@json_option
def specialists(as_json: bool) -> None:
    """List the specialists: troth's, and your own in specialists/ in the state folder.

    Example: troth blueprint specialists
    """
    from troth.agent.delegation.specialists import load_specialists

    by_name, problems = load_specialists(load_settings())
    found = list(by_name.values())
    for problem in problems:
        tell(problem, "yellow")
    if as_json:
        print_json(found)
    else:
        print_table(
            ("NAME", "STEPS", "JOB"), [(each.name, each.max_steps, each.description) for each in found], ""
        )


def _newest(limit: int, name: str | None) -> list[dict[str, Any]]:
    with users_database() as database:
        rows = BlueprintStore(database).newest(limit, name)
    return [json.loads(row.body) | {"session": row.session, "updated_at": row.updated_at} for row in rows]


def _progress(found: dict[str, Any]) -> str:
    return f"{sum(step['status'] == 'done' for step in found['steps'])}/{len(found['steps'])}"
