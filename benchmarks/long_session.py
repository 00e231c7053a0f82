"""500 scripted steps in a window of 8,192 tokens, with every second summary failing, beside a sliding window.

python benchmarks/long_session.py [--turns 20] [--tokenizer PATH/TO/tokenizer.json]
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from pathlib import Path
from typing import Any

from troth import Agent

STEPS = 500
WINDOW = 8192
FAILURES = ["<!DOCTYPE html><html><body>Bad gateway</body></html>", "", None]  # None: status 502

Message = dict[str, Any]


class OnePrompt:
    """A server's cache, which holds only the last prompt."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count, self.computed = cache(count), 0
        self._held: list[str] = []

    def size(self, parts: list[Any]) -> int:
        return sum(self._count(json.dumps(part, ensure_ascii=False)) for part in parts)

    def read(self, parts: list[Any]) -> None:
        texts = list(map(json.dumps, parts))
        shared = len(list(takewhile(bool, map(str.__eq__, self._held, texts))))
        self.computed += self.size(parts[shared:])
        self._held = texts


class Model:
    """Reads one to three files a step, and writes one every fifth. It answers at once."""

    def __init__(self, count: Callable[[str], int], steps_a_turn: int) -> None:
        self.troth, self.sliding = OnePrompt(count), OnePrompt(count)
        self.instructions: list[str] = []
        self.invalid: Counter[str] = Counter()
        self.lost: dict[str, set[str]] = {"troth": set(), "sliding": set()}
        self.gaps: list[float] = []  # from each answer to the next request
        self.steps, self.summaries, self.answered_at = 0, 0, 0.0
        self._steps_a_turn, self._slid = steps_a_turn, []

    def answer(self, request: dict[str, Any]) -> Message | None:
        messages = request["messages"]
        self.troth.read(parts := [request.get("tools"), *messages])
        self.invalid["over the window"] += self.troth.size(parts) > WINDOW
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        self.invalid["orphans"] += calls != [
            each["tool_call_id"] for each in messages if each["role"] == "tool"
        ]
        if not request.get("tools") or request.get("tool_choice") == "none":
            self.summaries += 1
            notes = "Goal: read the files. Done: many. Found: little. Next: more. " * 8
            text = notes if self.summaries % 2 else FAILURES[self.summaries // 2 % 3]
            return None if text is None else {"content": text}
        self._slide(parts[:2], messages)
        for name, shown in (("troth", messages), ("sliding", self._slid)):
            text = "\n".join(message["content"] or "" for message in shown)
            self.lost[name] |= {each for each in self.instructions if each not in text}
        self.steps += 1
        return {"content": "Done."} if self.steps % self._steps_a_turn == 0 else {"tool_calls": self._calls()}

    def _calls(self) -> list[Message]:
        reads = [
            ("read_file", {"path": f"{self.steps}-{part}.txt"})
            for part in range(1 + 2 * (self.steps % 7 == 0))
        ]
        write = "write_file", {"path": f"out-{self.steps}.txt", "content": "A line of output.\n" * 10}
        return [
            {
                "index": at,
                "id": f"c{self.steps}-{at}",
                "function": {"name": name, "arguments": json.dumps(given)},
            }
            for at, (name, given) in enumerate([write] if self.steps % 5 == 0 else reads)
        ]

    def _slide(self, prefix: list[Any], messages: list[Message]) -> None:
        """The same steps, less the oldest whenever they would leave an eighth of the window too little."""
        newest = max((at for at, each in enumerate(messages) if each["role"] == "assistant"), default=1)
        self._slid += messages[newest:]
        while self.sliding.size([*prefix, *self._slid]) > WINDOW * 7 // 8 or self._slid[0]["role"] == "tool":
            del self._slid[0]
        self.sliding.read([*prefix, *self._slid])


def serve(model: Model) -> str:
    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._send(200 if self.path == "/v1/models" else 404, {"data": [{"id": "scripted"}]})

        def do_POST(self) -> None:
            arrived = time.perf_counter()
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if len(model.gaps) <= model.steps:
                model.gaps.append(0)
            model.gaps[-1] += arrived - model.answered_at
            message = model.answer(request)
            usage = {"prompt_tokens": model.troth.size([request.get("tools"), *request["messages"]])}
            model.answered_at = time.perf_counter()
            self._send(200 if message else 502, {"choices": [{"message": message}], "usage": usage})

        def _send(self, status: int, body: object) -> None:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def counter(file: Path | None) -> Callable[[str], int]:
    if file is None:
        return lambda text: len(text.encode()) // 4
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return lambda text: len(tokenizer.encode(text).ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20, choices=(1, 20, 50))
    parser.add_argument("--tokenizer", type=Path, help="Default: four bytes a token.")
    options, chance = parser.parse_args(), random.Random(0)
    model = Model(counter(options.tokenizer), STEPS // options.turns)
    lines = [
        line for file in sorted(Path(__file__).parent.glob("*.py")) for line in file.read_text().splitlines()
    ]
    compactions: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"TROTH_HOME": f"{scratch}/state", "TROTH_CONTEXT": str(WINDOW)}
        (work := Path(scratch, "work")).mkdir()
        for name in (f"{step}-{part}.txt" for step in range(STEPS) for part in range(3)):
            start = chance.randrange(len(lines) - 40)
            (work / name).write_text("\n".join(lines[start : start + chance.randrange(2, 40)]))
        agent = Agent(work, model_url=serve(model), max_steps=STEPS)
        for turn in range(options.turns):
            model.instructions.append(
                f"Go on with batch {turn}, and call its colour hue-{chance.randrange(999)}."
            )
            model.answered_at = time.perf_counter()
            *events, last = agent.stream(model.instructions[-1])
            assert last.type == "assistant_reply", last
            compactions.update(event.how for event in events if event.type == "compacted")

    early, late = (statistics.median(model.gaps[start : start + 20]) * 1000 for start in (4, STEPS - 20))
    print(f"{model.steps} steps; compactions: {dict(compactions)}; invalid requests: {dict(model.invalid)}")
    print(f"instructions lost, of {options.turns}:", {name: len(lost) for name, lost in model.lost.items()})
    ours, theirs = model.troth.computed, model.sliding.computed
    print(f"prompt tokens computed: {ours:,}; a sliding window {theirs:,}; ratio {ours / theirs:.3f}")
    print(
        f"own time a step: {early:.1f} ms at 5 to 24, {late:.1f} ms at 481 to 500; ratio {late / early:.2f}"
    )
    print(
        "mean of all steps, with compactions and the starts of turns: "
        f"{statistics.mean(model.gaps) * 1000:.1f} ms"
    )


if __name__ == "__main__":
    main()
