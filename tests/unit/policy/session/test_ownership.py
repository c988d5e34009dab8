"""However branches interleave and whatever memory loses, a sure owner is the right one."""

from random import Random

import pytest

from saar_router.policy._session.ownership import (
    CallRecords,
    Soundness,
    call_owner,
    succeed,
    unplaced_record,
)
from saar_router.policy.state import Owner

SOUND, AFTER_A_LOSS = Soundness(now=9000), Soundness(now=9000, intact_since=8990)
RARE_ID = "toolu_01A09q90qw90lq917835lq9"


def owner_of(records, call_id="call_0", depth=1, memory=SOUND):
    return call_owner(CallRecords(*records), call_id, depth, memory)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("call_id", ["call_0", "functions.read_file:0"])
def test_a_result_reaches_its_issuer_or_is_marked(seed, call_id):
    random, sure = Random(seed), 0
    for _ in range(300):
        memory, calls, soundness = {}, [], SOUND
        for _ in range(random.randint(1, 6)):
            if random.random() < 0.1:
                memory, soundness = {}, AFTER_A_LOSS
                calls = [(("lost", place[1]), pool) for place, pool in calls]
            place, pool = (random.choice("xyz"), random.randint(1, 3)), random.choice("ab")
            calls.append((place, pool))
            record = Owner(pool, depth=place[1], claimants=1, words=ord(place[0]))
            memory[place] = succeed(memory.get(place), record)
            unplaced = unplaced_record(record, call_id, soundness)
            memory["session"] = succeed(memory.get("session"), unplaced)
        for place, pool in calls:
            # The client may have rewritten its history, and this router may know of no loss.
            placed = None if random.random() < 0.2 else memory.get(place)
            owner, is_guess = owner_of((placed, memory["session"], None), call_id, place[1])
            assert is_guess or owner.pool == pool
            assert not (placed and is_guess) or len({p for at, p in calls if at[0] == place[0]}) > 1
            sure += not is_guess
    assert sure > 500


@pytest.mark.parametrize(("call_id", "is_guess"), [(RARE_ID, False), ("call_0", True)])
def test_after_a_loss_only_a_rare_id_is_sure_without_its_place(call_id, is_guess):
    record = Owner("a", depth=9, claimants=1)
    assert owner_of((None, record, None), call_id, memory=AFTER_A_LOSS) == (record, is_guess)


def test_a_record_from_before_places_is_sure():
    assert owner_of((None, Owner("a", depth=1), None)) == (Owner("a", depth=1), False)


def test_the_call_of_a_broken_reply_is_no_rival():
    resent = Owner("b", claimants=1)
    assert succeed(Owner("a", claimants=1, broken=True), resent) == resent
