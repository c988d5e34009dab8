from saar_router.policy._admission.priority import MOST_OVERTAKES
from tests.unit.policy.admission.test_admission import arrive, finish, full_pool, pass_on, pool

PRIORITIES = {"high": 10, "middle": 5, "low": 0}


def join(admission, now, caller):
    return arrive(admission, now, "", caller=caller, priority=PRIORITIES[caller])


def served(callers, *, flood=None, seconds=0.01, calls=None):
    """The order in which one slot serves them. `flood` sends another call after each."""
    admission = pool(capacity=0, slots=1)
    running = join(admission, 0, "low")
    waiting = [join(admission, place / 1000, caller) for place, caller in enumerate(callers)]
    order = []
    for step in range(1, (calls or len(callers)) + 1):
        if flood:
            waiting.append(join(admission, step * seconds, flood))
        finish(admission, step * seconds, running)
        [running] = [ticket for ticket in waiting if ticket.answer]
        waiting.remove(running)
        order.append(running.caller)
    return order


def test_a_higher_priority_goes_first():
    order = served(["low", "middle", "high", "low", "high"])
    assert order == ["high", "high", "middle", "low", "low"]


def test_a_flood_of_a_high_priority_starves_no_lower_one():
    order = served(["middle", "low", "middle", "high"], flood="high", calls=27)
    run = ["high"] * MOST_OVERTAKES
    assert order == [*run, "middle", *run, "low", *run, "middle"]


def test_behind_slow_calls_a_low_priority_is_served_before_its_wait_runs_out():
    order = served(["low", "low", "high"], flood="high", seconds=20, calls=6)
    assert order == ["high", "high", "low", "high", "low", "high"]


def contest(now):
    """Whom a freed slot goes to: an old low call on another router, or a newer high one here."""
    here, there = pool(capacity=0, slots=1), pool(capacity=0, slots=1)
    running = join(here, 0, "low")
    pass_on(here, there, 0)
    tickets = [join(there, 1, "low"), join(here, now, "high")]
    pass_on(there, here, now)
    finish(here, now, running)
    pass_on(here, there, now)
    return [ticket.caller for ticket in tickets if ticket.answer]


def test_routers_agree_on_priority_until_a_call_is_overdue():
    assert contest(now=10) == ["high"]
    assert contest(now=60) == ["low"]


def test_room_goes_to_the_higher_priority_on_another_router():
    here, there = full_pool(), full_pool()
    low = arrive(here, 1, "low", caller="low")
    high = arrive(there, 2, "high", caller="high", priority=1)
    pass_on(here, there, 2), pass_on(there, here, 2)
    for admission in (here, there):
        admission.occupancy.lapse(3)
        admission.advance(3)
    assert high.answer and not low.answer
