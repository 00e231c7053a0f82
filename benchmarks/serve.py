"""`troth serve` under load from many sessions, on a loopback model that answers at once.

python benchmarks/serve.py [--sessions 100] [--seconds 60]

The peer for the probe's latency is a bare FastAPI route, idle, and probed in turn with troth's.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from http.client import HTTPConnection
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

KEY = "benchmark"
REPLY = "The note says that the boiler is due in March."
# A turn's stored events. It may also have memory_recalled, and notices.
TURN = [
    "turn_started",
    "model_call",
    "tool_call_started",
    "tool_call_result",
    "model_call",
    "assistant_reply",
]


async def answer_as_model(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Reads a file, then replies in pieces."""
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
            if length is None:
                writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                continue
            request = json.loads(await reader.readexactly(int(length[1])))
            function = {"name": "read_file", "arguments": '{"path": "note.txt"}'}
            deltas: list[dict[str, object]] = [{"tool_calls": [{"index": 0, "function": function}]}]
            if request["messages"][-1]["role"] == "tool":
                deltas = [{"content": piece} for piece in re.findall(r"\S+ ?", REPLY)]
            chunks = [*(json.dumps({"choices": [{"delta": delta}]}) for delta in deltas), "[DONE]"]
            body = "".join(f"data: {chunk}\n\n" for chunk in chunks).encode()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def request(
    port: int, method: str, path: str, body: object = None, more: str = ""
) -> asyncio.StreamReader:
    """HTTP/1.0, so that the reply comes unchunked and ends with its connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n{more}"
    writer.write(
        f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content
    )
    reader.writer = writer  # which would close the connection if it were collected
    if b" 200 " not in (status := await reader.readuntil(b"\r\n\r\n")):
        raise ConnectionError((status + await reader.read()).decode())
    return reader


async def converse(port: int, session: str, until: float, turns: Counter[str], errors: list[str]) -> None:
    while time.monotonic() < until:
        body = {"stream": True, "messages": [{"role": "user", "content": f"Read note {turns[session]}."}]}
        try:
            reader = await request(
                port, "POST", "/v1/chat/completions", body, f"X-Troth-Session: {session}\r\n"
            )
            text = "".join(re.findall(r'"content": "([^"]*)"', (await reader.read()).decode()))
            errors += [f"{session} got {text!r}"] * (text != REPLY)
        except OSError as error:
            errors.append(str(error))
        turns[session] += 1


async def listen(reader: asyncio.StreamReader, heard: dict[str, list[dict[str, str]]]) -> None:
    async for line in reader:
        if line.startswith(b"data: "):
            event = json.loads(line[6:])
            heard.setdefault(event["session"], []).append(event)


def sessions_with_a_lost_event(heard: dict[str, list[dict[str, str]]], turns: Counter[str]) -> int:
    def is_whole(events: list[dict[str, str]], count: int) -> bool:
        text = "".join(event["text"] for event in events if event["type"] == "text_delta")
        return [
            event["type"] for event in events if event["type"] in TURN
        ] == TURN * count and text == REPLY * count

    return sum(not is_whole(heard.get(session, []), count) for session, count in turns.items())


def serve_bare(listener: socket.socket) -> None:
    import fastapi
    import uvicorn

    app = fastapi.FastAPI()

    @app.get("/health/live")
    async def live() -> dict[str, str]:
        return {"status": "ok"}

    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def probe(ports: list[int], seconds: float, results: Connection) -> None:
    """In a process of its own, so that the load's clients do not delay it."""
    connections = [HTTPConnection("127.0.0.1", port) for port in ports]
    times: list[list[float]] = [[] for _ in ports]
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        for connection, taken in zip(connections, times, strict=True):
            began = time.perf_counter()
            connection.request("GET", "/health/live")
            connection.getresponse().read()
            taken.append((time.perf_counter() - began) * 1000)
            time.sleep(0.02)
    results.send(times)


async def measure(sessions: int, seconds: float, scratch: Path, bare_port: int) -> None:
    model = await asyncio.start_server(answer_as_model, "127.0.0.1", 0, backlog=1024)
    (scratch / "work").mkdir()
    (scratch / "work/note.txt").write_text("The boiler is due in March.\n")
    settings = {
        "HOME": scratch / "state",
        "MODEL_URL": f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}",
    }
    settings |= {"MODEL": "scripted", "SERVE_API_KEY": KEY, "CONTEXT": 10**6}
    with (log := scratch / "log").open("w") as file:
        server = subprocess.Popen(
            [sys.executable, "-m", "troth", "serve", "--port", "0", "--cwd", scratch / "work"],
            env=os.environ | {f"TROTH_{name}": str(value) for name, value in settings.items()},
            stderr=file,
        )
    try:
        while not (found := re.search(r"127.0.0.1:(\d+),", log.read_text())) and server.poll() is None:
            await asyncio.sleep(0.1)
        port = int(found[1]) if found else sys.exit(log.read_text())
        turns, errors, heard, memory = Counter[str](), [], {}, []
        stream = await request(port, "GET", "/api/events", more="Accept: text/event-stream\r\n")
        listening = asyncio.create_task(listen(stream, heard))
        results, sender = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(
            target=probe, args=([port, bare_port], seconds, sender)
        ).start()
        began = time.monotonic()
        talking = asyncio.gather(
            *(converse(port, f"s{n}", began + seconds, turns, errors) for n in range(sessions))
        )
        for _ in range(6):
            await asyncio.sleep(seconds / 6)
            memory.append(psutil.Process(server.pid).memory_full_info().uss // 2**20)
        await talking
        took = time.monotonic() - began
        ours, bare = await asyncio.to_thread(results.recv)
        server.terminate()
        await listening
    finally:
        server.kill()
    print(f"{turns.total():,} turns in {sessions} sessions, {turns.total() / took:.1f} a second")
    print(f"errors: {len(errors)}", *errors[:3])
    print(f"sessions with a lost event: {sessions_with_a_lost_event(heard, turns)}")
    print(f"memory at each sixth of the time, MB: {memory}")
    for label, percentile in (("median", 49), ("p99", 98)):
        mine, peer = (statistics.quantiles(times, n=100)[percentile] for times in (ours, bare))
        print(f"/health/live, {label}: {mine:.1f} ms; bare FastAPI {peer:.1f} ms; ratio {mine / peer:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        multiprocessing.get_context("spawn").Process(target=serve_bare, args=[listener], daemon=True).start()
        asyncio.run(measure(options.sessions, options.seconds, Path(scratch), listener.getsockname()[1]))


if __name__ == "__main__":
    main()
