"""Keeping a statement: a repeat strengthens, a change supersedes, and a doubt goes to review."""

import time

from troth.memory.items import CURRENT
from troth.memory.learn.claims import Claim, claim_of
from troth.memory.tables import Tables
from troth.store.items import ItemRow
from troth.store.links import LinkRow, Relation

_CERTAINTY = {"user": 0.8, "import": 0.7, "model": 0.6, "outside": 0.3}
_CAN_CHANGE = ("fact", "preference", "rule", "decision")
_MOST_TRUSTED_FIRST = ("user", "import", "model", "outside")


def with_claim(row: ItemRow) -> ItemRow:
    if row.kind in ("episode", "note"):
        return row
    claim = claim_of(row.text, row.speaker)
    return row._replace(fingerprint=claim.fingerprint, slot=claim.slot if row.kind in _CAN_CHANGE else None)


class Statements:
    """Every method runs inside the caller's transaction."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._items = tables.items
        self._links = tables.links

    def keep(self, row: ItemRow, source: ItemRow | None = None, quote: str = "") -> ItemRow:
        """The row as stored, or the earlier one that says the same. That one may be rejected."""
        row = with_claim(row)._replace(certainty=1 if row.status == "confirmed" else _CERTAINTY[row.origin])
        claim = claim_of(row.text, row.speaker)
        same = self._same_as(row, claim)
        if same and (same.fingerprint == row.fingerprint or row.is_extracted or not _is_guess(same)):
            return self._repeat(same, row, source, quote)
        (row,) = self._tables.add([row])
        if source:
            self._links.add(LinkRow(row.number, source.number, "source", quote))
        if same:  # a person's own wording takes the place of an extracted one
            for link in self._links.leaving([same.number]):
                relation: Relation = "restates" if link.relation == "source" else link.relation
                self._links.add(LinkRow(row.number, link.target, relation))
            self._tables.delete(same)
        return self.settle(row)

    def settle(self, row: ItemRow, has_last_word: bool = False) -> ItemRow:
        """Weigh a current memory against those that it contradicts."""
        claim = claim_of(row.text, row.speaker)
        for other in self._in_slot(row):
            earlier, later = (
                (other, row) if has_last_word or _last_said(row) >= _last_said(other) else (row, other)
            )
            earlier_claim = claim_of(earlier.text, earlier.speaker)
            if not (claim if later is row else claim_of(other.text, other.speaker)).contradicts(
                earlier_claim
            ):
                continue
            if _may_replace(later, earlier, earlier_claim):
                superseded = self._supersede(earlier, later)
                if earlier is row:
                    return superseded
            else:
                self._links.add(LinkRow(later.number, earlier.number, "conflicts"))
        return row

    def confirm(self, row: ItemRow) -> ItemRow:
        self._set_sources(row, "superseded", "pending", None)
        row = self._items.change(row, status="confirmed", certainty=1, until=None)
        return self.settle(row, has_last_word=True)

    def reject(self, row: ItemRow) -> ItemRow:
        """What this had replaced is current again, and the words that it came from are not recalled."""
        was_current = row.status in CURRENT
        row = self._items.change(row, status="rejected")
        self._set_sources(row, "pending", "rejected", None, only_direct=True)
        self._drop_conflicts(row)
        for link in self._links.leaving([row.number], "replaces") if was_current else ():
            self._links.remove(link)
            for old in self._items.numbered([link.target]).values():
                if old.status == "superseded":
                    self._set_sources(old, "superseded", "pending", None)
                    status = "confirmed" if old.certainty == 1 else "pending"
                    self._items.change(old, status=status, until=None)
        return row

    def reword(self, row: ItemRow, text: str, kind: str) -> ItemRow:
        new = with_claim(row._replace(text=text, kind=kind, fingerprint=None, slot=None))
        if new.fingerprint != row.fingerprint:
            self._set_sources(row, "pending", "superseded", time.time())
        self._drop_conflicts(row)
        fields = {"fingerprint": new.fingerprint, "slot": new.slot, "is_extracted": False}
        row = self._tables.rewrite(row, text=text, kind=kind, **fields)
        return self.settle(row, has_last_word=True) if row.status in CURRENT else row

    def _same_as(self, row: ItemRow, claim: Claim) -> ItemRow | None:
        for other in self._items.with_fingerprint(row.fingerprint) if row.fingerprint else ():
            is_same_event = row.outcome is None or other.session == row.session
            is_from_its_time = other.until is None or row.at < other.until
            if (
                (other.workspace, other.outcome) == (row.workspace, row.outcome)
                and is_same_event
                and is_from_its_time
            ):
                return other
        restated = (
            other for other in self._in_slot(row) if claim.restates(claim_of(other.text, other.speaker))
        )
        return next(restated, None)

    def _repeat(self, same: ItemRow, row: ItemRow, source: ItemRow | None, quote: str) -> ItemRow:
        if row.status == "confirmed":
            if row.kind != "fact":  # which is also what a caller gets by saying nothing
                same = self._items.change(same, kind=row.kind)
            same = self.confirm(same)
        if same.status == "rejected" or (row.origin == "outside" and same.origin != "outside"):
            return same
        is_new_evidence = row.origin in ("user", "import")  # a model that repeats a memory has only read it
        if source and is_new_evidence:
            is_new_evidence = self._links.add(LinkRow(same.number, source.number, "source", quote))
        tags = "\n".join(dict.fromkeys(filter(None, (same.tags + row.tags).split("\n"))))
        same = self._items.change(
            same,
            tags=tags and f"\n{tags}\n",
            is_extracted=same.is_extracted and (row.is_extracted or row.origin == "model"),
            origin=min(same.origin, row.origin, key=_MOST_TRUSTED_FIRST.index),
        )
        if not is_new_evidence:
            return same
        certainty = same.certainty if same.certainty == 1 else min(0.99, 1 - (1 - same.certainty) / 2)
        return self._items.change(
            same, strength=same.strength + 1, certainty=certainty, repeated_at=max(_last_said(same), row.at)
        )

    def _in_slot(self, row: ItemRow) -> list[ItemRow]:
        held = self._items.in_slots([row.slot]) if row.slot else []
        return [other for other in held if other.number != row.number and other.workspace == row.workspace]

    def _supersede(self, old: ItemRow, new: ItemRow) -> ItemRow:
        until = next((at for at in (new.at, _last_said(new)) if at >= old.at), time.time())
        self._drop_conflicts(old)
        self._links.add(LinkRow(new.number, old.number, "replaces"))
        self._set_sources(old, "pending", "superseded", until)
        return self._items.change(old, status="superseded", until=until)

    def _set_sources(
        self, row: ItemRow, was: str, status: str, until: float | None, only_direct: bool = False
    ) -> None:
        relations: list[Relation] = ["source"] if only_direct else ["source", "restates"]
        if row.kind in ("lesson", "procedure") and row.is_extracted:
            return  # the outcomes that it sums up still happened
        for source in self._items.numbered(
            link.target for link in self._links.leaving([row.number], *relations)
        ).values():
            if source.kind == "episode" and source.status == was:
                self._items.change(source, status=status, until=until)

    def _drop_conflicts(self, row: ItemRow) -> None:
        for link in (
            *self._links.leaving([row.number], "conflicts"),
            *self._links.reaching([row.number], "conflicts"),
        ):
            self._links.remove(link)


def _last_said(row: ItemRow) -> float:
    return max(row.at, row.repeated_at or row.at)


def _is_guess(row: ItemRow) -> bool:
    return row.is_extracted and row.status == "pending"


def _may_replace(later: ItemRow, earlier: ItemRow, earlier_claim: Claim) -> bool:
    if later.status == "confirmed":
        return earlier_claim.is_whole
    is_trusted = later.origin != "outside" or earlier.origin == "outside"
    return is_trusted and earlier.status != "confirmed" and earlier_claim.is_whole
