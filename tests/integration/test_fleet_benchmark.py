import gzip
import json
import subprocess
import sys


def test_a_run_serves_sessions_from_their_caches_and_is_not_repeated(tmp_path):
    requests = [
        {
            "t": 200 * turn,
            "input_tokens": 150_000 + 1000 * turn,
            "prefix_tokens": 149_000 + 1000 * turn,
            "output_tokens": 200,
            "tool_result": turn % 4 > 0,
        }
        for turn in range(40)
    ]
    traces, results = tmp_path / "traces.jsonl.gz", tmp_path / "results.jsonl"
    traces.write_bytes(gzip.compress(json.dumps({"requests": requests}).encode()))
    options = "--tuning --cases light --variations half-kv --routers saar --seeds 1 --speed 500"
    command = [sys.executable, "-m", "benchmarks.fleet", traces, "--results", results]
    command += [*options.split(), "--max-lag", "inf"]
    for _ in range(2):
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        assert "Simulated: light, half-kv, tuning traces" in result.stdout
    (line,) = results.read_text().splitlines()
    figures = json.loads(line)["simulated"]
    assert figures["errors"] == 0, figures["commonest_errors"]
    # The system prompt alone would give 0.08.
    assert figures["hit_share"] > 0.3
