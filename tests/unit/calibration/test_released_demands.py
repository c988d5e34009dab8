import zlib

import pytest

from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.demand import estimate_demand
from saar_router.policy.turn import Activity

MODEL = DemandModel(
    term_weights={zlib.crc32(b"queue"): 90, zlib.crc32(b"typo"): -60},
    term_unit=0.01,
    shape_weights=(0.1, 0.05, 0.2, 1.0),
    offset=-0.3,
    quantiles=(0.0, 0.5, 1.0, 2.0),
)


@pytest.mark.parametrize(
    ("texts", "released"),
    [
        (("Design a lock-free queue",), 0.6687416281067723),
        (("Fix the typo",), 0.0),
        (("请重构这个模块",), 0.35677947269051913),
        (("Design a lock-free queue", "go ahead"), 0.6687416281067723),
        (("Design a lock-free queue", "now commit it"), 0.6687416281067723),
        (("Design a lock-free queue", "that is wrong"), 0.784682058269402),
        (("Design a lock-free queue", "Yes, and prove it"), 0.743133701052488),
        (("Design a lock-free queue", "What is 2+2?"), 0.16359396680670313),
    ],
)
def test_a_calibration_gives_the_demand_that_it_gave_in_the_release(texts, released):
    assert estimate_demand(Activity(texts), MODEL) == pytest.approx(released, abs=1e-12)
