"""Precision and recall of extraction on 200 model-labelled turns. TROTH_FAST_MODEL_URL adds a model.

python benchmarks/extraction.py [--show]
"""

import json
import re
import sys
from pathlib import Path

from troth import Memory


def overlaps(memory: str, label: str) -> bool:
    """Half of the words of each are in the other."""
    found, wanted = (set(re.findall(r"\w+", text.lower())) for text in (memory, label))
    return len(found & wanted) >= max(len(found), len(wanted)) / 2 or found <= wanted or wanted <= found


def main() -> None:
    turns = [
        json.loads(line) for line in (Path(__file__).parent / "data" / "turns.jsonl").read_text().splitlines()
    ]
    kept = right = labels_found = 0
    for turn in turns:
        with Memory(":memory:", embedder="none") as memory:
            memory.record(session="s", speaker="user", text=turn["text"])
            assert not memory.consolidate().failed_jobs
            texts = [item.text for item in memory.memories()]
        wrong = [text for text in texts if not any(overlaps(text, label) for label in turn["keep"])]
        kept, right = kept + len(texts), right + len(texts) - len(wrong)
        labels_found += sum(any(overlaps(text, label) for text in texts) for label in turn["keep"])
        if wrong and "--show" in sys.argv:
            print(wrong, "from", turn)
    labels = sum(len(turn["keep"]) for turn in turns)
    print(
        f"precision {right}/{kept} = {right / kept:.2f}; recall {labels_found}/{labels} = "
        f"{labels_found / labels:.2f}"
    )


if __name__ == "__main__":
    main()
