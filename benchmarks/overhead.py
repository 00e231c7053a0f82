"""What the agent itself costs, beside Hermes Agent, against a loopback model that answers at once.

python benchmarks/overhead.py --hermes PATH/TO/bin/hermes
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

RUNS = 5
STEPS = 20

# Loaded into both agents, so that neither can reach anything but the scripted server.
_ONLY_THE_MODEL = """
import os, sys
def _guard(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1", None):
        raise OSError("blocked by the benchmark")
    if event == "socket.connect" and tuple(arguments[1][:2]) != ("127.0.0.1", int(os.environ["MODEL_PORT"])):
        raise OSError("blocked by the benchmark")
sys.addaudithook(_guard)
"""


class _Model(BaseHTTPRequestHandler):
    """Reads STEPS different files, one a step, and then replies."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    arrivals: list[tuple[float, int]]

    def do_GET(self) -> None:
        self._send({"data": [{"id": "scripted"}]} if self.path == "/v1/models" else None)

    def do_POST(self) -> None:
        arrived = time.perf_counter()
        content = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(content)
        if not self.path.endswith("/chat/completions"):
            return self._send(None)
        step = sum(message["role"] == "tool" for message in request["messages"])
        message: dict[str, object] = {"role": "assistant", "content": "Done."}
        if request.get("tools"):
            self.arrivals.append((arrived, len(content)))
            if step < STEPS:
                function = {"name": "read_file", "arguments": json.dumps({"path": f"{step}.txt"})}
                calls = [{"index": 0, "id": f"call_{step}", "type": "function", "function": function}]
                message = {"role": "assistant", "tool_calls": calls}
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not request.get("stream"):
            return self._send({"choices": [choice | {"message": message}]})
        chunk = json.dumps({"id": "c", "model": "scripted", "choices": [choice | {"delta": message}]})
        return self._send(f"data: {chunk}\n\ndata: [DONE]\n\n")

    def _send(self, body: object) -> None:
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments: object) -> None:
        pass


def measure(command: list[str], port: int) -> tuple[float, float, float]:
    """Medians: bytes in the first request, milliseconds until it, and milliseconds between requests."""
    with tempfile.TemporaryDirectory() as scratch:
        home, work = Path(scratch, "home"), Path(scratch, "work")
        environment = _prepare(home, work, port)
        sizes, starts, gaps = [], [], []
        for run in range(RUNS + 1):
            _Model.arrivals = arrivals = []
            started = time.perf_counter()
            subprocess.run(
                command, cwd=work, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True
            )
            if len(arrivals) != STEPS + 1:
                sys.exit(f"{command[0]} made {len(arrivals)} requests, not {STEPS + 1}.")
            if run:  # the first only warms the caches
                sizes.append(arrivals[0][1])
                starts.append((arrivals[0][0] - started) * 1000)
                gaps += [(later - earlier) * 1000 for (earlier, _), (later, _) in pairwise(arrivals)]
    return statistics.median(sizes), statistics.median(starts), statistics.median(gaps)


def _prepare(home: Path, work: Path, port: int) -> dict[str, str]:
    home.mkdir()
    work.mkdir()
    for step in range(STEPS):
        (work / f"{step}.txt").write_text(f"Line {step} of a small file.\n" * 10)
    url = f"http://127.0.0.1:{port}/v1"
    hermes = {
        "model": {
            "provider": "custom",
            "default": "scripted",
            "base_url": url,
            "api_key": "none",
            "context_length": 128000,
        },
        "model_catalog": {"enabled": False},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    }
    (home / "config.yaml").write_text(json.dumps(hermes))
    (home / "sitecustomize.py").write_text(_ONLY_THE_MODEL)
    return {
        **dict.fromkeys(("HOME", "HERMES_HOME", "TROTH_HOME", "PYTHONPATH"), str(home)),
        "PATH": os.environ["PATH"],
        "MODEL_PORT": str(port),
        "TROTH_MODEL_URL": url,
        "HERMES_DISABLE_LAZY_INSTALLS": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hermes", required=True, help="the hermes program, installed apart from troth")
    hermes_program = str(Path(parser.parse_args().hermes).absolute())
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    ours = measure([sys.executable, "-m", "troth", "run", "Say hello."], server.server_port)
    theirs = measure([hermes_program, "-z", "Say hello."], server.server_port)
    print(f"{'':32}{'troth':>10}{'Hermes':>10}{'ratio':>8}")
    labels = ("first request, bytes", "start to first request, ms", "one step, ms")
    for label, mine, peer in zip(labels, ours, theirs, strict=True):
        print(f"{label:32}{mine:>10,.1f}{peer:>10,.1f}{mine / peer:>8.3f}")


if __name__ == "__main__":
    main()
