"""However branches interleave and whatever memory loses, a sure owner is the right one."""

from random import Random

import pytest

from saar_router.policy._session.ownership import CallRecords, call_owner, succeed
from saar_router.policy.state import Owner


def owner_of(records, call_id="call_0", depth=1):
    return call_owner(CallRecords(*records), call_id, depth=depth, degraded=False, intact_since=0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("call_id", ["call_0", "functions.read_file:0"])
def test_a_result_reaches_its_issuer_or_is_marked(seed, call_id):
    random, sure = Random(seed), 0
    for _ in range(300):
        memory, calls = {}, []
        for _ in range(random.randint(1, 6)):
            place, pool = (random.choice("xyz"), random.randint(1, 3)), random.choice("ab")
            calls.append((place, pool))
            for key in (place, "session"):
                memory[key] = succeed(memory.get(key), Owner(pool, depth=place[1], claimants=1))
        for place, pool in calls:
            is_rewritten = random.random() < 0.2
            placed = None if is_rewritten else memory[place]
            owner, is_guess = owner_of((placed, memory["session"], None), call_id, place[1])
            assert is_guess or owner.pool == pool
            assert is_guess == (is_rewritten or len({p for at, p in calls if at == place}) > 1)
            sure += not is_guess
    assert sure > 500


def test_a_rare_id_is_sure_without_its_place():
    record = Owner("a", depth=9, claimants=1)
    assert owner_of((None, record, None), "toolu_01A09q90qw90lq917835lq9") == (record, False)


def test_a_record_from_before_places_is_sure():
    assert owner_of((None, Owner("a", depth=1), None)) == (Owner("a", depth=1), False)


def test_the_call_of_a_broken_reply_is_no_rival():
    resent = Owner("b", claimants=1)
    assert succeed(Owner("a", claimants=1, unfinished_at=5), resent) == resent
