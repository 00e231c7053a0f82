"""Digests of what other agents handed in, so that a second delivery cannot bring back what was erased."""

from troth.store.database import Database
from troth.store.items import bank_number


def is_first_time(database: Database, bank: str, digest: str) -> bool:
    sql = "INSERT INTO taken_in VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING 1"
    return bool(database.value(sql, bank_number(database, bank), digest))
