"""One recall, from a query to hits. Whatever part is missing, it goes on, and says so."""

import math
import time

from troth.base.breaker import Unavailable
from troth.base.errors import BrokenIndex, StoreError
from troth.base.events import Emit
from troth.base.threads import started
from troth.memory.items import NOT_ALL_EMBEDDED, Hit, Recalled, item_fields
from troth.memory.learn.fading import retention
from troth.memory.parts import Parts
from troth.memory.recall.candidates import Finder
from troth.memory.recall.catalog import Catalog, Positions, current_catalog
from troth.memory.recall.confidence import confidence
from troth.memory.recall.matching import match
from troth.memory.recall.query import Query, part_read, read_query
from troth.memory.recall.quoting import Ranked, with_turns_for_quotes, without_set_aside
from troth.memory.recall.signals import WEIGHTS, Signals, signals_of
from troth.memory.recall.traces import Understood
from troth.memory.recall.vectors import embed_rows
from troth.memory.tables import Tables
from troth.models.embeddings import Embedding
from troth.store.items import Filter, ItemRow

_EMBEDDED_IN_PASSING = 32
_RERANKED = 10  # twenty take twice as long, and rank no better


class Search:
    def __init__(self, tables: Tables, parts: Parts, emit: Emit) -> None:
        self._tables = tables
        self._parts = parts
        self._emit = emit
        self._notes: list[str] = []
        self.understood = Understood()

    def run(self, text: str, k: int, wanted: Filter) -> Recalled:
        try:
            ranked = self._ranked(text, k, wanted)
        except BrokenIndex:
            self._tables.rebuild_index()
            self._notes = ["The search index was damaged, and has been rebuilt."]
            ranked = self._ranked(text, k, wanted)
        best = max((each.score for each in ranked), default=0)
        hits = Recalled(
            Hit(
                **item_fields(each.row),
                score=each.score,
                confidence=confidence(
                    each.support, each.is_sure and "outdated" not in each.signals, best - each.score
                ),
                signals=each.signals,
            )
            for each in ranked[:k]
        )
        hits.notes = tuple(self._notes)
        return hits

    def _ranked(self, text: str, k: int, wanted: Filter) -> list[Ranked]:
        tables, now = self._tables, time.time() if wanted.as_of is None else wanted.as_of
        if not tables.index.version().revision or not text.strip():
            return []
        embedding = started(lambda: self._embedding(part_read(text)))  # meanwhile, the keywords
        catalog = current_catalog(tables, self._parts)
        if len(catalog.without_vectors):
            embedding.result()  # first, as it may be the breaker's one probe
            catalog = self._caught_up(catalog)
        if not catalog.size or not (query := read_query(text, catalog, now)).terms:
            embedding.result()
            return []
        finder = Finder(tables, catalog, query, wanted, k)
        embedded = embedding.result()
        with tables.database.snapshot():
            if (latest := current_catalog(tables, self._parts)).version.removals != catalog.version.removals:
                if not (catalog := latest).size:
                    return []
                finder = Finder(tables, catalog, query, wanted, k)
            found = finder.find(embedded.whole if embedded else None)
            dates = [f"{period.start:%Y-%m-%d} until {period.end:%Y-%m-%d}" for period in query.periods]
            speakers = [catalog.names.get(id, "") for id in query.speakers]
            self.understood = Understood(list(query.terms.values()), speakers, dates, len(found.positions))
            if not len(found.positions):
                return []
            signals = signals_of(
                catalog, found, query, match(tables, catalog, found.positions, query, embedded)
            )
            ranked = self._best(catalog.items[found.positions], signals, k)
            ranked = without_set_aside(tables, ranked, query, wanted)
            for each in ranked:
                each.signals |= _standing(each.row, query, wanted, now)
            ranked.sort(key=lambda each: -each.score)
            if len(query.terms) == 1 and query.is_question:  # one word cannot vouch for more than the best
                for each in ranked[1:]:
                    each.is_sure = False
            if (merged := with_turns_for_quotes(tables, ranked, wanted)) is not ranked:
                ranked = without_set_aside(tables, merged, query, wanted)
        return self._reranked(ranked, query)

    def _best(self, items: Positions, signals: Signals, k: int) -> list[Ranked]:
        """More than `k`, since some will merge or move."""
        spare = max(_RERANKED if self._parts.reranker else 8, k // 4)
        best = signals.shares.sum(0).argsort(kind="stable")[::-1][: k + spare]  # among equals, the newest
        numbers = items[best].tolist()
        rows = self._tables.items.numbered(numbers)
        columns = (
            signals.shares.T[best].tolist(),
            signals.support[best].tolist(),
            signals.is_sure[best].tolist(),
        )
        return [
            Ranked(
                rows[number],
                {name: share for name, share in zip(WEIGHTS, shares, strict=True) if share},
                support,
                is_sure,
            )
            for number, shares, support, is_sure in zip(numbers, *columns, strict=True)
            if number in rows
        ]

    def _embedding(self, text: str) -> Embedding | None:
        if (embedder := self._parts.embedder) is None:
            return None
        try:
            (embedding,) = embedder.use(lambda model: model.embed([text]), self._emit)
        except Unavailable as error:
            self._notes.append(f"{error} Recall goes on by keywords.")
            return None
        return embedding if embedding.whole.any() else None

    def _caught_up(self, catalog: Catalog) -> Catalog:
        """Embeds the newest items that have no vectors."""
        if self._parts.embedder is None:
            return catalog
        newest = catalog.items[catalog.without_vectors[-_EMBEDDED_IN_PASSING:]].tolist()
        try:
            embed_rows(
                self._tables, self._parts, list(self._tables.items.numbered(newest).values()), self._emit
            )
        except Unavailable:  # the query's own embedding says so
            return catalog
        except BrokenIndex:
            raise
        except StoreError:  # read-only or locked
            pass
        catalog = current_catalog(self._tables, self._parts)
        if len(catalog.without_vectors) > _EMBEDDED_IN_PASSING:
            self._notes.append(NOT_ALL_EMBEDDED)
        return catalog

    def _reranked(self, ranked: list[Ranked], query: Query) -> list[Ranked]:
        if (reranker := self._parts.reranker) is None or not ranked:
            return ranked
        top = ranked[:_RERANKED]
        texts = [
            f"{each.row.speaker}: {each.row.text}" if each.row.speaker else each.row.text for each in top
        ]
        try:
            scores = reranker.use(lambda model: model.scores(query.text, texts), self._emit)
        except Unavailable as error:
            self._notes.append(f"{error} Recall goes on without it.")
            return ranked
        for each, score in zip(top, scores, strict=True):
            each.signals["reranker"] = round(0.2 * (score - min(scores)), 4)  # blended: alone it does worse
        return sorted(ranked, key=lambda each: -each.score)


def _standing(row: ItemRow, query: Query, wanted: Filter, now: float) -> dict[str, float]:
    """What has happened to an item since it was stored."""
    is_outdated = row.status == "superseded" and not wanted.statuses and (row.until or 0) <= now
    signals = {
        "votes": math.tanh(row.votes / 2) * 1.5,
        "strength": min(math.log(row.strength) * 0.2, 0.6),
        "faded": (retention(row, now) - 1) * 0.8,
        "confirmed": 0.3 * (row.status == "confirmed"),
        "outside": -1.0 * (row.origin == "outside" and row.status != "confirmed"),
        "outdated": -5.0 * (is_outdated and not query.is_of_the_past and not query.periods),
    }
    return {name: round(value, 4) for name, value in signals.items() if abs(value) >= 0.001}
