"""The outbox. A job ends in the transaction that stores its result, or stays with its error."""

import re
from collections.abc import Callable
from functools import partial

from troth.base.breaker import Unavailable
from troth.base.events import Emit, Notice
from troth.base.text import new_id
from troth.memory.checks import USERS
from troth.memory.learn import asking
from troth.memory.learn.consolidation import rewrite_summary, summed_up
from troth.memory.learn.rules import Found, found_by_rules
from troth.memory.learn.statements import Statements
from troth.memory.parts import Parts
from troth.memory.tables import Tables
from troth.memory.terms import content_terms
from troth.store.items import ItemRow
from troth.store.jobs import JobRow

_HERE = re.compile(
    r"\b(?:this|the current) (?:project|repo|repository|folder|codebase|workspace)\b", re.IGNORECASE
)
_RETRY_SECONDS = 60


def is_about_here(statement: str) -> bool:
    return _HERE.search(statement) is not None


class Extraction:
    def __init__(self, tables: Tables, parts: Parts, emit: Emit) -> None:
        self._tables = tables
        self._parts = parts
        self._emit = emit

    def by_rules(self, limit: int) -> list[ItemRow] | None:
        """The memories that up to `limit` turns gave, or None when no turn waits."""
        tables = self._tables
        if not (jobs := tables.jobs.due("rules", limit)):
            return None
        episodes = tables.items.numbered(job.item for job in jobs)
        read = [(job, episodes[job.item]) for job in jobs if job.item in episodes]
        found = [found_by_rules(episode.text) for _, episode in read]

        def store() -> list[ItemRow]:
            kept = []
            for (job, episode), findings in zip(read, found, strict=True):
                if tables.jobs.finish(job):
                    kept += self._keep(episode, findings)
                    is_users = str(episode.speaker).casefold() in USERS
                    if self._parts.fast_model and is_users and asking.worth_asking_about(episode.text):
                        tables.jobs.add("model", episode.number)
            return kept

        return tables.write(store, durable=False)

    def by_model(self) -> bool:
        """Does one job. False when none is due, or when the model failed."""
        tables, model = self._tables, self._parts.fast_model
        if model is None or (job := tables.write(self._claim, durable=False)) is None:
            return False
        if (row := tables.items.with_number(job.item)) is None:
            return True
        try:
            store: Callable[[], object]
            if job.work == "model":
                findings = model.use(lambda fast: asking.found_by_model(fast, row.text), self._emit)
                store = partial(self._keep, row, findings)
            else:
                records = summed_up(tables, row)
                summary = model.use(lambda fast: asking.summary_by_model(fast, records), self._emit)
                store = partial(rewrite_summary, tables, row, summary, records)
        except Unavailable as error:
            tables.jobs.fail(job, str(error), _RETRY_SECONDS * 10**job.attempts)
            self._emit(Notice(f"{error} Nothing is lost: `troth memory consolidate` tries again.", "warning"))
            return False
        tables.write(lambda: tables.jobs.finish(job) and store(), durable=False)
        return True

    def _claim(self) -> JobRow | None:
        jobs = self._tables.jobs
        for job in jobs.due("model", 1) or jobs.due("summary", 1):
            jobs.hold(job, self._parts.settings.model_timeout + 10)
            return job
        return None

    def _keep(self, read: ItemRow, findings: list[Found]) -> list[ItemRow]:
        tables = self._tables
        episode = tables.items.with_number(read.number) if findings else None
        if episode is None or episode.status == "rejected":
            return []
        links = tables.links.reaching([episode.number], "source")
        derived = tables.items.numbered(link.item for link in links).values()
        known = [content_terms(row.text) for row in derived if row.kind != "episode"]
        kept = []
        for quote, kind in findings:
            terms = content_terms(quote)
            is_known = any(len(terms & other) >= 0.8 * len(terms) for other in known)
            if is_known or quote not in episode.text:  # else forgotten since it was read
                continue
            row = ItemRow(
                new_id("m"),
                kind,
                quote[0].upper() + quote[1:] if quote.split()[0].isalpha() else quote,
                episode.at,
                episode.learnt_at,
                session=episode.session,
                speaker=episode.speaker,
                ref=episode.ref,
                source=episode.source,
                tags=episode.tags,
                workspace=episode.workspace if is_about_here(quote) else None,
                is_extracted=True,
            )
            kept.append(Statements(tables).keep(row, episode, quote))
        return kept
