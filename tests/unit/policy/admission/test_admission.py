"""The rules of admission, on a clock that the tests move."""

from random import Random

import msgspec
import pytest

from saar_router.policy._admission.admission import Admission
from saar_router.policy._admission.experience import MOST_FILL
from saar_router.policy._admission.occupancy import Reading
from saar_router.policy._admission.peers import News
from saar_router.policy._admission.placement import Limits
from saar_router.policy._admission.ticket import Denied, Hold, Placed, Ticket
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.state import Replica


def pool(replicas="a", capacity=1000, wait=100, waiting=100, slots=None):
    admission = Admission(Limits(wait, waiting, slots), is_shared=True)
    admission.occupancy.list_replicas([Replica(name) for name in replicas])
    for name in replicas if capacity else ():
        admission.occupancy.measure(name, Reading(capacity=capacity))
    return admission


def arrive(admission, now, session, tokens=400, **more):
    ticket = Ticket(session=session, estimate=tokens, arrived=now, since=now, **more)
    admission.arrive(ticket, now)
    return ticket


def finish(admission, now, ticket, cached=None):
    reply = ReplyFacts(now=now, prompt_tokens=ticket.estimate, cached_tokens=cached)
    admission.finish(ticket, now, reply)
    admission.advance(now)


def turn(admission, now, session, tokens=400, cached=None):
    ticket = arrive(admission, now, session, tokens)
    assert isinstance(ticket.answer, Placed)
    finish(admission, now, ticket, cached)
    return ticket


def full_pool(**settings):
    admission = pool(**settings)
    for session in ("x", "y"):
        turn(admission, 0, session)
    return admission


def pass_on(sender, receiver, now, name="other", whole=False):
    news = msgspec.msgpack.encode(sender.tell(name, now, whole=whole))
    receiver.hear(msgspec.msgpack.decode(news, type=News), now, now)
    receiver.advance(now)


def test_idle_sessions_keep_their_room_and_go_straight_through():
    admission = full_pool()
    assert arrive(admission, 1, "new").held_for is Hold.KV_ROOM
    assert arrive(admission, 2, "x").answer is Placed.WARM
    assert admission.figures(2) == (1, 2, 1200, 1000)


def test_new_sessions_go_where_there_is_room_and_stay_there():
    admission = pool("ab")
    first, second = turn(admission, 0, "x", 600), turn(admission, 0, "y", 200)
    assert turn(admission, 1, "z", 200).replica == second.replica != first.replica
    assert turn(admission, 2, "x", 650).replica == first.replica


def test_an_added_replica_takes_a_waiter_before_it_has_stated_its_size():
    admission = full_pool()
    waiters = [arrive(admission, 1, f"new-{number}") for number in range(3)]
    admission.occupancy.list_replicas([Replica("a"), Replica("b")])
    admission.advance(2)
    assert [ticket.replica for ticket in waiters] == ["b", "b", ""]


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_residency_follows_the_gaps_that_were_seen(scale):
    admission = pool(wait=1000 * scale)
    for step in range(10):
        for session in "xy":
            turn(admission, step * scale, session)
    waiter = arrive(admission, 9 * scale, "new")
    admission.advance(10.5 * scale)
    assert waiter.answer is None
    admission.advance(11.5 * scale)
    assert waiter.answer is Placed.ROOM


def test_at_the_limit_a_turn_is_sent_and_the_session_that_it_evicts_waits():
    admission = full_pool()
    waiter = arrive(admission, 1, "new")
    for session in "xy":
        turn(admission, 99, session)
    admission.expire(waiter, admission.deadline(waiter, 1))
    assert waiter.answer is Placed.WAIT_LIMIT
    assert arrive(admission, 102, "x").held_for is Hold.KV_ROOM


@pytest.mark.parametrize("settings", [{"wait": 0}, {"capacity": 0}])
def test_nothing_waits_without_a_limit_or_without_metrics(settings):
    assert isinstance(arrive(full_pool(**settings), 1, "new").answer, Placed)


def test_a_small_call_and_a_second_branch_do_not_wait():
    admission = full_pool()
    first, second = arrive(admission, 1, "new"), arrive(admission, 50, "new")
    assert arrive(admission, 50, "title", 10).answer is Placed.ROOM
    turn(admission, 99, "x"), turn(admission, 99, "y")
    admission.expire(first, 101)
    assert second.answer is Placed.WARM


def test_a_title_request_leaves_its_session_resident():
    admission = full_pool()
    finish(admission, 1, arrive(admission, 1, "x", 10, aside=True))
    assert arrive(admission, 2, "x").answer is Placed.WARM


def test_a_prompt_larger_than_the_cache_gets_an_empty_replica():
    assert arrive(pool(), 0, "x", 5000).answer is Placed.ROOM


def test_a_large_waiter_is_not_overtaken():
    admission = pool()
    turn(admission, 0, "x", 500)
    assert arrive(admission, 1, "large", 800).answer is None
    assert arrive(admission, 2, "medium", 300).answer is None


def test_where_no_session_returns_nothing_is_held():
    admission = pool(wait=1)
    for number in range(70):
        turn(admission, 2 * number, f"once-{number}")
    assert all(arrive(admission, 139, f"more-{number}").answer for number in range(5))


def test_a_rush_of_new_sessions_of_which_few_have_returned_yet_is_still_held():
    admission = pool(wait=1)
    for number in range(60):
        for _ in range(2 if number % 5 == 0 else 1):
            turn(admission, 2 * number, f"new-{number}")
    assert [arrive(admission, 118, name).answer for name in "xyz"][-1] is None


def test_calls_that_are_not_held_spread_over_full_replicas():
    admission = pool("ab", wait=0)
    for number in range(6):
        turn(admission, 1, f"once-{number}")
    assert {arrive(admission, 2, name, 100).replica for name in "xy"} == {"a", "b"}


def test_tiny_calls_do_not_all_go_to_the_replica_with_the_most_room():
    admission = pool("ab", capacity=100_000)
    crowded = turn(admission, 0, "x", 50_000).replica
    assert sum(arrive(admission, 1, "", 10).replica == crowded for _ in range(100)) > 25


def test_load_that_no_router_sent_takes_up_room():
    admission = pool("ab")
    admission.occupancy.measure("a", Reading(capacity=1000, usage=0.9, running=3))
    assert [arrive(admission, 0, name).replica for name in "xyz"] == ["b", "b", ""]


@pytest.mark.parametrize(("cached", "shrinks"), [(0, True), (400, False)])
def test_the_margin_follows_the_hits_that_residents_get(cached, shrinks):
    admission = full_pool()
    for step in range(6):
        turn(admission, step, "xy"[step % 2], cached=cached)
    assert (admission.occupancy.experience.fill < MOST_FILL) == shrinks


def test_without_reported_hits_the_margin_follows_the_engines_counters():
    admission = full_pool()
    for step in range(10):
        turn(admission, step, "xy"[step % 2])
    admission.occupancy.measure("a", Reading(capacity=1000, queried_tokens=4800, hit_tokens=0))
    assert admission.occupancy.experience.fill < MOST_FILL


def test_a_resent_turn_keeps_its_place():
    admission = pool(capacity=0, slots=1)
    running, first = arrive(admission, 0, "x"), arrive(admission, 1, "y")
    second = arrive(admission, 2, "z")
    admission.leave(first, 3)
    resent = arrive(admission, 4, "y")
    finish(admission, 5, running)
    assert (first.answer, resent.replica, second.answer) == (Denied.LEFT, "a", None)


def test_callers_take_turns_and_share_a_full_line():
    admission = pool(capacity=0, slots=1, waiting=6)
    running = arrive(admission, 0, "")
    greedy = [arrive(admission, 1 + number, "", caller="greedy") for number in range(7)]
    modest = [arrive(admission, 10 + number, "", caller="modest") for number in range(2)]
    assert [ticket.answer for ticket in greedy[4:]] == [Denied.QUEUE_FULL] * 3
    order = []
    for now in range(20, 24):
        admission.take_answered()
        finish(admission, now, running)
        (running,) = admission.take_answered()
        order.append(running)
    assert order == [greedy[0], modest[0], greedy[1], modest[1]]


def test_a_turn_overflows_at_once_behind_one_that_has_waited_longer():
    admission = full_pool()
    early = arrive(admission, 1, "early", patience=10)
    arrive(admission, 1, "locked")
    assert admission.deadline(early, 1) == 11
    admission.expire(early, 11)
    assert early.answer is arrive(admission, 12, "late", patience=10).answer is Denied.OVERFLOWED


def test_waiters_go_back_to_the_policy_when_their_replicas_fall_ill():
    admission = full_pool()
    waiter = arrive(admission, 1, "new")
    admission.occupancy.seats["a"].replica.healthy = False
    admission.review(2)
    assert waiter.answer is Denied.CHANGED


def test_routers_share_residents_places_and_the_order_of_their_lines():
    one, two = full_pool(), pool()
    pass_on(one, two, 0)
    assert turn(two, 1, "x").answer is Placed.WARM
    older = arrive(one, 1, "older")
    pass_on(one, two, 2)
    younger = arrive(two, 2, "younger", 50)
    assert younger.held_for is Hold.KV_ROOM
    one.leave(older, 3)
    pass_on(one, two, 3)
    assert younger.answer is Placed.ROOM
    assert arrive(two, 4, "older").since == 1


def test_residents_that_are_heard_of_before_the_capacity_are_kept():
    new = pool(capacity=0)
    pass_on(full_pool(), new, 0)
    new.occupancy.measure("a", Reading(capacity=1000))
    assert new.figures(1).residents == 2


@pytest.mark.parametrize("mended_by", ["a whole report", "silence"])
def test_a_slot_whose_end_was_never_told_comes_free(mended_by):
    one, two = pool(capacity=0, slots=1), pool(capacity=0, slots=1)
    running = arrive(one, 0, "x")
    pass_on(one, two, 0)
    waiter = arrive(two, 1, "y")
    assert waiter.held_for is Hold.SLOT
    finish(one, 2, running)
    one.tell("lost", 2, whole=False)
    if mended_by == "silence":
        two.peers.forget(5, 10)
        two.advance(10)
    else:
        pass_on(one, two, 3, whole=True)
    assert waiter.replica == "a"


@pytest.mark.parametrize("seed", range(40))
def test_random_traffic_keeps_every_promise(seed):
    random = Random(seed)
    slots, wait = random.choice([None, 1, 3]), random.choice([0, 5, 30])
    admission = pool("abc", random.choice([0, 1000, 3000]), wait, waiting=8, slots=slots)
    waiting, running, answered = [], [], set()
    for now in range(400):
        action = random.random()
        if action < 0.5:
            pinned = random.random() < 0.2
            ticket = arrive(
                admission,
                now,
                random.choice(["", *"klmnopqrstuvw"]),
                random.randint(1, 1200),
                caller=random.choice("12"),
                pinned=pinned,
                warm=random.choice("abc"),
                avoid=() if pinned else random.choice(["", "a"]),
                patience=random.choice([None, None, 3]),
            )
            waiting.append(ticket)
        elif action < 0.85 and running:
            ticket = running.pop(random.randrange(len(running)))
            if random.random() < 0.2:
                admission.finish(ticket, now, None)
            else:
                finish(admission, now, ticket, random.choice([None, 0, ticket.estimate]))
        elif action < 0.92 and waiting:
            admission.leave(random.choice(waiting), now)
        admission.advance(now)
        for ticket in waiting:
            if admission.deadline(ticket, now - 1) <= now:
                admission.expire(ticket, now)

        for ticket in admission.take_answered():
            assert ticket not in answered, "a waiter that left was admitted"
            answered.add(ticket)
            waiting.remove(ticket)
            if isinstance(ticket.answer, Placed):
                running.append(ticket)
                assert ticket.replica not in ticket.avoid
                assert not ticket.pinned or ticket.replica == ticket.warm
            assert slots or ticket.answer is not Denied.TIMED_OUT
        assert len(admission.line) == len(waiting) <= 8
        assert all(now - ticket.arrived < wait for ticket in waiting)
        for name, seat in admission.occupancy.seats.items():
            assert seat.calls == sum(ticket.replica == name for ticket in running) <= (slots or 400)
            cache = seat.cache
            assert 0 <= cache.running_tokens <= cache.resident_tokens
            assert seat.calls or not cache.running_tokens


def test_a_slot_goes_to_the_router_with_the_oldest_waiter():
    busy, other = pool(slots=1, capacity=0), pool(slots=1, capacity=0)
    running = arrive(busy, 0, "x")
    pass_on(busy, other, 0)
    oldest = arrive(other, 1, "y")
    pass_on(other, busy, 1)
    later = arrive(busy, 2, "z")
    finish(busy, 3, running)
    assert later.answer is None
    pass_on(busy, other, 3)
    finish(other, 4, oldest)
    pass_on(other, busy, 4)
    assert oldest.replica == later.replica == "a"


def test_a_stored_context_counts_whole_and_teaches_nothing_of_estimates():
    admission = pool(capacity=10_000)
    for step in range(12):
        ticket = arrive(admission, step, "x", 10, warm="a", pinned=True, stored_tokens=3000)
        admission.finish(ticket, step, ReplyFacts(now=step, prompt_tokens=3010))
    assert arrive(admission, 12, "new", 3000).answer is Placed.ROOM
    assert admission.figures(12).demand_tokens == 6010


@pytest.mark.parametrize("wait", [0, 100])
def test_without_room_anywhere_a_turn_avoids_the_replica_that_others_fill(wait):
    admission = pool("ab", wait=wait)
    admission.occupancy.measure("a", Reading(capacity=1000, usage=0.97, running=20, waiting=30))
    for session in "xy":
        arrive(admission, 0, session)
    ticket = arrive(admission, 1, "new")
    admission.expire(ticket, 1 + wait)
    assert ticket.replica == "b"
    assert admission.figures(1 + wait).demand_tokens == 970 + 1200


def test_a_warm_session_waits_one_calls_length_for_its_own_slot():
    admission = pool("ab", capacity=10_000, slots=1)
    for step in range(0, 40, 4):
        ticket = arrive(admission, step, "x")
        finish(admission, step + 3, ticket)
    arrive(admission, 40, "y", warm=ticket.replica)
    waiter = arrive(admission, 40, "x")
    admission.advance(42)
    assert (waiter.answer, waiter.held_for) == (None, Hold.SLOT)
    admission.advance(43)
    assert waiter.replica not in ("", ticket.replica)


def test_a_new_router_soon_stops_holding_for_sessions_that_never_return():
    admission, now, held = pool(), 0, 0
    for number in range(20):
        ticket = arrive(admission, now, f"once-{number}")
        if ticket.answer is None:
            now, held = now + 100, held + 1
            admission.advance(now)
        finish(admission, now, ticket)
    assert held == 2


def test_turns_sent_at_the_limit_spare_the_replicas_that_still_keep_a_cache():
    admission = pool("ab", wait=10)
    for _ in range(2):
        turn(admission, 0, "w")
    for session in "wxyz":
        arrive(admission, 0, session)
    waiters = [arrive(admission, 1, f"new-{number}") for number in range(40)]
    for ticket in waiters:
        admission.expire(ticket, 11)
    replicas = [ticket.replica for ticket in waiters]
    assert len(set(replicas[:19])) == 1
    assert len(set(replicas)) == 2


@pytest.mark.parametrize(("resting", "replica"), [(False, "b"), (True, "")])
def test_a_turn_takes_a_replica_on_trial_rather_than_time_out(resting, replica):
    admission = pool("ab", capacity=0, slots=2, wait=10)
    suspect = admission.occupancy.seats["b"].replica
    suspect.strikes, suspect.load, suspect.resting = 1, 1, resting
    *running, waiter = [arrive(admission, 0, session) for session in "xyz"]
    assert [ticket.replica for ticket in running] == ["a", "a"]
    assert waiter.held_for is Hold.SLOT

    admission.expire(waiter, 10)
    assert waiter.replica == replica


def test_a_fallback_comes_before_a_replica_on_trial():
    admission = pool("ab", capacity=0, slots=1, wait=0)
    suspect = admission.occupancy.seats["b"].replica
    suspect.strikes = suspect.load = 1
    arrive(admission, 0, "x")
    assert arrive(admission, 0, "y", patience=0).answer is Denied.OVERFLOWED


def test_only_the_latest_sessions_are_followed():
    admission = Admission(Limits(100, 100), most_sessions=2)
    admission.occupancy.list_replicas([Replica("a")])
    for session in "xyxz":
        turn(admission, 0, session)
    assert [session for session in "xyz" if admission.occupancy.context_of(session)] == ["x", "z"]
