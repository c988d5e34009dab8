import pytest

from benchmarks.autoscaling.scalers import BySessions
from benchmarks.autoscaling.simulation import START_SECONDS, Simulation
from benchmarks.fleet.workload import Step, Workload


def test_a_lone_session_waits_for_the_model_and_pays_for_its_loading_and_idling():
    trace = [Step(20_000, 20_000, 1, answers_call=False, gap=100)] * 3
    sessions = Workload([trace], seed=0).sessions(0)
    next(sessions)
    figures = Simulation(BySessions(least=0)).run([(1000, next(sessions))])

    assert (figures.turns, figures.starts) == (3, 1)
    assert START_SECONDS < figures.p99_wait < START_SECONDS + 40
    assert figures.gpu_hours * 3600 == pytest.approx(START_SECONDS + 2 * 100 + 900, abs=40)
