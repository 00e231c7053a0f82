"""Memories and traces in the shapes that OB1's clients read."""

import hashlib
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from troth.memory.ob1.memories import Ob1Memory
from troth.memory.ob1.traces import Ob1Trace

Json = dict[str, Any]

_CREATORS = {"user": "user", "import": "import", "model": "agent", "outside": "agent"}
_SIMILARITY = {"high": 0.9, "medium": 0.6, "low": 0.3}


def response_version(request_version: str) -> str:
    return request_version.replace(".v1", "_response.v1")


def nested(memory: Ob1Memory, workspace: str) -> Json:
    """As recall, a write-back and the lists give it."""
    item, side = memory.item, memory.side
    return {
        "memory_id": memory.id,
        "summary": memory.summary,
        "content": item.text,
        "source": {"kind": "agent_memory", "uri": None, "title": memory.summary, "timestamp": _time(item.at)},
        "provenance": {
            "status": memory.provenance,
            "confidence": memory.confidence,
            "created_by": _creator(memory),
            "model": memory.of_run("model"),
            "runtime": memory.of_run("runtime"),
        },
        "scope": {
            "workspace_id": workspace,
            "project_id": side.project,
            "channel_id": side.channel,
            "visibility": side.visibility,
        },
        "use_policy": memory.policy,
        "freshness": _freshness(memory),
        "related_artifacts": [],
    }


def flat(memory: Ob1Memory, workspace: str) -> Json:
    item, side, details, given = memory.item, memory.side, memory.details, memory.details.given
    return {
        "id": memory.id,
        "thought_id": None,
        "workspace_id": workspace,
        "project_id": side.project,
        "channel_kind": given.channel_kind,
        "channel_id": side.channel,
        "channel_thread_id": given.channel_thread_id,
        "visibility": side.visibility,
        "memory_type": side.memory_type,
        "summary": memory.summary,
        "content": item.text,
        "lifecycle_status": memory.standing.lifecycle,
        "provenance_status": memory.provenance,
        "review_status": memory.standing.review,
        "confidence": memory.confidence,
        "created_by": _creator(memory),
        "runtime_name": memory.of_run("runtime"),
        "runtime_version": given.runtime_version,
        "provider": memory.of_run("provider"),
        "model": memory.of_run("model"),
        "task_id": memory.of_run("task"),
        "flow_id": given.flow_id,
        **msgspec.structs.asdict(memory.policy),
        **_freshness(memory),
        "updated_at": _time(details.reviewed_at or item.learnt_at),
        "idempotency_key": given.idempotency_key,
        "content_hash": hashlib.sha256(f"{side.memory_type}:{item.text}".encode()).hexdigest(),
        "metadata": {
            "troth_id": item.id,
            "source_refs": given.source_refs,
            "models_used": given.models_used,
            "retention": details.retention,
            "writeback_schema_version": details.schema_version,
        },
    }


def inspected(memory: Ob1Memory, workspace: str) -> Json:
    sources = [
        {"source_kind": each.kind, "uri": each.uri, "title": each.title, "source_timestamp": each.timestamp}
        for each in memory.details.given.source_refs
    ]
    return flat(memory, workspace) | {
        "agent_memory_source_refs": _as_children(memory, "source", sources),
        "agent_memory_artifacts": _as_children(memory, "artifact", _artifacts(memory)),
    }


def traced(trace: Ob1Trace, memories: Sequence[Ob1Memory]) -> Json:
    request, at = trace.request, _time(trace.recall.at.timestamp())
    ranks, by_id = {rank.id: rank for rank in trace.recall.ranks}, {each.id: each for each in memories}
    head = {
        "id": trace.id,
        "request_id": trace.id,
        "workspace_id": request.workspace_id,
        "project_id": request.project_id,
        "runtime_name": request.runtime.name,
        "runtime_version": request.runtime.version,
        "task_id": request.task_id,
        "flow_id": request.flow_id,
        "channel_kind": request.channel.kind,
        "channel_id": request.channel.id,
        "query": request.query,
        "schema_version": request.schema_version,
        "request_payload": request,
        "response_policy": {
            "max_items": request.limits.max_items,
            "include_unconfirmed": request.scope.include_unconfirmed,
        },
        "created_at": at,
    }
    items = [
        {
            "id": _child_id(trace.id, each.memory_id),
            "trace_id": trace.id,
            "memory_id": each.memory_id,
            "rank": place,
            "similarity": _SIMILARITY[ranks[each.item].confidence],
            "ranking_score": ranks[each.item].score,
            "returned": True,
            "used": ranks[each.item].used,
            "ignored_reason": each.ignored_reason,
            "use_policy_snapshot": each.policy,
            "created_at": at,
            "agent_memories": flat(by_id[each.memory_id], request.workspace_id),
        }
        for place, each in enumerate(trace.asked.returned, 1)
        if each.memory_id in by_id
    ]
    return {"trace": head, "items": items}


def _artifacts(memory: Ob1Memory) -> list[Json]:
    """Read from the text, which is the only copy."""
    heading, _, uri = memory.item.text.rpartition("\n")
    if memory.side.memory_type != "artifact_reference" or not heading:
        return []
    kind, _, description = heading.partition(": ")
    return [{"artifact_kind": kind, "uri": uri, "description": None if description == uri else description}]


def _as_children(memory: Ob1Memory, what: str, rows: list[Json]) -> list[Json]:
    shared: Json = {"memory_id": memory.id, "metadata": {}, "created_at": _time(memory.item.learnt_at)}
    return [{"id": _child_id(memory.id, f"{what}{at}"), **shared, **row} for at, row in enumerate(rows)]


def _child_id(parent: str, name: str) -> str:
    return str(uuid.uuid5(uuid.UUID(parent), name))


def _creator(memory: Ob1Memory) -> str:
    return "import" if memory.details.provenance == "imported" else _CREATORS[memory.item.origin]


def _freshness(memory: Ob1Memory) -> Json:
    return {
        "created_at": _time(memory.item.learnt_at),
        "last_confirmed_at": _time(memory.details.confirmed_at),
        "stale_after": _time(memory.side.stale_after),
    }


def _time(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
