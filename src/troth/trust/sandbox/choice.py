"""Finding a sandbox, and trying it before anything relies on it."""

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from troth.base.errors import TrothError
from troth.base.settings import Settings
from troth.base.text import one_line
from troth.trust.commands.process import Caps, Process
from troth.trust.sandbox.backend import Backend, Plan
from troth.trust.sandbox.bubblewrap import Bubblewrap
from troth.trust.sandbox.container import Container
from troth.trust.sandbox.mounts import Mount, arranged
from troth.trust.sandbox.network import Network
from troth.trust.sandbox.seatbelt import Seatbelt
from troth.trust.sandbox.toolchains import readable_outside
from troth.trust.workspace import Workspace

_PROGRAMS = {"bubblewrap": "bwrap", "seatbelt": "sandbox-exec", "podman": "podman", "docker": "docker"}
_GET_BUBBLEWRAP = (
    "Install it: `sudo apt install bubblewrap`, `sudo dnf install bubblewrap`, `sudo pacman -S bubblewrap`, "
    "or from conda-forge."
)
_ALLOW_NAMESPACES = (
    "It needs unprivileged user namespaces. On Ubuntu 24.04 and later, give bwrap an AppArmor profile "
    "(package apparmor-profiles, bwrap-userns-restrict); in a container, allow them in its settings."
)
_TRIAL_PROCESSES = 512  # gVisor needs dozens for itself
_TRIAL = "echo > open/a; (echo > shut/b; cat unseen) 2>/dev/null; echo ran"


class Choice(NamedTuple):
    backend: Backend | None
    problem: str = ""  # why there is none, and the fix


def choose_sandbox(settings: Settings, workspace: Workspace) -> Choice:
    name = settings.sandbox
    if name == "off":
        return Choice(None, "The setting sandbox is off.")
    if name == "auto":
        name = "seatbelt" if sys.platform == "darwin" else "bubblewrap"
    if (program := workspace.program(_PROGRAMS[name])) is None:
        return Choice(
            None,
            f"{name} is not installed. "
            + (_GET_BUBBLEWRAP if name == "bubblewrap" else "Set sandbox to auto."),
        )
    backend: Backend
    if name in ("bubblewrap", "seatbelt"):
        backend = Bubblewrap(program) if name == "bubblewrap" else Seatbelt(program)
    elif settings.sandbox_image:
        backend = Container(name, program, settings.sandbox_image, settings.sandbox_runtime)
    else:
        return Choice(None, f"{name} needs an image. Pull one that has your tools, and set sandbox_image.")
    try:
        failure = _try_out(backend, settings, workspace)
    except (OSError, TrothError) as error:
        failure = str(error)
    if failure:
        return Choice(
            None,
            f"{name} does not work here ({failure}). {_ALLOW_NAMESPACES * (name == 'bubblewrap')}".strip(),
        )
    return Choice(backend)


def _try_out(backend: Backend, settings: Settings, workspace: Workspace) -> str | None:
    with tempfile.TemporaryDirectory(prefix="troth-") as name:
        top = Path(os.path.realpath(name))
        for folder in ("work/open", "work/shut", "tmp", "empty"):
            (top / folder).mkdir(parents=True)
        (top / "work/unseen").write_text("seen")
        shown = readable_outside(workspace, settings) if backend.uses_host_programs else []
        guards = [Mount(f"{top}/work/shut", "read"), Mount(f"{top}/work/unseen", "hide")]
        plan = Plan(
            shell="/bin/sh",
            command=_TRIAL,
            folder=f"{top}/work",
            mounts=arranged([f"{top}/work"], shown, guards),
            home=workspace.home,
            temporary=f"{top}/tmp",
            empty=f"{top}/empty",
            environment={"PATH": os.defpath},
            megabytes=1024,
            processes=_TRIAL_PROCESSES,
            network=Network(None),
        )
        process = Process(backend.launch(plan), Caps(60, 1024, _TRIAL_PROCESSES, None))
        process.ended.result()
        output = process.output.take()
        if not (output.endswith("ran") and (top / "work/open/a").exists()):
            return one_line(output, 300) or "it gave no output"
        return (
            "it let a command past its guards"
            if "seenran" in output or (top / "work/shut/b").exists()
            else None
        )
