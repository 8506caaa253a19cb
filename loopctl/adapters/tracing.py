"""A run's events as one OpenTelemetry trace, in the GenAI conventions."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from loopctl import __version__, events
from loopctl.text import digest

_EXPORT_SECONDS = 3  # the usual ten would be added to every run while the collector is down
_TIMEOUTS = ("OTEL_EXPORTER_OTLP_TIMEOUT", "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT")
_PROVIDERS = {"bedrock": "aws.bedrock", "azure": "azure.ai.openai", "vertex_ai": "gcp.vertex_ai"} | {
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


class _Ids(RandomIdGenerator):
    """The trace's id follows from the run's, so that a resumed run stays in its trace."""

    run = ""

    def generate_trace_id(self) -> int:
        return int(digest(self.run)[:32], 16)


class _Exporter(OTLPSpanExporter):
    has_failed = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        self.has_failed |= result != SpanExportResult.SUCCESS
        return result


@dataclass
class _Track:
    """The run, or one of its items."""

    span: Span
    turn: Span | None = None
    busy_since: int | None = None

    def end_turn(self) -> None:
        if self.turn:
            self.turn.end()
        self.turn = None


class Tracer:
    def __init__(self) -> None:
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL + 1)
        resource = Resource.create({"service.version": __version__})
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "loopctl"}))
        self._ids = _Ids()
        self._exporter = _Exporter(timeout=None if any(map(os.getenv, _TIMEOUTS)) else _EXPORT_SECONDS)
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(self._exporter))
        self._tracer = self._provider.get_tracer("loopctl", __version__)
        self._tracks: dict[str, _Track] = {}
        capture = os.getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
        self._with_text = capture.lower() in ("true", "span_only", "span_and_event")

    def close(self) -> bool:
        """Whether everything reached the collector."""
        for item in reversed([*self._tracks]):
            self._end(item, "error", "")
        self._provider.shutdown()
        return not self._exporter.has_failed

    def __call__(self, event: events.Event, item: str = "") -> None:
        if isinstance(event, events.AboutItem):
            return self(event.event, event.item)
        if isinstance(event, events.RunStarted):
            return self._begin(event)
        if isinstance(event, events.ItemStarted) and "" in self._tracks:
            self._tracks[item] = _Track(self._child(self._tracks[""].span, "item", {"loopctl.item": item}))
        if track := self._tracks.get(item):
            self._follow(event, item, track)
        return None

    def _begin(self, event: events.RunStarted) -> None:
        self._ids.run = event.run
        about = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": "loopctl",
            "gen_ai.agent.name": event.loop,
            "gen_ai.conversation.id": event.run,
        }
        self._tracks[""] = _Track(
            self._tracer.start_span(f"invoke_agent {event.loop}", Context(), attributes=about)
        )

    def _follow(self, event: events.Event, item: str, track: _Track) -> None:
        match event:
            case events.Busy():
                track.busy_since = time.time_ns()
            case events.TurnStarted():
                track.end_turn()
                track.turn = self._child(track.span, "turn", {"loopctl.turn": event.number})
            case events.ModelCalled():
                self._model_call(track, event)
            case events.ToolUsed():
                about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": event.tool}
                about |= {"loopctl.role": event.role, **self._text("loopctl.tool.subject", event.subject)}
                self._step(track, f"execute_tool {event.tool}", about, "tool_error" if event.failed else None)
            case events.Judged(verdict=verdict):
                found = {
                    "gen_ai.evaluation.name": verdict.name,
                    "gen_ai.evaluation.score.label": verdict.verdict,
                    "loopctl.check.kind": verdict.kind,
                    "loopctl.check.baseline": event.baseline,
                    **self._text("gen_ai.evaluation.explanation", verdict.reason),
                }
                error = "could_not_verify" if verdict.verdict == "error" else None
                self._step(track, f"check {verdict.kind}", found, error, verdict.seconds)
            case events.Delivered(effect=effect):
                track.end_turn()
                about = {"loopctl.effect.status": effect.status, "loopctl.effect.target": effect.target}
                error = effect.status if effect.status in ("failed", "unknown") else None
                self._step(track, f"effect {effect.kind}", about, error)
            case events.ItemEnded():
                self._end(item, event.outcome, event.reason)
            case events.RunEnded():
                track.span.set_attributes(
                    {"loopctl.run.cost_usd": event.cost_usd, "loopctl.turns": event.turns}
                )
                track.span.set_attributes({"loopctl.breaker": event.breaker} if event.breaker else {})
                self._end(item, event.outcome, event.reason)

    def _model_call(self, track: _Track, call: events.ModelCalled) -> None:
        provider, _, model = call.model.partition("/") if "/" in call.model else ("", "", call.model)
        if call.model.startswith("script:"):
            provider, model = "script", "scripted replies"
        about: dict[str, Any] = {
            "gen_ai.operation.name": call.operation,
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider or model),
            "gen_ai.agent.name" if call.operation == "invoke_agent" else "gen_ai.request.model": model,
            "loopctl.role": call.role,
            "loopctl.cost_usd": call.cost_usd,
        }
        if usage := call.usage:
            about |= {
                "gen_ai.usage.input_tokens": usage.input,
                "gen_ai.usage.output_tokens": usage.output,
                "gen_ai.usage.cache_read.input_tokens": usage.cached_input,
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
            }
        error = "no_reply" if call.failed else None
        self._step(track, f"{call.operation} {model}", about, error, call.seconds, SpanKind.CLIENT)

    def _step(
        self,
        track: _Track,
        name: str,
        about: dict[str, Any],
        error: str | None,
        seconds: float | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> None:
        """Events come when a step is over. It began `seconds` ago, or when the run last said it was busy."""
        began = track.busy_since if seconds is None else time.time_ns() - int(seconds * 1e9)
        track.busy_since = None
        _finish(self._child(track.turn or track.span, name, about, start_time=began, kind=kind), error)

    def _child(self, parent: Span, name: str, about: dict[str, Any], **options: Any) -> Span:
        return self._tracer.start_span(name, set_span_in_context(parent), attributes=about, **options)

    def _end(self, item: str, outcome: str, reason: str) -> None:
        track = self._tracks.pop(item)
        track.end_turn()
        track.span.set_attributes({"loopctl.outcome": outcome, **self._text("loopctl.reason", reason)})
        _finish(track.span, outcome if outcome in ("error", "stopped") else None)

    def _text(self, key: str, text: str) -> dict[str, str]:
        """What a model wrote or read."""
        return {key: text} if self._with_text else {}


def _finish(span: Span, error: str | None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end()
