import json
from dataclasses import asdict

from benchmarks.soak.run import soak


async def test_locks_hold_through_one_round_of_every_fault(tmp_path):
    result = await soak(tmp_path, turns=1000, concurrency=30, seed=1)
    assert result.failures() == [], json.dumps(asdict(result), indent=2)
    assert result.locked_turns > result.turns / 2
    assert result.faults["redis restarted empty"]
    assert result.sessions_out_of_budget and result.downgrades
    assert result.failed_attempts["status 429, queue_full"]
    assert result.spend.recorded > 0.9 * result.spend.served > 0
    assert result.branch_turns > result.turns / 5
