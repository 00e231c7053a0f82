"""The sandbox in a podman or docker container, which a runtime such as gVisor or Kata can make stronger."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from troth.base.errors import ToolError
from troth.base.text import new_id
from troth.trust.commands.process import WATCHED, Launch
from troth.trust.sandbox.backend import Plan
from troth.trust.sandbox.environment import outside_environment

_FIRST = ("/bin/sh", "-c", '"$@"; exit $?', "sh")  # the watcher could not kill a container's first process
_BEST_SHELL = 'exec "$(command -v bash || echo /bin/sh)" -c "$0"'


class Container:
    uses_host_programs = False

    def __init__(self, name: str, program: str, image: str, runtime: str | None) -> None:
        self.name = name
        self._program, self._image, self._runtime = program, image, runtime

    def launch(self, plan: Plan) -> Launch:
        name, is_podman = new_id("troth-"), self.name == "podman"
        user = ["--userns=keep-id"] if is_podman else [f"--user={os.getuid()}:{os.getgid()}"]
        arguments = [
            *(self._program, "run", "--rm", "--interactive", f"--name={name}", "--pull=never"),
            *("--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
            *(f"--memory={plan.megabytes}m", f"--pids-limit={plan.processes}", f"--workdir={plan.folder}"),
            *(user if os.getuid() else ()),
            *(["--read-only-tmpfs=false", "--http-proxy=false"] if is_podman else ()),
            *([f"--runtime={self._runtime}"] if self._runtime else ()),
            *(["--runtime-flag=network=none"] if is_podman and str(self._runtime).endswith("runsc") else ()),
            *(
                f"--env={variable}={value}"
                for variable, value in (plan.environment | {"HOME": "/tmp"}).items()
            ),
            *_mounts(plan),
            *("--entrypoint=", self._image, *_FIRST, *WATCHED, "/bin/sh", "-c", _BEST_SHELL, plan.command),
        ]
        environment = outside_environment()
        return Launch(arguments, environment, "/", on_end=[lambda: self._kill(name, environment)])

    def _kill(self, name: str, environment: dict[str, str]) -> None:
        """Killing the client leaves its container running."""
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run([self._program, "kill", name], env=environment, capture_output=True, timeout=20)


def _mounts(plan: Plan) -> Iterator[str]:
    yield f"--volume={plan.temporary}:/tmp"
    for path, access, _ in plan.mounts:
        if ":" in path:
            raise ToolError(f"A container cannot mount {path}, whose name has a colon. Use another sandbox.")
        if access != "hide":
            yield f"--volume={path}:{path}" + ":ro" * (access == "read")
        else:
            yield f"--volume={plan.empty if os.path.isdir(path) else '/dev/null'}:{path}:ro"
