"""Recall@5 and @10 of troth and of its peers, and how far troth's confidence can be trusted.

python benchmarks/recall_quality.py LOCOMO_FOLDER [--without-peers] [--reranker MODEL]
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recall_data import OWN_SETS, Collection, Turn, locomo, own, recall_at
from recall_peers import PEERS, Search

from troth import Memory


class Troth:
    """Turns are recorded, and notes remembered."""

    def __init__(self, items: list[Turn], database: str = ":memory:", **options: str) -> None:
        self.memory = Memory(database, **options)
        self.memory.record_many(item for item in items if "speaker" in item)
        notes = (item for item in items if "speaker" not in item)
        self._refs = {
            self.memory.remember(note["text"], kind="note", at=note["at"]).id: note["ref"] for note in notes
        }

    def ref(self, hit: Any) -> str:
        return str(hit.ref or self._refs[hit.id])

    def __call__(self, question: str) -> list[str]:
        hits = self.memory.recall(question, 10)
        if hits.notes:  # the figures would be those of a recall without the part that failed
            raise SystemExit(" ".join(hits.notes))
        return [self.ref(hit) for hit in hits]


def scored(searches: list[tuple[Search, Collection]]) -> str:
    found = [
        (question, search(question.text))
        for search, collection in searches
        for question in collection.questions
    ]
    return " / ".join(f"{statistics.mean(recall_at(k, *each) for each in found):.3f}" for k in (5, 10))


def timed(search: Search, cpu_seconds: list[float]) -> Search:
    def run(question: str) -> list[str]:
        began = time.process_time()
        refs = search(question)
        cpu_seconds.append(time.process_time() - began)
        return refs

    return run


def report_confidence(stores: dict[str, list[tuple[Any, Collection]]]) -> None:
    for name, group in stores.items():
        given: Counter[str] = Counter()
        right: Counter[str] = Counter()
        for troth, collection in group:
            for question in collection.questions:
                best = troth.memory.recall(question.text, 1)[0]
                given[best.confidence] += 1
                right[best.confidence] += troth.ref(best) in question.evidence
        firsts = ", ".join(f"{level} {right[level]}/{given[level]}" for level in ("high", "medium", "low"))
        unrelated = [
            {hit.confidence for hit in troth.memory.recall(question)}
            for troth, each in group
            for question in each.unrelated
        ]
        levels = ", ".join(
            f"{level} {sum(level in each for each in unrelated)}" for level in ("high", "medium")
        )
        print(
            f"{name}: first hits that are evidence: {firsts}. Of {len(unrelated)} unrelated questions: "
            f"{levels}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--without-peers", action="store_true")
    parser.add_argument("--reranker", help="Also run troth with this cross-encoder.")
    options = parser.parse_args()
    sets = [own(name) for name in OWN_SETS]
    groups = {"LoCoMo": list(locomo(options.locomo))}
    groups |= {each.name: [each] for each in sets}
    together = (
        [item for each in sets for item in each.items],
        [asked for each in sets for asked in each.questions],
    )
    groups["mixed"] = [Collection("mixed", *together, [])]

    systems: dict[str, Callable[[list[Turn]], Search]] = {"troth": Troth}
    systems["troth, no embedder"] = lambda items: Troth(items, embedder="none")
    if options.reranker:
        systems["troth, reranked"] = lambda items: Troth(items, reranker=options.reranker)
    print(f"{'':20}", *(f"{name:15}" for name in groups), "Median CPU ms")
    for name, build in (systems | ({} if options.without_peers else PEERS)).items():
        stores = {label: [(build(each.items), each) for each in group] for label, group in groups.items()}
        spent: list[float] = []
        row = [scored([(timed(search, spent), each) for search, each in group]) for group in stores.values()]
        print(
            f"{name:20}",
            *(f"{cell:15}" for cell in row),
            f"{statistics.median(spent) * 1000:.1f}",
            flush=True,
        )
        if name == "troth":
            default = stores
    report_confidence(default)


if __name__ == "__main__":
    main()
