"""The demo as a user runs it: real models, the real router, and what it prints."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from demo.cache import built_once
from demo.processes import StartError, free_port, running
from tests.support.router import eventually

CHECKOUT = Path(__file__).parents[2]


@contextmanager
def demo(*arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "demo", *arguments],
        cwd=CHECKOUT,
        # The demo's router ignores settings that are meant for another.
        env=os.environ | {"COLUMNS": "80", "SAAR_API_KEYS_FILE": "no-such-file"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
        # A shell's background job inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_until(process, text):
    output = ""
    for line in process.stdout:
        output += line
        if text in line:
            return output
    pytest.fail(f"The demo ended early:\n{output}")


@pytest.mark.timeout(1200)
def test_demo_routes_a_session_serves_its_own_curl_command_and_stops_on_ctrl_c():
    with demo("--keep", "--port", str(free_port())) as process:
        output = read_until(process, "Ctrl-C stops everything")

        rows = re.findall(r"(small|large) +(\d+)/\d+ +(\w+)", output)
        assert [(pool, reason) for pool, _, reason in rows] == [
            ("small", "new_session"),
            ("small", "preferred_is_current"),
            ("small", "tool_loop_lock"),
            ("large", "gain_exceeds_price"),
            ("large", "price_exceeds_gain"),
            ("small", "decision_drift"),
        ], output
        after_switch, after_staying = (int(cached) for _, cached, _ in rows[3:5])
        assert after_switch == 0 < after_staying
        assert output.count("calls run_tests()") == 1
        assert "Paris" in output

        curl = re.search(r"curl .*?\n\n", output, re.DOTALL)[0]
        reply = subprocess.check_output(curl, shell=True, text=True)
        assert "200 OK" in reply
        assert "x-saar-reason: new_session" in reply

        assert_stops_on_ctrl_c(process)


def assert_stops_on_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[0]
    assert process.returncode == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_the_tour_has_something_for_each_view_of_the_dashboard():
    port = free_port()
    with demo("--dashboard", "--port", str(port)) as process:
        key = re.search(r"admin's key: (\S+)", read_until(process, "Ctrl-C stops everything"))[1]

        def asked(route):
            url = f"http://127.0.0.1:{port}/v1/{route}"
            return httpx.get(url, headers={"x-api-key": key}, trust_env=False).json()

        eventually(lambda: asked("routing/recent")["sessions"])
        eventually(lambda: asked("fleet")["pools"]["own-large"]["kv_capacity_tokens"])
        assert len(asked("spend?by=user&from=2020-01")["data"]) == 6
        assert len(asked("budgets")["data"]) == 3
        assert [each["same_tasks"] for each in asked("outcomes")["comparisons"]] == [True]
        assert_stops_on_ctrl_c(process)


def test_demo_refuses_a_taken_port_before_it_downloads():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with demo("--keep", "--port", str(port)) as process:
            output = process.communicate()[0]

    assert process.returncode == 1
    assert output.startswith(f"Port {port} is not available")


def test_a_server_that_fails_to_start_is_reported_with_its_output(tmp_path):
    command = [sys.executable, "-c", "exit('out of memory')"]
    with (
        socket.socket() as reserved,
        pytest.raises(StartError, match=r"(?s)model server exited with status 1.*out of memory"),
    ):
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with running(command, url, tmp_path / "model.log"):
            pass


def test_a_download_is_repeated_only_when_interrupted_or_changed(tmp_path):
    found = []

    def build(folder):
        found.append(list(folder.iterdir()))
        (folder / "part").touch()
        if len(found) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        built_once(tmp_path / "model", "1", build)
    for recipe in "112":
        built_once(tmp_path / "model", recipe, build)

    assert found == [[], [], []]
