from saar_operator.plan._status.traffic import pool_traffic
from saar_router.cluster._contract.report import PoolFigures, QueueFigures, Traffic


def shown(queue):
    traffic = pool_traffic(Traffic(pools={"own": PoolFigures(queue=queue)}), "own")
    return traffic.waiting_turns, traffic.resident_sessions, traffic.kv_demand_percent


def test_a_pool_shows_only_what_its_queue_knows():
    assert shown(None) == (None, None, None)
    assert shown(QueueFigures(waiting=3)) == (3, None, None)
    assert shown(QueueFigures(3, 12, demand_tokens=1500, capacity_tokens=1000)) == (3, 12, 150)
