"""The servers that a session has running. They live on a thread of their own, and outlast a turn."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from troth.base.errors import ToolError
from troth.base.files import private_folder
from troth.base.mcp_servers import McpServer
from troth.base.threads import LoopThread, in_background
from troth.tools.mcp.offers import Offer, list_offers

if TYPE_CHECKING:
    from mcp import Client

    from troth.tools.mcp.connection import Connection

T = TypeVar("T")
FindProgram = Callable[[str], str | None]

_CLOSING_SECONDS = 8


class Servers:
    def __init__(self, home: Path, find_program: FindProgram = shutil.which) -> None:
        self._home, self._find_program = home, find_program
        self._thread: LoopThread | None = None
        self._connections: dict[str, Connection] = {}
        self._listed: dict[str, tuple[object, dict[str, Offer]]] = {}

    async def offers(self, name: str, server: McpServer, occasion: object = None) -> dict[str, Offer]:
        """Listed once for each occasion, and again when the server says that they have changed."""
        connection = await self._connection(name, server)
        state, offers = self._listed.get(name, (None, {}))
        if state != (connection, connection.revision, occasion):

            async def listing(client: "Client") -> tuple[object, dict[str, Offer]]:
                return (connection, connection.revision, occasion), await list_offers(client)

            self._listed[name] = state, offers = await self.ask(name, server, listing)
        return offers

    async def ask(
        self, name: str, server: McpServer, request: Callable[["Client"], Awaitable[T]], may_act: bool = False
    ) -> T:
        connection = await self._connection(name, server)
        assert self._thread
        return await self._thread.run(connection.ask(request, may_act))

    def keep_only(self, configured: Mapping[str, McpServer]) -> None:
        """Ends those that were removed or set up anew."""
        for name, connection in list(self._connections.items()):
            if self._thread and configured.get(name) != connection.server:
                self._thread.submit(self._connections.pop(name).close())

    def close(self) -> None:
        async def close_all() -> None:
            await asyncio.gather(*(connection.close() for connection in self._connections.values()))
            if closing := asyncio.all_tasks() - {asyncio.current_task()}:
                await asyncio.wait(closing, timeout=_CLOSING_SECONDS / 2)

        if thread := self._thread:
            with suppress(TimeoutError):
                thread.submit(close_all()).result(_CLOSING_SECONDS)
            thread.close()
            self._thread, self._connections = None, {}

    async def _connection(self, name: str, server: McpServer) -> "Connection":
        if (known := self._connections.get(name)) and known.server == server:
            return known
        fresh = await in_background(partial(self._new_connection, name, server))  # it imports the SDK
        self._thread = self._thread or LoopThread("mcp")
        self.keep_only({each: other.server for each, other in self._connections.items()} | {name: server})
        return self._connections.setdefault(name, fresh)

    def _new_connection(self, name: str, server: McpServer) -> "Connection":
        from troth.tools.mcp.connection import Connection
        from troth.tools.mcp.transports import over_http, over_stdio

        if server.url:
            return Connection(name, server, partial(over_http, name, server, self._home))
        try:
            program, folder = located(name, server, self._home, self._find_program)
        except ToolError as error:
            raise ToolError(f"The MCP server {name} did not start: {error}") from error
        if not server.cwd:
            private_folder(folder)
        return Connection(name, server, partial(over_stdio, program, server, folder, self._home))


def located(name: str, server: McpServer, home: Path, find_program: FindProgram) -> tuple[str, Path]:
    """The program of a server that has a command, and the folder that it starts in."""
    command, cwd = map(os.path.expanduser, (server.command, server.cwd))  # Path's raises on "~name"
    if cwd and not os.path.isdir(cwd):  # noqa: PTH112
        raise ToolError(f"its cwd, {cwd}, is not a folder. Correct it in config.toml.")
    # Not the workspace: `python -m` and `npx` would run code that a model can write there.
    folder = Path(cwd or home / "mcp" / name).absolute()
    is_path = "/" in command
    if program := shutil.which(str(folder / command)) if is_path else find_program(command):
        return program, folder
    missing = (
        f"{folder / command} is no program"
        if is_path
        else f"{command} is not on the PATH, outside the workspace"
    )
    raise ToolError(f"{missing}. Install it, or give its whole path as the command in config.toml.")
