"""Times as programs are given them: RFC 3339, in UTC. Inside troth they are seconds since the epoch."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def time_text(seconds: float) -> str:
    return moment(seconds).isoformat().replace("+00:00", "Z")


def seconds_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def is_time(field: str) -> bool:
    return field == "at" or field.endswith(("_at", "_until"))


def with_times(record: Mapping[str, Any]) -> dict[str, Any]:
    """Its own fields that are named as times become text. What they nest may be the user's, and stays."""
    return {
        name: time_text(value) if is_time(name) and isinstance(value, int | float) else value
        for name, value in record.items()
    }
