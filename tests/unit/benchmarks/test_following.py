import json

import pytest

from benchmarks.following import HOSTED, costs, example_with
from saar_router.evaluation.recordings import read_recording


def test_the_cheapest_schedule_keeps_a_chore_on_a_warm_hosted_pool(tmp_path):
    sizes = {"input_tokens": 100_000, "prefix_tokens": 100_000, "output_tokens": 0}
    requests = [{"t": 0, "tool_result": False, "demand": d, **sizes} for d in (0.9, 0.1, 0.9)]
    (tmp_path / "f").write_text(json.dumps({"requests": requests}))
    sessions = read_recording(tmp_path / "f").sessions
    for recorded in sessions[0]:
        recorded.turn.model = "auto"

    following, least = costs(example_with(HOSTED), sessions)

    assert following == pytest.approx(0.5 + 0.125 + 0.5)
    assert least == pytest.approx(0.5 + 0.02 + 0.02)
