"""OpenTelemetry spans under the GenAI conventions. They hold no prompt, argument or result."""

import os
import time
from dataclasses import dataclass, field

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from troth.base import events
from troth.base.version import VERSION

_OPERATION = "gen_ai.operation.name"


@dataclass
class _Open:
    turn: Span
    tools: dict[str, Span] = field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0


class Spans:
    def __init__(self) -> None:
        service = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or "troth", "service.version": VERSION}
        self._provider = TracerProvider(resource=Resource.create(service))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("troth", VERSION)
        self._open: dict[str, _Open] = {}

    def close(self) -> None:
        self._provider.shutdown()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.TurnStarted | events.TurnResumed):
            attributes = {
                _OPERATION: "invoke_agent",
                "gen_ai.agent.name": "troth",
                "troth.trace": event.trace,
            }
            span = self._tracer.start_span(
                "invoke_agent troth", attributes=attributes | {"gen_ai.conversation.id": event.session}
            )
            self._open[event.session] = _Open(span)
        elif current := self._open.get(event.session):
            if isinstance(event, events.ModelCall):
                self._add_model_call(current, event)
            elif isinstance(event, events.ToolCallStarted):
                current.tools[event.call] = self._start_tool(current, event.call, event.tool)
            elif isinstance(event, events.ToolCallResult):
                has_started = event.call in current.tools  # a refused call has not
                span = (
                    current.tools.pop(event.call)
                    if has_started
                    else self._start_tool(current, event.call, event.tool)
                )
                span.set_attribute("troth.verification", event.verification)
                _end(span, None if event.status == "ok" else event.status)
            elif isinstance(event, events.AssistantReply | events.ApprovalRequested | events.TurnFailed):
                self._end_turn(current, event)

    def _add_model_call(self, current: _Open, call: events.ModelCall) -> None:
        provider = {"gen_ai.provider.name": call.provider, "gen_ai.request.model": call.model}
        self._tracer.start_span(
            f"chat {call.model}",
            set_span_in_context(current.turn),
            SpanKind.CLIENT,
            start_time=time.time_ns() - int(call.seconds * 10**9),
            attributes={
                _OPERATION: "chat",
                **provider,
                "gen_ai.conversation.id": call.session,
                "gen_ai.usage.input_tokens": call.prompt_tokens,
                "gen_ai.usage.cache_read.input_tokens": call.cached_tokens,
                "gen_ai.usage.output_tokens": call.completion_tokens,
            },
        ).end()
        current.turn.set_attributes(provider)
        current.input_tokens += call.prompt_tokens
        current.output_tokens += call.completion_tokens

    def _start_tool(self, current: _Open, call: str, tool: str) -> Span:
        attributes = {_OPERATION: "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": call}
        return self._tracer.start_span(
            f"execute_tool {tool}", set_span_in_context(current.turn), attributes=attributes
        )

    def _end_turn(self, current: _Open, event: events.Event) -> None:
        failure = event.reason if isinstance(event, events.TurnFailed) else None
        if not getattr(event, "has_begun", True):  # a queued turn, not the one that runs
            return
        for span in current.tools.values():
            _end(span, failure)
        current.turn.set_attribute("gen_ai.usage.input_tokens", current.input_tokens)
        current.turn.set_attribute("gen_ai.usage.output_tokens", current.output_tokens)
        _end(self._open.pop(event.session).turn, failure)


def _end(span: Span, failure: str | None) -> None:
    if failure:
        span.set_attribute("error.type", failure)
        span.set_status(StatusCode.ERROR)
    span.end()
