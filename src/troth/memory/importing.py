"""Storing what the readers yield. The same input twice changes nothing; a changed one updates."""

import os
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from troth.base.errors import UsageError
from troth.base.events import Progress
from troth.base.text import one_line, well_formed
from troth.memory.bank import Bank
from troth.memory.checks import episode_row, memory_row, timestamp
from troth.memory.exporting import ExportedLink, ExportLine
from troth.memory.formats.detect import read
from troth.memory.formats.entry import Entry, Exported, Finished, Problem, Read
from troth.memory.items import CURRENT
from troth.memory.learn.statements import Statements, with_claim
from troth.store.items import ItemRow
from troth.store.links import LinkRow

_AT_ONCE = 200


class ImportReport(msgspec.Struct):
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    unconfirmed: int = 0  # confirmed in an export, and evidence here
    problems: list[str] = []


class Import:
    def __init__(self, bank: Bank, confirm: bool, extract: bool) -> None:
        self._bank = bank
        self._tables = bank.tables
        self._statements = Statements(bank.tables)
        self._confirm = confirm
        self._extract = extract
        self._merges = bank.status().memories > 0  # this also mends a broken index before the first batch
        self._report = ImportReport()
        self._seen: dict[str, set[str]] = {}
        self._named: dict[str, int] = {}
        self._wiki_links: dict[int, tuple[str, ...]] = {}
        self._links: list[tuple[int, ExportedLink]] = []

    def run(self, path: Path, dayfirst: bool | None) -> ImportReport:
        found, done = read(path, dayfirst=dayfirst), 0
        while batch := list(islice(found, _AT_ONCE)):
            with self._tables.database.transaction(durable=True):
                for each in batch:
                    self._take(each)
            done += len(batch)
            self._bank.emit(Progress("Reading", done, 0, "items"))
        with self._tables.database.transaction(durable=True):
            for document in self._tables.items.documents_under(f"{well_formed(str(path.resolve()))}{os.sep}"):
                if not Path(document).exists() and "\ufffd" not in document:
                    self._finish(document)
            self._link()
        self._bank.emit(Progress("Reading", done, done, "items"))
        while self._bank.extract() is not None:
            pass
        self._bank.embed_backlog(lambda: True)
        return self._report

    def _take(self, found: Read) -> None:
        if isinstance(found, Finished):
            self._finish(found.document)
        elif isinstance(found, Problem):
            self._report.problems.append(f"{found.where}: {found.reason}")
        else:
            try:
                self._restore(found) if isinstance(found, Exported) else self._keep(found)
            except (UsageError, msgspec.ValidationError) as error:
                self._report.problems.append(f"{found.where}: {one_line(str(error), 300)}")

    def _keep(self, entry: Entry) -> None:
        self._seen.setdefault(entry.document, set()).add(entry.key)
        row = self._row(entry)._replace(document=entry.document, part=entry.key)
        earlier = self._tables.items.of_document(entry.document, entry.key)
        earlier = earlier or [
            same
            for same in self._tables.items.with_fingerprint(row.fingerprint or "")
            if same.status != "superseded"
        ]
        row = self._update(earlier[-1], row) if earlier else self._add(row)
        for name in entry.names:
            self._named.setdefault(name, row.number)
        if row.kind == "note":
            self._wiki_links[row.number] = entry.links

    def _row(self, entry: Entry) -> ItemRow:
        shared = {
            name: getattr(entry, name) for name in ("session", "speaker", "at", "ref", "outcome", "tags")
        }
        if entry.kind == "episode":
            return episode_row(shared | {"text": entry.text})
        row = memory_row(entry.text, entry.kind, confirmed=self._confirm, origin="import", **shared)
        return with_claim(row)

    def _add(self, row: ItemRow) -> ItemRow:
        self._report.added += 1
        if row.kind != "episode":
            return self._statements.keep(row)
        (row,) = self._tables.add([row])
        if self._extract and row.origin == "user":
            self._tables.jobs.add("rules", row.number)
        return row

    def _update(self, old: ItemRow, new: ItemRow) -> ItemRow:
        is_own = (old.document, old.part) == (new.document, new.part)
        if not is_own or old.kind == "episode" or (old.text, old.tags) == (new.text, new.tags):
            self._report.unchanged += 1
        else:
            self._report.updated += 1
            if old.text != new.text:  # what was confirmed is not what the file says now
                status = "rejected" if old.status == "rejected" else "pending"
                old = self._tables.items.change(old, status=status, certainty=0.7, until=None)
                old = self._statements.reword(self._tables.items.change(old, at=new.at), new.text, new.kind)
            old = self._tables.items.change(old, tags=new.tags, ref=new.ref)
        return self._statements.confirm(old) if new.status == "confirmed" and old.status == "pending" else old

    def _restore(self, found: Exported) -> None:
        if found.fields["troth"] != 1:
            raise UsageError("It was written by a newer troth. Update troth to import it.")
        try:
            line = msgspec.convert(found.fields, ExportLine)
        except UnicodeEncodeError as error:
            raise UsageError("A name or a date in it holds half a character. Export it again.") from error
        given = {name: getattr(line, name) for name in ("session", "speaker", "at", "ref", "outcome", "tags")}
        row = (
            episode_row(given | {"text": line.text})
            if line.kind == "episode"
            else memory_row(line.text, line.kind, deny=line.deny, ask=line.ask, **given)
        )
        is_vouched_for = line.status == "confirmed"
        if earlier := self._tables.items.get(well_formed(line.id)):
            self._report.unchanged += 1
            if is_vouched_for and self._confirm and earlier.status == "pending" and earlier.text == line.text:
                self._statements.confirm(earlier)
            return
        texts: dict[str, Any] = {
            name: (value := getattr(line, name)) and well_formed(value)
            for name in ("id", "workspace", "document", "part", "source")
        }
        row = row._replace(
            **texts,
            **{name: getattr(line, name) for name in ("status", "origin", "certainty", "strength", "votes")},
            until=timestamp(line.until, "until"),
            learnt_at=timestamp(line.learnt_at, "learnt_at") or row.learnt_at,
            used_at=timestamp(line.used_at, "used_at"),
            repeated_at=timestamp(line.repeated_at, "repeated_at"),
            is_extracted=line.is_extracted,
        )
        if not self._confirm and row.kind != "episode":
            row = row._replace(certainty=min(row.certainty, 0.99))
        if is_vouched_for and not self._confirm:
            row = row._replace(status="pending")
            self._report.unconfirmed += 1
        is_summary = row.is_extracted and row.outcome is not None
        row = row if is_summary else with_claim(row)
        if self._merges and row.kind != "episode" and row.status in CURRENT and not is_summary:
            if self._statements.keep(row).id != row.id:
                self._report.unchanged += 1
                return
            row = self._tables.row(row.id)
        else:
            (row,) = self._tables.add([row])
        self._report.added += 1
        self._links += [(row.number, link) for link in line.links]

    def _finish(self, document: str) -> None:
        seen = self._seen.pop(document, set())
        for row in self._tables.items.of_document(document):
            if (
                row.part not in seen
                and row.origin == "import"
                and (row.kind == "note" or row.status == "pending")
            ):
                self._tables.delete(row)
                self._report.removed += 1

    def _link(self) -> None:
        tables = self._tables
        for link in tables.links.leaving(self._wiki_links, "wiki"):
            was_target_read = link.target in self._wiki_links
            if was_target_read or not self._wiki_links[link.item]:
                tables.links.remove(link)
        for number, names in self._wiki_links.items():
            for target in {self._named.get(name, number) for name in names} - {number}:
                tables.links.add(LinkRow(number, target, "wiki"))
        for number, exported in self._links:
            if row := tables.items.get(well_formed(exported.target)):
                tables.links.add(LinkRow(number, row.number, exported.relation, well_formed(exported.quote)))
