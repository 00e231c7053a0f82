"""`troth doctor`."""

import click

from troth.frontends.cli.output import FAILED, json_option, print_json, printable

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Check the set-up, and name the fixes.

    Example: troth doctor
    """
    from troth.agent.doctor import run_checks

    checks = list(run_checks())
    if as_json:
        print_json([check._asdict() for check in checks])
    else:
        for check in checks:
            status = click.style(f"{check.status:8}", fg=_COLOURS[check.status])
            click.echo(f"{status}{check.name:10}{printable(check.detail)}")
    return FAILED if any(check.status == "failed" for check in checks) else 0
