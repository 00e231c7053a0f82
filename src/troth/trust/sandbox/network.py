"""One sandbox's connections: out through the proxy, to allowed loopback ports, and in to its own servers."""

import re
import selectors
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from troth.base.processes import with_children
from troth.trust.effects import Risk
from troth.trust.sandbox.proxy import Egress, refuse

_MOST_CONNECTIONS = 256
_MOST_PUBLISHED = 8
_FIRST_UNPRIVILEGED_PORT = 1024
_LISTENING = re.compile(r"^ *\d+: [0-9A-F]+:([0-9A-F]{4}) [0-9A-F]+:0000 0A ", re.MULTILINE)

_Opener = Callable[[socket.socket], tuple[socket.socket, bool] | None]


class Network:
    def __init__(
        self,
        egress: Egress | None,
        ports: Collection[int] = (),
        publishes: bool = False,
        reserved: Collection[int] = (),
    ) -> None:
        """`ports` are offered inside. With `publishes`, its own are offered outside, unless `reserved`."""
        self._egress = egress
        # A port where nothing listens stays free, for a server that the command may start itself.
        self.forwarded = [
            port for port in sorted(ports)[:32] if port >= _FIRST_UNPRIVILEGED_PORT and _is_taken(port)
        ]
        self.publishes = publishes
        self.published: list[int] = []
        self.unpublished: list[int] = []
        self._reserved = reserved
        self._own_ports: set[int] = set()
        self._channel: socket.socket | None = None
        self._asking = threading.Lock()
        self._open: set[socket.socket] = set()
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        self._is_closed = False

    @property
    def refused(self) -> list[Risk]:
        return self._egress.refused if self._egress else []

    def serve_through(self, channel: socket.socket) -> None:
        """The sandbox sends its listening sockets over `channel`. If it failed to start, none come."""
        channel.settimeout(30)
        with suppress(OSError):
            self.serve([socket.socket(fileno=handle) for handle in socket.recv_fds(channel, 1, 64)[1]])
            self._channel = channel

    def serve(self, listeners: list[socket.socket]) -> None:
        """The first is the proxy's."""
        for number, listener in enumerate(listeners):
            self._own_ports.add(port := listener.getsockname()[1])
            self._listen(listener, partial(self._to_host, port) if number else self._to_proxy)

    def publish_new(self, pid: int) -> list[int]:
        """Returns all that are published."""
        for table, family in (("tcp", b"4"), ("tcp6", b"6")) if self.publishes and self._channel else ():
            with self._asking, suppress(OSError):
                listed = Path(f"/proc/{_inner_pid(pid)}/net/{table}").read_text()
                for port in {int(each, 16) for each in _LISTENING.findall(listed)} - self._own_ports:
                    self._own_ports.add(port)
                    self._publish(port, family)
        return self.published

    def close(self) -> None:
        self._is_closed = True
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # wakes the thread that waits on it

    def _publish(self, port: int, family: bytes) -> None:
        try:
            if (
                port in self._reserved
                or port < _FIRST_UNPRIVILEGED_PORT
                or len(self.published) >= _MOST_PUBLISHED
            ):
                raise PermissionError  # it could pose as the model's server
            self._listen(socket.create_server(("127.0.0.1", port)), partial(self._to_inside, port, family))
            self.published.append(port)
        except OSError:
            self.unpublished.append(port)

    def _listen(self, listener: socket.socket, opener: _Opener) -> None:
        def accept_all() -> None:
            with listener:
                while not self._is_closed:
                    try:
                        client, _ = listener.accept()
                    except TimeoutError:
                        continue
                    except OSError:
                        break
                    if self._room.acquire(blocking=False):
                        threading.Thread(target=self._carry, args=(client, opener), daemon=True).start()
                    else:
                        client.close()

        listener.settimeout(1)
        self._open.add(listener)
        threading.Thread(target=accept_all, daemon=True).start()

    def _carry(self, client: socket.socket, opener: _Opener) -> None:
        self._open.add(client)
        with client, suppress(OSError):
            if opened := opener(client):
                with opened[0] as server:
                    _relay(client, server, both_ways=opened[1], goes_on=lambda: not self._is_closed)
        self._open.discard(client)
        self._room.release()

    def _to_proxy(self, client: socket.socket) -> tuple[socket.socket, bool] | None:
        return self._egress.open(client) if self._egress else None

    def _to_host(self, port: int, client: socket.socket) -> tuple[socket.socket, bool] | None:
        if self._egress and not self._egress.admits_port(port):
            refuse(client, "403 Forbidden", "troth's sandbox does not let this command reach that server.")
            return None
        return socket.create_connection(("localhost", port), 5), True

    def _to_inside(
        self, port: int, family: bytes, client: socket.socket
    ) -> tuple[socket.socket, bool] | None:
        assert self._channel is not None
        with self._asking:
            self._channel.sendall(family)
            handles = socket.recv_fds(self._channel, 1, 1)[1]
        if not handles:
            return None
        inner = socket.socket(fileno=handles[0])
        if inner.family not in (socket.AF_INET, socket.AF_INET6) or inner.connect_ex(
            ("::1" if family == b"6" else "127.0.0.1", port)
        ):
            inner.close()
            return None
        return inner, True


def _relay(
    client: socket.socket, server: socket.socket, both_ways: bool, goes_on: Callable[[], bool]
) -> None:
    server.settimeout(300)
    with selectors.DefaultSelector() as selector:
        selector.register(server, selectors.EVENT_READ, (server, client))
        if both_ways:
            selector.register(client, selectors.EVENT_READ, (client, server))
        while selector.get_map() and goes_on():
            for key, _ in selector.select(1):
                source, sink = key.data
                if data := source.recv(262_144):
                    sink.sendall(data)
                else:
                    selector.unregister(source)
                    sink.shutdown(socket.SHUT_WR)


def _inner_pid(pid: int) -> int:
    outer = Path("/proc/self/ns/net").readlink()
    for each in with_children(pid):
        if Path(f"/proc/{each.pid}/ns/net").readlink() != outer:
            return each.pid
    raise ProcessLookupError


def _is_taken(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False
