"""The time that the plugin adds to a Hermes turn, and its recall on LoCoMo beside Hermes' session search.

PATH/TO/HERMES/bin/python benchmarks/hermes_plugin.py LOCOMO_FOLDER --troth PATH/TO/bin/troth
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from recall_data import Collection, locomo, recall_at

TURNS_TIMED = 60
TURNS_IN_A_SESSION = 20
MODEL_SECONDS = 0.2  # between turns, and not counted

_STOP_WORDS = set(
    "a an and are as at be by did do does for from has have how in is it of on or that the to was what when "  # noqa: SIM905
    "where which who why with would".split()
)
_ID = re.compile(r"id ([em][0-9a-f]{12})\)")


def manager_for(session: str, writes: bool = True) -> Any:
    from agent.memory_manager import MemoryManager
    from plugins.memory import load_memory_provider

    manager = MemoryManager()
    manager.add_provider(load_memory_provider("troth"))
    manager.initialize_all(session, platform="cli" if writes else "cron")
    return manager


class Conversation:
    """Both speakers are people, so each turn is a user's message that opens with a name."""

    def __init__(self, collection: Collection, folder: Path, troth: str) -> None:
        from hermes_state import SessionDB

        (folder / ".hermes.md").write_text(f"memory_bank: {collection.name}")
        self._history, self._refs = SessionDB(folder / f"{collection.name}.db"), {}
        sessions, ref_of = defaultdict(list), {}
        for turn in collection.items:
            text, session = (
                f"{turn['speaker']}: {turn['text']}".strip(),
                f"{collection.name}-{turn['session']}",
            )
            if session not in sessions:
                self._history.create_session(session, "cli")
            sessions[session].append({"role": "user", "content": text, "timestamp": turn["at"].timestamp()})
            self._refs[self._history.append_message(session, "user", text)] = ref_of[text] = turn["ref"]
        for session, messages in sessions.items():
            manager = manager_for(session)
            manager.on_session_end(messages)
            manager.shutdown_all()
        for command in ("consolidate", "export"):
            done = subprocess.run([troth, "memory", command, "--bank", collection.name], capture_output=True)
        for item in map(json.loads, done.stdout.splitlines()):  # an extracted memory counts as its turn
            holders = (ref for text, ref in ref_of.items() if item["text"][1:] in text)
            self._refs[item["id"]] = ref_of.get(item["text"]) or next(holders, "")

    def through_plugin(self, question: str, number: int) -> dict[str, tuple[list[str], int]]:
        manager = manager_for(f"asking-{id(self)}-{number}", writes=False)
        manager.on_turn_start(2, question)  # not the first, so no briefing
        texts = {
            "troth_search": manager.handle_tool_call("troth_search", {"query": question, "limit": 10}),
            "automatic recall, at most 6": manager.prefetch_all(question),
        }
        return {
            name: ([self._refs[id] for id in _ID.findall(text)], len(text)) for name, text in texts.items()
        }

    def through_hermes(self, question: str) -> dict[str, tuple[list[str], int]]:
        words = [word for word in re.findall(r"\w+", question) if word.lower() not in _STOP_WORDS]
        found = {}
        for name, query in (("the question", question), ("its words with OR", " OR ".join(words))):
            text = self.search(query)
            results = json.loads(text).get("results", [])
            found[f"session_search, {name}"] = [self._refs[r["match_message_id"]] for r in results], len(text)
        rows = self._history.search_messages(query, limit=10)
        return found | {"Hermes' index, words with OR": ([self._refs[row["id"]] for row in rows], 0)}

    def search(self, query: str, limit: int = 10) -> str:
        from tools.session_search_tool import session_search

        return str(session_search(query, limit=limit, db=self._history))


def timed_turn(manager: Any, session: str, number: int, text: str) -> tuple[float, float]:
    """All that Hermes' own thread waits for: in a turn, and in a tool call."""
    from hermes_cli import plugins

    known = {"session_id": session, "task_id": "t", "model": "m"}
    began = time.perf_counter()
    plugins.invoke_hook("pre_llm_call", conversation_history=[], **known)
    manager.on_turn_start(number, text)
    manager.prefetch_all(text)
    plugins.invoke_hook("post_api_request", provider="p", **known)
    asked = time.perf_counter()
    assert (
        plugins.resolve_pre_tool_block("terminal", {"command": "git status | head"}, session_id=session)
        is None
    )
    plugins.invoke_hook("post_tool_call", tool_name="terminal", result="{}", status="ok", **known)
    called = time.perf_counter()
    manager.sync_all(text, "I do not know.", session_id=session, messages=[])
    manager.queue_prefetch_all(text, session_id=session)
    return asked - began + time.perf_counter() - called, called - asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--troth", required=True, type=os.path.abspath)
    options = parser.parse_args()
    collections = list(locomo(options.locomo))
    scores, times = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch, "hermes")
        home.mkdir()
        os.chdir(scratch)
        os.environ |= {"HERMES_HOME": str(home), "TROTH_HOME": f"{scratch}/troth"}
        subprocess.run([options.troth, "hermes", "install"], check=True, capture_output=True)
        subprocess.run(
            [options.troth, "memory", "add", "No pushing.", "--deny", "shell:git push"], check=True
        )
        from hermes_cli import plugins

        plugins.discover_plugins()
        for collection in collections:
            conversation = Conversation(collection, Path(scratch), options.troth)
            for number, question in enumerate(collection.questions):
                found = conversation.through_plugin(question.text, number) | conversation.through_hermes(
                    question.text
                )
                for name, (refs, size) in found.items():
                    scores[name].append((recall_at(5, question, refs), recall_at(10, question, refs), size))
            for number, question in enumerate(collection.questions[:TURNS_TIMED]):
                session = f"{collection.name}-timed-{number // TURNS_IN_A_SESSION}"
                if not (place := number % TURNS_IN_A_SESSION):
                    manager = manager_for(session)
                turn, call = timed_turn(manager, session, place + 1, question.text)
                times["a later turn" if place else "a session's first turn"].append(turn)
                times["a tool call"].append(call)
                time.sleep(MODEL_SECONDS)
                began = time.perf_counter()
                conversation.search(" OR ".join(re.findall(r"\w{4,}", question.text)), 3)
                times["Hermes' session_search"].append(time.perf_counter() - began)
    for name, rows in scores.items():
        at_5, at_10, size = (statistics.mean(column) for column in zip(*rows, strict=True))
        print(f"{name:36} recall@5 {at_5:.3f}  @10 {at_10:.3f}  {size:8,.0f} characters")
    peer = statistics.median(times["Hermes' session_search"])
    for name, seconds in times.items():
        median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
        print(
            f"{name:36} median {median * 1000:5.1f} ms  p95 {p95 * 1000:5.1f} ms  ratio {median / peer:.2f}"
        )


if __name__ == "__main__":
    main()
