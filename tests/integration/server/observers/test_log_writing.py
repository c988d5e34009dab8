"""Logs whose reader stalls, whose disk is full, or whose file is rotated."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from types import SimpleNamespace

import httpx
import yaml

from demo.processes import free_port
from saar_router.server._observers import line_writer
from saar_router.server._observers.line_writer import LineWriter
from saar_router.server._observers.routing_log import RoutingLog
from tests.support.agent import Agent
from tests.support.backend import failure
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.router import SAAR, eventually


def full_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    return reader, writer


def test_unread_logs_stall_no_request_and_are_flushed_at_shutdown(new_backend, tmp_path):
    backend, port, (reader, writer) = new_backend(), free_port(), full_pipe()
    (tmp_path / "m.yaml").write_text(yaml.safe_dump_all([pool("p", backend), decision("d", "p")]))
    flags = ["--routing-log-file", "-", "--log-format", "json", "--retries", "0"]
    command = [SAAR, "serve", "-f", tmp_path / "m.yaml", "--port", str(port), *flags]
    process = subprocess.Popen(command, stdout=writer, stderr=writer)
    os.close(writer)
    url = f"http://127.0.0.1:{port}"
    with os.fdopen(reader) as output, httpx.Client(base_url=url, trust_env=False) as http:

        def is_ready():
            with suppress(httpx.TransportError):
                return http.get("/ready").is_success

        try:
            eventually(is_ready)
            agent = Agent(SimpleNamespace(http=http, url=url))
            backend.will(failure(500))
            replies = [agent.say("hi") for _ in range(20)]
            process.terminate()
            lines = [json.loads(line) for line in output if line.strip()]
            assert process.wait(30) == 0
        finally:
            process.kill()

    assert [line["id"] for line in lines if "id" in line] == [
        reply.headers["x-vsr-replay-id"] for reply in replies
    ]
    assert any("A turn failed" in line.get("message", "") for line in lines)


def test_lines_past_the_queues_bound_are_dropped_whole_and_counted(monkeypatch):
    monkeypatch.setattr(line_writer, "MAX_QUEUED_BYTES", 9)
    monkeypatch.setitem(line_writer.dropped_lines, "routing", 0)
    (reader, writer), disk_answers = os.pipe(), threading.Event()
    log = LineWriter("routing", lambda: disk_answers.wait() and writer)

    for number in range(10):
        log.write(b"%d\n" % number)
    disk_answers.set()
    log.flush()
    log.write(b"later\n")
    log.flush()

    os.close(writer)
    with os.fdopen(reader) as output:
        assert output.read() == "0\n1\n2\n3\nlater\n"
    assert line_writer.dropped_lines["routing"] == 6


def test_lines_that_a_full_disk_refuses_are_counted(new_backend, new_router):
    manifests = [pool("p", new_backend()), decision("d", "p")]
    router = new_router(manifests, "--routing-log-file", "/dev/full")

    assert [Agent(router).say("hi").status_code for _ in range(3)] == [200] * 3

    eventually(lambda: Scrape(router)("log_lines_dropped_total", log="routing") == 3)
    eventually(lambda: router.log.count("No space left") == 1)


def test_a_rotated_file_is_opened_again(tmp_path):
    log = RoutingLog(str(tmp_path / "log"))
    log.write(b"one")
    line_writer.flush_logs()
    (tmp_path / "log").rename(tmp_path / "old")
    log.write(b"two")
    line_writer.flush_logs()

    assert [(tmp_path / name).read_text() for name in ("old", "log")] == ["one\n", "two\n"]
