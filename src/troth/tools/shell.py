"""Running a command within limits."""

import asyncio
import os
import re
import shutil
import signal
from contextlib import suppress

from troth.base import limits
from troth.base.errors import ToolError
from troth.tools.tool import Context, Output, tool
from troth.trust.effects import Effects

_LONGEST_COMMAND = 100_000
_SECRET_NAME = re.compile(r"^TROTH_|KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
# The watcher reads a pipe from troth. If troth is killed the pipe closes, and it ends the process group.
_WATCHED = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec 3<&-; exec "$0" -c "$1"'


class _Capture(asyncio.SubprocessProtocol):
    """Keeps the start and the end of the output."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._size = 0
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        half = limits.RESULT_CHARS_KEPT // 2
        room = half - len(self._start)
        self._size += len(data)
        self._start += data[:room]
        self._end += data[room:]
        del self._end[:-half]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        dropped = self._size - len(self._start) - len(self._end)
        gap = f"\n[{dropped:,} bytes of output were dropped]\n".encode() if dropped else b""
        return (self._start + gap + self._end).decode(errors="replace").rstrip()


def _runs(context: Context, command: str) -> Effects:
    if not command.strip() or "\0" in command or len(command.encode()) > _LONGEST_COMMAND:
        raise ToolError(f"A command must be 1 to {_LONGEST_COMMAND:,} bytes, with no null character.")
    return Effects(command=command.strip())


@tool(_runs)
async def shell(context: Context, command: str) -> Output:
    """Run a shell command in the workspace. Use it only where no other tool does the job."""
    environment = {name: value for name, value in os.environ.items() if not _SECRET_NAME.search(name)}
    process, capture = await asyncio.get_running_loop().subprocess_exec(
        _Capture,
        *("/bin/sh", "-c", _WATCHED, shutil.which("bash") or "/bin/sh", command),
        stdin=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        cwd=context.workspace.root,
        env=environment | _UNATTENDED,
        start_new_session=True,
    )
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(capture.exited.wait(), context.shell_timeout)
        status = process.get_returncode()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.get_pid(), signal.SIGKILL)
        with suppress(TimeoutError):  # a process that left the group may hold the pipe open
            await asyncio.wait_for(asyncio.gather(capture.exited.wait(), capture.drained.wait()), 1)
        process.close()
    output = capture.text()
    if status == 0:
        return Output(output or "The command succeeded, with no output.", end_matters=True)
    ending = f"Exit code {status}."
    if status is None:
        ending = f"The command timed out after {context.shell_timeout:g} seconds and was stopped."
    return Output(f"{ending}\n{output}".rstrip(), failed=True, end_matters=True)
