"""OB1's routes. A workspace is a bank, and only a write-back makes one."""

from collections.abc import Callable

import msgspec
from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from troth.frontends.http.errors import OB1_PREFIX, Refusal
from troth.frontends.http.ob1 import shapes
from troth.frontends.http.ob1.reading import Invalid, from_body, from_query
from troth.frontends.http.ob1.shapes import Json
from troth.frontends.http.service import Service, bank_for, require
from troth.memory.bank import Bank
from troth.memory.ob1 import recalling, traces
from troth.memory.ob1.memories import Memories, no_such_memory, workspace_of
from troth.memory.ob1.requests import Listing, Recall, Review, Usage, Writeback
from troth.memory.ob1.reviewing import OwnersAct, Reviewing
from troth.memory.ob1.screening import Screen, Unsafe
from troth.memory.ob1.writing import Writing, checked_statements
from troth.store.items import has_bank_named
from troth.store.keys import Key, Role
from troth.trust.audit import Audit, digest_of
from troth.trust.keys import has_bank

router = APIRouter(prefix=OB1_PREFIX, include_in_schema=False)  # OB1 describes them


class _Call:
    def __init__(self, request: Request, body: bytes) -> None:
        self.request, self.body = request, body
        self.service: Service = request.app.state.service
        self.key: Key = request.scope["key"]
        self.is_owner = self.key.role == "owner"
        self.id: str = request.path_params.get("id", "")

    def bank(self, workspace: str) -> Bank:
        return self.service.memory(bank_for(self.key, workspace)).bank

    def existing_bank(self, workspace: str) -> Bank | None:
        exists = has_bank_named(self.service.reader, bank_for(self.key, workspace))
        return self.bank(workspace) if exists else None

    def bank_of_memory(self) -> Bank:
        workspace = workspace_of(self.service.reader, self.id)
        if workspace is None or not has_bank(self.key, workspace):
            raise no_such_memory(self.id)
        return self.bank(workspace)

    def trace(self) -> traces.Ob1Trace:
        trace = traces.find_trace(self.service.reader, self.id)
        if trace is None or not has_bank(self.key, trace.request.workspace_id):
            raise traces.no_such_trace(self.id)
        return trace

    def listing(self) -> Listing:
        if self.request.method == "POST":
            return from_body(self.body, Listing, "list")
        return from_query(self.request.query_params, Listing)


_Handler = Callable[[_Call], Json]


def _route(method: str, path: str, role: Role) -> Callable[[_Handler], _Handler]:
    def add(handler: _Handler) -> _Handler:
        async def endpoint(request: Request) -> Response:
            require(request.scope["key"], role)
            status, body = await run_in_threadpool(_answer, handler, _Call(request, await request.body()))
            return Response(msgspec.json.encode(body), status, media_type="application/json")

        router.add_api_route(path, endpoint, methods=[method])
        return handler

    return add


def _answer(handler: _Handler, call: _Call) -> tuple[int, Json]:
    try:
        return 200, handler(call)
    except Invalid as error:
        return 400, {"error": str(error), "details": error.details}
    except Unsafe as error:  # clients match on this text
        unsafe = [{"reason": reason, "memory_type": type} for reason, type in error.findings]
        return 422, {"error": "Unsafe write-back blocked", "unsafe": unsafe, "fix": str(error)}
    except OwnersAct as error:
        raise Refusal(403, str(error)) from None


@_route("GET", "/health", "reader")
def health(call: _Call) -> Json:
    return {"ok": True, "service": "agent-memory-api", "version": "0.1.0"}


@_route("POST", "/recall", "reader")
def recall(call: _Call) -> Json:
    request = from_body(call.body, Recall, "recall")
    if bank := call.existing_bank(request.workspace_id):
        id, found = recalling.recall(bank, request)
    else:
        id, found = traces.save_recall_from_no_bank(call.service.writer, request), []
    if found:
        served = [digest_of(memory.item.text) for memory in found]
        Audit(call.service.writer).add("memory", key=call.key.id, served=served)
    return {
        "schema_version": shapes.response_version(request.schema_version),
        "request_id": id,
        "memories": [shapes.nested(memory, request.workspace_id) for memory in found],
    }


@_route("POST", "/writeback", "agent")
def write_back(call: _Call) -> Json:
    request = from_body(call.body, Writeback, "write-back")
    statements = checked_statements(request.memory_payload, Screen(call.service.settings))
    kept = Writing(call.bank(request.workspace_id), request, call.is_owner).keep(statements)
    return {
        "schema_version": shapes.response_version(request.schema_version),
        "memories": [shapes.nested(memory, request.workspace_id) for memory in kept],
    }


@_route("POST", "/recall/{id}/usage", "agent")
def report_usage(call: _Call) -> Json:
    usage, trace = from_body(call.body, Usage, "usage"), call.trace()
    if trace.asked.returned:
        traces.report_usage(call.bank(trace.request.workspace_id), trace.id, usage)
    return {"ok": True}


@_route("GET", "/memories/review", "reader")
@_route("POST", "/memories/review", "reader")
def review_queue(call: _Call) -> Json:
    request = call.listing()
    bank = call.existing_bank(request.workspace_id)
    found = Memories(bank.tables).queue(request.project_id) if bank else []
    return {"memories": [shapes.nested(memory, request.workspace_id) for memory in found]}


@_route("GET", "/memories", "reader")
@_route("POST", "/memories/list", "reader")
def list_memories(call: _Call) -> Json:
    request = call.listing()
    bank = call.existing_bank(request.workspace_id)
    found = Memories(bank.tables).listed(request) if bank else []
    return {
        "memories": [shapes.nested(memory, request.workspace_id) for memory in found],
        "count": len(found),
    }


@_route("GET", "/memories/{id}", "reader")
def inspect_memory(call: _Call) -> Json:
    tables = call.bank_of_memory().tables
    return {"memory": shapes.inspected(Memories(tables).get(call.id), tables.bank)}


@_route("PATCH", "/memories/{id}/review", "agent")
def review_memory(call: _Call) -> Json:
    request, bank = from_body(call.body, Review, "review"), call.bank_of_memory()
    return {
        "memory": shapes.flat(Reviewing(bank, request, call.is_owner).apply_to(call.id), bank.tables.bank)
    }


@_route("GET", "/recall-traces/{id}", "reader")
def get_trace(call: _Call) -> Json:
    trace = call.trace()
    ids = [each.item for each in trace.asked.returned]
    found = Memories(call.bank(trace.request.workspace_id).tables).of_items(ids) if ids else []
    return shapes.traced(trace, found)
