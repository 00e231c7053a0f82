"""The first program in a bubblewrap sandbox. It opens the way out for troth, then becomes the command.

It listens on the sandbox's own loopback and hands those sockets to troth, which answers on them.
It runs with `python -I -S`, and imports next to nothing, because every command waits for it.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import resource
import sys


def hand_over(channel: _socket.socket, sockets: list[_socket.socket]) -> None:
    handles = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in sockets)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, handles)])
    for each in sockets:
        each.close()


def listener(port: int) -> _socket.socket:
    made = _socket.socket()
    made.bind(("127.0.0.1", port))
    made.listen(128)
    return made


def supply_sockets(channel: _socket.socket) -> None:
    """A socket made in here connects in here, so troth can reach a server that the command starts."""
    for standard in (0, 1, 2):
        os.close(standard)
    while family := channel.recv(1):
        hand_over(channel, [_socket.socket(_socket.AF_INET6 if family == b"6" else _socket.AF_INET)])
    os._exit(0)


def main(handle: str, ports: str, serves: str, data_bytes: str, tasks: str, *rest: str) -> None:
    channel = _socket.socket(fileno=int(handle))
    hand_over(channel, [listener(int(port)) for port in ports.split(",")])
    if serves and os.fork() == 0:
        supply_sockets(channel)
    channel.close()
    for limit, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_DATA, int(data_bytes)),
        (resource.RLIMIT_NPROC, int(tasks)),
    ):
        hard = resource.getrlimit(limit)[1]
        if most >= 0 and (hard == resource.RLIM_INFINITY or most < hard):
            resource.setrlimit(limit, (most, most))
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    end = rest.index("--")
    environment = {name: value for name, _, value in (each.partition("=") for each in rest[:end])}
    os.execve(rest[end + 1], rest[end + 1 :], environment)


if __name__ == "__main__":
    main(*sys.argv[1:])
