"""The recall benchmarks' data: LoCoMo from a given folder, and troth's model-labelled sets."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

OWN_SETS = ("notes", "sessions", "chats")

Turn = dict[str, Any]  # the arguments of Memory.record; a note has no speaker or session


class Question(NamedTuple):
    text: str
    evidence: frozenset[str]


class Collection(NamedTuple):
    name: str
    items: list[Turn]
    questions: list[Question]
    unrelated: list[str]


def locomo(folder: Path) -> Iterator[Collection]:
    for file in sorted(folder.glob("*.json")):
        conversation = json.loads(file.read_text())
        turns = list(_turns(conversation))
        refs = {turn["ref"] for turn in turns}
        questions = [
            Question(asked["question"], evidence)
            for asked in conversation["qa"]
            if asked["category"] <= 4
            if (evidence := frozenset(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))) & refs)
        ]
        yield Collection(file.stem, turns, questions, [])


def own(name: str) -> Collection:
    data = json.loads((Path(__file__).parent / "data" / f"{name}.json").read_text())
    items = [
        item
        | {"at": datetime.fromisoformat(item["at"]), "ref": f"{name}:{item['ref']}"}
        | ({"session": f"{name}:{item['session']}"} if "session" in item else {})
        for item in data["items"]
    ]
    questions = [
        Question(asked["question"], frozenset(f"{name}:{ref}" for ref in asked["evidence"]))
        for asked in data["questions"]
    ]
    return Collection(name, items, questions, data["unrelated"])


def recall_at(k: int, question: Question, refs: list[str]) -> float:
    return len(question.evidence & set(refs[:k])) / len(question.evidence)


def _turns(conversation: dict[str, Any]) -> Iterator[Turn]:
    number = 1
    while session := conversation.get(f"session_{number}"):
        at = datetime.strptime(conversation[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in session:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield {
                "session": f"s{number}",
                "speaker": turn["speaker"],
                "text": turn["text"] + photo,
                "at": at,
                "ref": turn["dia_id"],
            }
        number += 1
