"""The subcommands of `troth mcp`, about the servers that the agent uses."""

import sys
from typing import TYPE_CHECKING

import click

from troth.base.errors import UsageError
from troth.base.text import one_line, plural
from troth.frontends.cli.asking import has_terminal
from troth.frontends.cli.mcp_login import lead_through_login, login, logout
from troth.frontends.cli.output import json_option, print_json, print_table, printable, tell

if TYPE_CHECKING:
    from troth.tools.mcp.catalogue import Entry


@click.command()
@click.argument("name")
@click.argument("target", metavar="URL | -- COMMAND...", nargs=-1, required=True)
@click.option("--pure-read", is_flag=True, help="It only reads, so its tools run unasked.")
@click.option("--description", default="", metavar="TEXT", help="What it is for. The model reads this.")
@click.option("--env", "variables", multiple=True, metavar="NAME=VALUE", help="A variable for the command.")
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="A header for the URL.")
@click.option(
    "--start-timeout", type=float, metavar="SECONDS", help="How long it may take to start. Default: 20."
)
def add(
    name: str,
    target: tuple[str, ...],
    pure_read: bool,
    description: str,
    variables: tuple[str, ...],
    headers: tuple[str, ...],
    start_timeout: float | None,
) -> None:
    """Try an MCP server, and add it. Running sessions get it too.

    Example: troth mcp add time --pure-read -- uvx mcp-server-time
    """
    from troth.tools.mcp.managing import add_server, added, new_server, tools_of

    server = new_server(name, target, pure_read, description, variables, headers, start_timeout)
    if (found := add_server(name, server)) is None:
        if not has_terminal():
            tell(f"Added {name}. It wants a login: run `troth mcp login {name}`.")
            return
        lead_through_login(name, server)
        found = tools_of(name)
    _print_tools(found)
    tell(added(name, server, found))


@click.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a server, and its login. Running sessions lose it too.

    Example: troth mcp remove time
    """
    from troth.tools.mcp.managing import remove_server

    remove_server(name, tell)
    tell(f"Removed {name}.")


@click.command("list")
@json_option
def list_servers(as_json: bool) -> None:
    """List the servers. It starts none.

    Example: troth mcp list --json
    """
    from troth.tools.mcp.managing import server_rows

    rows = server_rows()
    if as_json:
        print_json([dict(zip(("name", "trust", "target"), row, strict=True)) for row in rows])
    else:
        print_table(("NAME", "TRUST", "TARGET"), rows, "There are no MCP servers. `troth mcp add` adds one.")


@click.command()
@click.argument("name")
@json_option
def tools(name: str, as_json: bool) -> None:
    """Start a server, and list its tools.

    Example: troth mcp tools time
    """
    from troth.tools.mcp.managing import tools_of

    found = tools_of(name)
    if not as_json:
        _print_tools(found)
        return
    print_json(
        [
            {
                "name": each.name,
                "status": _status(each),
                "description": each.offer.description,
                "parameters": each.offer.schema,
            }
            for each in found
        ]
    )


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
def approve(name: str, yes: bool) -> None:
    """Show what has changed in a server's tools, and approve it.

    Example: troth mcp approve time
    """
    from troth.tools.mcp.managing import approve_tools, tools_of

    changed = [entry for entry in tools_of(name) if entry.change]
    if not changed:
        tell(f"The tools of {name} are as you approved them.")
        return
    click.echo(printable("".join(entry.diff for entry in changed)))
    if not (yes or sys.stdin.isatty()):
        raise UsageError("Nothing was approved. Run this on a terminal, or pass --yes.")
    if yes or click.confirm("The model will read these. Approve them?", err=True):
        approve_tools(name, changed)
        tell(f"Approved {plural(len(changed), 'tool')}.")


COMMANDS = (add, remove, list_servers, tools, approve, login, logout)


def _print_tools(found: list["Entry"]) -> None:
    rows = [(each.name, _status(each), one_line(each.offer.description, 70)) for each in found]
    print_table(("TOOL", "STATUS", "DESCRIPTION"), rows, "It has no tools.")


def _status(entry: "Entry") -> str:
    return "new" if entry.approved is None else "changed" if entry.change else "approved"
