"""The sandbox on macOS: a Seatbelt profile, in which a later rule overrides an earlier one."""

import os
import socket
from collections.abc import Iterator

from troth.trust.commands.process import WATCHED, Launch
from troth.trust.sandbox.backend import Plan, proxy_variables
from troth.trust.sandbox.mounts import Mount

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))"""
_RULES = {
    "write": "(allow file-read* file-write* (subpath {0}))\n(deny file-write-unlink (literal {0}))",
    "pin": "(deny file-write-unlink (literal {0}))",
    "read": "(allow file-read* (subpath {0}))\n(deny file-write* (subpath {0}))",
    "hide": "(deny file-read-data file-write* (subpath {0}))",
}


class Seatbelt:
    name = "seatbelt"
    uses_host_programs = True

    def __init__(self, program: str) -> None:
        self._program = program

    def launch(self, plan: Plan) -> Launch:
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        mounts = [*(mount for mount in plan.mounts if mount.link_to is None), Mount(plan.temporary, "write")]
        profile = "\n".join([_BASE, *_rules(mounts, [port, *plan.network.forwarded])])
        # Paths go in as parameters, so that no name can add to the profile.
        parameters = [f"-DP{number}={os.path.realpath(mount.path)}" for number, mount in enumerate(mounts)]
        environment = plan.environment | proxy_variables(port) | {"TMPDIR": plan.temporary}
        confined = ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items())]
        arguments = [
            *WATCHED,
            self._program,
            "-p",
            profile,
            *parameters,
            *confined,
            plan.shell,
            "-c",
            plan.command,
        ]
        launch = Launch(arguments, {}, plan.folder)
        launch.on_start = [lambda: plan.network.serve([listener])]
        launch.on_end = [plan.network.close, listener.close]
        return launch


def _rules(mounts: list[Mount], ports: list[int]) -> Iterator[str]:
    for number, mount in enumerate(mounts):
        yield _RULES[mount.access].format(f'(param "P{number}")')
    for port in ports:
        yield f'(allow network-outbound (remote ip "localhost:{port}"))'
