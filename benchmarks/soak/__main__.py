"""Soak three routers and their stores under faults. Prints JSON; exits with 1 on a failure."""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import uvloop

from benchmarks.soak.run import soak

parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
parser.add_argument("--turns", type=int, default=100_000)
parser.add_argument("--concurrency", type=int, default=250, help="sessions at a time")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--logs", type=Path, help="keep the servers' logs under this folder")
options = vars(parser.parse_args())

with tempfile.TemporaryDirectory() as scratch:
    logs = options.pop("logs") or Path(scratch)
    logs.mkdir(parents=True, exist_ok=True)
    result = uvloop.run(soak(Path(tempfile.mkdtemp(prefix="soak-", dir=logs)), **options))
print(json.dumps(asdict(result), indent=2))
if failures := result.failures():
    sys.exit(f"Failed: {', '.join(failures)}")
