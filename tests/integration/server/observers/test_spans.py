"""OpenTelemetry spans, as receivers get them from a real router."""

import fcntl
import os
import pty
import socket
import struct
import subprocess
import termios
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from demo.processes import free_port
from tests.support.backend import failure
from tests.support.conda import conda_bin
from tests.support.manifests import decision, pool
from tests.support.router import eventually

TRACE_ID, PARENT_ID = "1a" * 16, "2b" * 8


def exporting_to(port, **more):
    endpoint = f"http://127.0.0.1:{port}"
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "50", **more}


def ask(router, flags="01", **fields):
    headers = {
        "traceparent": f"00-{TRACE_ID}-{PARENT_ID}-{flags}",
        "x-session-id": "chat-7",
        "x-saar-demand": "0",
    }
    body = {"model": "auto", "messages": [{"role": "user", "content": "The secret plan"}]}
    return router.http.post("/v1/chat/completions", json=body | fields, headers=headers)


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


@pytest.fixture
def receiver():
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port, bodies
        server.shutdown()


def test_a_turn_and_its_attempts_join_the_clients_trace(new_router, new_backend, receiver):
    port, bodies = receiver
    small, large = new_backend(), new_backend()
    small.default = lambda seen: failure(500)
    pools = [pool("small", small, quality=0.5), pool("large", large, quality=0.9)]
    # Nothing is due before the end, so the spans show that a shutdown sends them.
    env = exporting_to(port, OTEL_BSP_SCHEDULE_DELAY="600000")
    router = new_router([*pools, decision("general", "small", "large")], env=env)
    trace = router.trace(ask(router, stream=True).raise_for_status())
    ask(router, flags="00").raise_for_status()
    router.close()

    (request,) = map(ExportTraceServiceRequest.FromString, bodies)
    failed, served, turn = request.resource_spans[0].scope_spans[0].spans
    assert attributes(request.resource_spans[0].resource)["service.name"] == "saar"
    assert (turn.name, turn.kind) == ("route general", Span.SPAN_KIND_SERVER)
    assert (turn.trace_id.hex(), turn.parent_span_id.hex()) == (TRACE_ID, PARENT_ID)
    assert attributes(turn)["saar.replay_id"] == trace["id"]
    assert failed.parent_span_id == served.parent_span_id == turn.span_id
    assert (failed.status.code, served.status.code) == (Status.STATUS_CODE_ERROR, 0)
    assert attributes(failed)["error.type"] == trace["failed_attempts"][0]["error"]
    assert "gen_ai.usage.input_tokens" not in attributes(failed)
    assert (served.name, served.kind) == (
        f"chat {pools[1]['spec']['model']}",
        Span.SPAN_KIND_CLIENT,
    )
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.conversation.id": "chat-7",
        "gen_ai.usage.input_tokens": trace["prompt_tokens"],
        "gen_ai.usage.output_tokens": trace["completion_tokens"],
        "server.address": "127.0.0.1",
    }
    assert expected.items() <= attributes(served).items()
    times = [turn.start_time_unix_nano]
    for span in (failed, served):
        times += [span.start_time_unix_nano, span.end_time_unix_nano]
    assert [*times, turn.end_time_unix_nano] == sorted([*times, turn.end_time_unix_nano])
    assert b"secret" not in bodies[0]


def test_the_collectors_own_receiver_takes_the_spans(new_router, new_backend, tmp_path):
    """otel-tui is the OpenTelemetry Collector with a screen, which lists what has arrived."""
    program, port = conda_bin("otel-tui", "otel-tui ==0.7.1") / "otel-tui", free_port()
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 250, 0, 0))
    os.set_blocking(screen, False)
    flags = ["--host", "127.0.0.1", "--http", port, "--grpc", free_port()]
    collector = subprocess.Popen(
        ["setsid", "--ctty", program, "--disable-internal-metrics", *map(str, flags)],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = bytearray()

    def shows(*texts):
        with suppress(BlockingIOError):
            shown.extend(os.read(screen, 2**16))
        return all(text in shown for text in texts)

    def listens():
        with closing(socket.socket()) as probe:
            return shows() and probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listens)
        manifests = [pool("small", new_backend()), decision("wanted-decision", "small")]
        router = new_router(manifests, env=exporting_to(port, OTEL_SERVICE_NAME="our-gateway"))
        ask(router).raise_for_status()
        eventually(lambda: shows(b"our-gateway", b"wanted-decision"))
    finally:
        collector.kill()
        collector.wait()
        os.close(screen)
        os.close(terminal)
