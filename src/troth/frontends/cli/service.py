"""`troth service`."""

import shutil
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from troth.base.errors import TrothError, UsageError
from troth.base.settings import LEVELS, Level, Settings, load_settings
from troth.frontends.cli.options import cwd_option
from troth.frontends.cli.output import FAILED, json_option, print_json, printable, tell, users_database

if TYPE_CHECKING:
    from troth.frontends.services.manager import Manager


@click.group()
def service() -> None:
    """Keep troth running, as a user service of systemd or launchd.

    Example: troth service install --cwd ~/notes
    """


@service.command()
@click.option("--serve", "serves", is_flag=True, help="Run `troth serve` in place of `troth worker`.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --serve.")
@click.option("--port", type=click.IntRange(1, 65535), default=8765, show_default=True, help="With --serve.")
@cwd_option()
@click.option("--level", type=click.Choice(LEVELS), help="How much runs unasked. Default: the saved one.")
@click.option("--print", "only_prints", is_flag=True, help="Show the service's file, and install nothing.")
def install(serves: bool, host: str, port: int, cwd: str, level: Level | None, only_prints: bool) -> None:
    """Install the service and start it, in place of an earlier one.

    Example: troth service install --serve --cwd ~/notes
    """
    from troth.frontends.services.job import job_for
    from troth.trust.keys import Keys
    from troth.trust.workspace import existing_folder

    source = click.get_current_context().get_parameter_source
    if not serves and {source("host"), source("port")} != {ParameterSource.DEFAULT}:
        raise UsageError("--host and --port are for `troth serve`. Add --serve.")
    settings, workspace = load_settings(), str(existing_folder(cwd))
    arguments = ["serve", "--host", host, "--port", str(port), "--no-first-key"] if serves else ["worker"]
    job = job_for(settings, [*arguments, "--cwd", workspace, *(("--level", level) if level else ())])
    manager = _manager(settings)
    for warning in job.warnings:
        tell(f"Warning: {warning}", "yellow")
    if only_prints:
        click.echo(manager.text(job), nl=False)
        return
    with users_database() as database:  # first, so that a store that cannot be opened installs nothing
        manager.install(job)
        keys = Keys(database)
        if serves and not keys.every():
            tell("Your owner's key, which is not shown again:")
            click.echo(keys.create("owner", "owner", None)[1])
    if not (state := manager.watched_state()).pid:
        raise TrothError(f"It is installed, but not running ({state.detail}). `{manager.log}` says why.")
    tell(
        f"`troth {arguments[0]}` is running in {workspace}, by {manager.file}. `{manager.log}` shows its log."
    )
    tell(manager.after_logout)


@service.command()
def uninstall() -> None:
    """Stop the service and remove it. The state folder stays.

    Example: troth service uninstall
    """
    manager = _manager(load_settings())
    if not manager.file.exists():
        tell("No service is installed for this state folder.")
        return
    manager.uninstall()
    tell(f"Stopped the service, and removed {manager.file}.")


@service.command()
@json_option
def status(as_json: bool) -> int:
    """Say whether the service runs. The exit code is 1 if it does not.

    Example: troth service status --json
    """
    manager = _manager(load_settings())
    pid, detail, is_installed = None, "not installed", manager.file.exists()
    if is_installed:
        manager.check_it_runs()
        pid, detail = manager.state()
    if as_json:
        print_json({"is_installed": is_installed, "pid": pid, "status": detail, "file": str(manager.file)})
    elif is_installed:
        summary = f"Running, as process {pid}" if pid else f"Not running ({detail})"
        click.echo(printable(f"{summary}.\nFile: {manager.file}\nLog: {manager.log}"))
    else:
        click.echo("Not installed. `troth service install` installs it.")
    return 0 if pid else FAILED


def _manager(settings: Settings) -> "Manager":
    from troth.frontends.services.job import service_name
    from troth.frontends.services.launchd import Launchd
    from troth.frontends.services.systemd import Systemd

    name = service_name(settings)
    return Launchd(name) if shutil.which("launchctl") else Systemd(name)
