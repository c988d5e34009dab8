from random import Random

import msgspec
import pytest

from saar_router.policy._admission.occupancy import Reading
from saar_router.policy._scaling.meter import LIVE_SECONDS, Meter, News, waiting_turns
from saar_router.policy._scaling.need import TARGET_FILL, Basis, Need, wanted_replicas


def serve(meter, session, tokens, at, seconds=1):
    meter.close(meter.open(session, tokens, at), at + seconds)


def need_at(meter, now, waiting=0):
    meter.look(waiting, now)
    return meter.need(now)


def trade(meters, now):
    for name, meter in meters.items():
        if news := meter.tell(now):
            stored = msgspec.msgpack.encode(news)
            meter.told(now)
            for other in meters.values():
                if other is not meter:
                    other.hear(name, msgspec.msgpack.decode(stored, type=News), now)


@pytest.mark.parametrize("seed", range(5))
def test_every_router_counts_each_session_once_at_its_latest_size(seed):
    random, sizes = Random(seed), {}
    meters = {name: Meter(0, is_shared=True) for name in "abc"}
    for step in range(200):
        session = f"session-{random.randrange(20)}"
        sizes[session] = random.randrange(1, 100_000)
        serve(meters[random.choice("abc")], session, sizes[session], step / 2, seconds=0.25)
        if random.random() < 0.2:
            trade(meters, step / 2 + 0.4)
    trade(meters, 100)
    for meter in meters.values():
        need = need_at(meter, 100)
        assert (need.sessions, need.tokens) == (len(sizes), sum(sizes.values()))
        assert need.idle_seconds == pytest.approx(0.25)


def test_a_session_counts_while_its_turn_lasts_and_for_a_while_after():
    meter = Meter(0)
    turn = meter.open("long", 5000, 0)
    assert {need_at(meter, now).tokens for now in range(0, 1000, 5)} == {5000}
    meter.close(turn, 1000)
    soon, late = need_at(meter, 999 + LIVE_SECONDS), need_at(meter, 1001 + LIVE_SECONDS)
    assert (soon.tokens, soon.is_wanted) == (pytest.approx(5000, rel=0.02), True)
    assert (late.tokens, late.is_wanted, late.idle_seconds) == (0, False, LIVE_SECONDS + 1)


def test_a_turn_without_a_session_counts_only_while_it_lasts_and_its_router_lives():
    meters = {name: Meter(0, is_shared=True) for name in "ab"}
    meters["a"].open("", 700, 0)
    serve(meters["b"], "", 50, 0)
    trade(meters, 2)
    heard, silent = need_at(meters["b"], 2), need_at(meters["b"], 20)
    assert (heard.tokens, heard.turns) == (700, 1)
    assert (silent.tokens, silent.turns) == (0, 0)


def test_news_that_redis_did_not_take_is_told_again():
    meters = {name: Meter(0, is_shared=True) for name in "ab"}
    serve(meters["a"], "s", 700, 0)
    assert meters["a"].tell(2)
    trade(meters, 30)
    assert need_at(meters["b"], 30).idle_seconds == 29
    assert meters["a"].tell(31) is None


def test_single_questions_with_ids_of_their_own_stop_counting_once_answered():
    meter = Meter(0)
    for second in range(120):
        for number in range(10):
            serve(meter, f"question-{second}-{number}", 1000, second, seconds=0.5)
        serve(meter, "agent", 50_000, second, seconds=0.5)
        meter.look(0, second + 0.5)
    assert meter.need(120).tokens == pytest.approx(50_000, rel=0.01)


def test_a_new_router_counts_idleness_from_its_own_start():
    need = need_at(Meter(100), 130)
    assert (need.idle_seconds, need.is_wanted) == (30, False)


def test_only_a_lasting_wait_for_ready_replicas_counts():
    meter = Meter(0)
    assert {need_at(meter, now, waiting=9).stuck_turns for now in range(60)} == {0}
    meter.measure(1, [])
    stuck = [need_at(meter, now, waiting=9).stuck_turns for now in range(60, 100)]
    assert stuck == [0] * 30 + [9] * 10
    assert need_at(meter, 100, waiting=0).stuck_turns == 0


def test_a_backlog_counts_only_when_every_engine_has_one():
    busy, free = Reading(capacity=1, waiting=4), Reading(capacity=1)
    assert (waiting_turns([busy, busy], 1), waiting_turns([busy, free], 1)) == (9, 1)


def test_a_replicas_size_outlasts_it():
    meter = Meter(0)
    meter.measure(2, [Reading(capacity=900), Reading(capacity=1000)])
    meter.measure(0, [])
    assert meter.need(0).replica_tokens == 900


@pytest.mark.parametrize(
    ("facts", "wanted"),
    [
        ({"is_wanted": False, "ready_replicas": 3}, (0, Basis.UNUSED)),
        ({}, (1, Basis.IN_USE)),
        ({"ready_replicas": 3}, (3, Basis.IN_USE)),
        ({"ready_replicas": 3, "replica_tokens": 1000, "tokens": 10}, (1, Basis.IN_USE)),
        ({"replica_tokens": 1000, "tokens": int(2000 * TARGET_FILL) + 1}, (3, Basis.KV_CACHE)),
        ({"replica_slots": 4, "turns": 9}, (3, Basis.SLOTS)),
        ({"ready_replicas": 4, "turns": 40, "stuck_turns": 10}, (5, Basis.WAITING)),
        ({"ready_replicas": 4, "turns": 1, "stuck_turns": 500}, (8, Basis.WAITING)),
    ],
)
def test_the_largest_need_sets_the_count(facts, wanted):
    assert wanted_replicas(Need(**{"is_wanted": True} | facts)) == wanted
