import subprocess
import sys


def test_the_benchmark_gets_the_replies_and_the_locks_that_it_claims_to_measure():
    options = ["--parts", "peers", "--routers", "saar-all", "--repeats", "1", "--seconds", "0.05"]
    workloads = ["--workloads", "tool-loop", "translated-burst"]
    command = [sys.executable, "-m", "benchmarks.performance", *options, *workloads]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "| 200 KB, tool loop |" in result.stdout
