import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router.evaluation.matrix import FRONTIER, MIDDLE, SMALL, Simulation, Variant
from saar_router.evaluation.workload import SCENARIOS, Step
from saar_router.policy._lookahead.habits import FADE_ABOVE
from saar_router.policy.outcome import Phase

EASY, HARD = 0.1, 0.9


def step(demand, phase=Phase.USER_TURN, context=2000):
    return Step(phase, False, demand, context - 100, context, context // 20)


def easy_start(loop_demand, context=2000):
    """An easy request opens a tool loop, which binds the next turns."""
    return [step(EASY, context=context), *[step(loop_demand, Phase.TOOL_LOOP, context)] * 6]


def taught(sessions, simulation=None, **rules):
    variant = Variant("", {"policy": "Lookahead", **rules})
    simulation = simulation or Simulation(variant, SCENARIOS[0])
    for number, steps in enumerate(sessions):
        simulation.serve(steps, learn=True)
        if number % 20 == 19:
            simulation.learner.refresh()
    return simulation


def pools(simulation, steps):
    return [turn.pool for turn in simulation.serve(steps)]


def test_it_acts_as_session_aware_until_it_has_seen_enough():
    steps = easy_start(HARD)
    plain = pools(Simulation(Variant(""), SCENARIOS[0]), steps)
    assert pools(taught([steps] * 20), steps) == plain
    assert pools(taught([steps] * 40), steps) == [FRONTIER] * 7 != plain


def test_it_pays_for_the_strong_pool_only_where_hard_turns_follow():
    assert FRONTIER not in pools(taught([easy_start(EASY)] * 40), easy_start(EASY))


@pytest.mark.parametrize(("weight", "expected"), [(0.05, FRONTIER), (0.3, MIDDLE)])
@pytest.mark.parametrize("context", [2000, 200_000])
def test_the_cost_weight_means_the_same_at_any_context_size(weight, expected, context):
    own_size = taught([easy_start(HARD, context)] * 40, costWeight=weight)
    both_sizes = [easy_start(HARD, 2000), easy_start(HARD, 200_000)] * 20
    for simulation in (own_size, taught(both_sizes, costWeight=weight)):
        assert pools(simulation, easy_start(HARD, context))[0] == expected


def test_a_long_session_of_hard_turns_keeps_the_strong_pool():
    def growing(turns):
        return [Step(Phase.USER_TURN, False, 1, n * 2000, n * 2000, 100) for n in range(1, turns)]

    simulation = Simulation(Variant("", {"policy": "Lookahead"}, (SMALL, FRONTIER)), SCENARIOS[0])
    taught([growing(31 if number % 21 == 0 else 5) for number in range(100)], simulation)
    assert set(pools(simulation, growing(31))) == {FRONTIER}


def test_old_counts_fade_and_the_table_stays_bounded():
    simulation = taught([easy_start(HARD)] * 1500)
    taught([easy_start(EASY)] * 700, simulation)
    assert FRONTIER not in pools(simulation, easy_start(EASY))
    assert simulation.learner.outlooks["first"].turns_seen < FADE_ABOVE / 3


@pytest.fixture(scope="module")
def trained():
    return taught(SCENARIOS[1].sessions(1))


STEPS = st.builds(
    step,
    st.floats(0, 1),
    st.sampled_from([Phase.USER_TURN, Phase.TOOL_LOOP, Phase.TOPIC_DRIFT]),
    st.integers(500, 50_000),
)


@settings(max_examples=50)
@given(past=st.lists(STEPS, min_size=1, max_size=8), future=st.lists(STEPS, max_size=8))
def test_changing_a_sessions_future_never_changes_an_earlier_choice(trained, past, future):
    past[0] = dataclasses.replace(past[0], phase=Phase.USER_TURN)
    assert pools(trained, past + future)[: len(past)] == pools(trained, past)
