"""Prometheus metrics. No label holds a session's name or a model's words."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from troth.base import events
from troth.tools.registry import Registry

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 180, 600)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"troth_{name}", meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"troth_{name}_seconds", meaning, labels, registry=registry, buckets=_SECONDS)

        self._turns = counter("turns", "Turns, by how they ended.", "status")
        self._turn_seconds = seconds("turn", "From a turn's start to its end, or to a question.")
        self._model_seconds = seconds("model_call", "One call of the model.", "model")
        self._tokens = counter("tokens", "Tokens. Those cached are also among the prompt's.", "model", "kind")
        self._cost = counter("cost_dollars", "What the model cost, where prices are set.", "model")
        self._tools = counter("tool_calls", "Tool calls.", "tool", "status", "verification")
        self._malformed = counter("malformed_calls", "Calls that could not be read.")
        self._gate = counter("gate_decisions", "Calls that were allowed, asked about or denied.", "verdict")
        self._recalled = counter("recalled_memories", "Memories that went with a message.")
        self._recall_seconds = seconds("recall", "Recall for a message, where it found something.")
        self._requests = counter("http_requests", "Requests.", "method", "route", "status")
        self._prompt_tokens = self._cached_tokens = 0
        self.gauge(
            "cache_reuse_ratio",
            "Of all prompt tokens, the share cached.",
            lambda: self._cached_tokens / (self._prompt_tokens or 1),
        )
        for verdict in ("allow", "ask", "deny"):
            self._gate.labels(verdict)
        self._known_tools = {tool.name for tool in Registry().callable}
        self._began: dict[str, float] = {}

    def gauge(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"troth_{name}", meaning, registry=self._registry).set_function(value)

    def count_request(self, method: str, route: str, status: int) -> None:
        self._requests.labels(method, route, status).inc()

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted() | events.TurnResumed():
                self._began[event.session] = time.monotonic()
            case events.ModelCall():
                self._model_seconds.labels(event.model).observe(event.seconds)
                for kind in ("prompt", "cached", "completion"):
                    self._tokens.labels(event.model, kind).inc(max(0, getattr(event, f"{kind}_tokens")))
                self._cost.labels(event.model).inc(max(0, event.cost or 0))
                self._prompt_tokens += event.prompt_tokens
                self._cached_tokens += event.cached_tokens
            case events.MemoryRecalled():
                self._recalled.inc(len(event.ids))
                self._recall_seconds.observe(event.seconds)
            case events.MalformedCall():
                self._malformed.inc()
            case events.ToolCallStarted():
                self._gate.labels("allow").inc()
            case events.ToolCallResult():
                tool = event.tool if event.tool in self._known_tools else "unknown"
                self._tools.labels(tool, event.status, event.verification).inc()
                self._gate.labels("deny").inc(event.status == "denied")
            case events.ApprovalRequested():
                self._gate.labels("ask").inc()
                self._end(event, "waiting")
            case events.AssistantReply():
                self._end(event, "replied")
            case events.TurnFailed():
                self._end(event, event.reason)

    def _end(self, event: events.Event, status: str) -> None:
        self._turns.labels(status).inc()
        if getattr(event, "has_begun", True) and (began := self._began.pop(event.session, None)):
            self._turn_seconds.observe(time.monotonic() - began)
