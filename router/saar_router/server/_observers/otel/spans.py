"""Makes a turn's spans after its end, from what it recorded, so the request path knows of none."""

import time
from urllib.parse import urlsplit

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from saar_router.memory._ledger.trace import Trace
from saar_router.server._observers.result import Answer, PoolCall, TurnResult

_Attributes = dict[str, str | bool | int | float | None]

# Where the conventions' name for a provider is not its own in lower case.
_PROVIDERS = {
    "azureopenai": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "foundry": "azure.ai.inference",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "moonshot": "moonshot_ai",
    "xai": "x_ai",
}
_NS_PER_MS = 1_000_000


class Spans:
    def __init__(self) -> None:
        resource = Resource.create({SERVICE_NAME: "saar"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("saar")
        self._propagator = TraceContextTextMapPropagator()

    def close(self) -> None:
        self._provider.shutdown()

    def observe(self, turn: TurnResult) -> None:
        trace, ended = turn.trace, time.time_ns()
        began = ended - round(trace.latency_ms * _NS_PER_MS)
        parent = self._propagator.extract({"traceparent": trace.traceparent}, Context())
        # A client can ask for any model, and a span's name must come from a small set.
        name = f"route {trace.decision or trace.pool}".rstrip()
        span = self._tracer.start_span(name, parent, SpanKind.SERVER, start_time=began)
        if not span.is_recording():
            return
        inside = set_span_in_context(span)
        for call in turn.calls:
            attempt = self._tracer.start_span(
                f"{_operation(trace)} {call.choice.pool.spec.model}",
                inside,
                SpanKind.CLIENT,
                start_time=began + round(call.began_ms * _NS_PER_MS),
            )
            attributes, error = _of_call(trace, call), call.error
            if call.ended_ms is None:
                attributes |= _of_answer(trace, call, turn.answer) if turn.answer else {}
                error = trace.error
            at = ended if call.ended_ms is None else began + round(call.ended_ms * _NS_PER_MS)
            _end(attempt, attributes, error, at)
        _end(span, _of_turn(trace), trace.error, ended)


def _end(span: Span, attributes: _Attributes, error: str | None, at: int) -> None:
    attributes["error.type"] = error
    span.set_attributes({k: v for k, v in attributes.items() if v is not None and v != ""})
    if error:
        span.set_status(StatusCode.ERROR)
    span.end(at)


def _operation(trace: Trace) -> str:
    return {"embeddings": "embeddings", "completions": "text_completion"}.get(trace.api, "chat")


def _of_turn(trace: Trace) -> _Attributes:
    """No token counts, which a backend would add to those of the attempt."""
    return {
        "gen_ai.request.model": trace.requested_model,
        "gen_ai.conversation.id": trace.session_id,
        "http.response.status_code": trace.status,
        "saar.replay_id": trace.id,
        "saar.caller": trace.caller,
        "saar.decision": trace.decision,
        "saar.pool": trace.pool,
        "saar.reason": str(trace.reason),
        "saar.locked": trace.locked,
        "saar.switched": trace.switched,
        "saar.queue.wait_ms": sum(stop.waited_ms for stop in trace.queue) or None,
        "saar.cost": trace.cost,
    }


def _of_call(trace: Trace, call: PoolCall) -> _Attributes:
    pool, address = call.choice.pool, urlsplit(call.choice.replica.url)
    provider = str(pool.spec.external.provider or "") if pool.spec.external else "vllm"
    by_api = "anthropic" if call.api == "messages" else "openai"
    return {
        "gen_ai.operation.name": _operation(trace),
        "gen_ai.provider.name": _PROVIDERS.get(provider.lower(), provider.lower() or by_api),
        "gen_ai.request.model": pool.spec.model,
        "gen_ai.request.stream": trace.stream,
        "gen_ai.conversation.id": trace.session_id,
        "server.address": address.hostname,
        "server.port": address.port or (443 if address.scheme == "https" else 80),
        "saar.pool": pool.name,
    }


def _of_answer(trace: Trace, call: PoolCall, answer: Answer) -> _Attributes:
    first_chunk = trace.stream and trace.first_byte_ms
    return {
        "gen_ai.response.id": answer.passage.reply.response_id,
        "gen_ai.response.time_to_first_chunk": (
            (first_chunk - call.began_ms) / 1000 if first_chunk else None
        ),
        "gen_ai.usage.input_tokens": trace.prompt_tokens,
        "gen_ai.usage.output_tokens": trace.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": trace.cached_tokens,
        "gen_ai.usage.cache_write.input_tokens": trace.cache_creation_tokens or None,
        "saar.usage_estimated": trace.usage_estimated,
    }
