from random import Random

import pytest

from saar_router.policy._selection.replicas import pick_among
from saar_router.policy.state import Replica


def share_of_first(replicas, warm=""):
    random = Random(0)
    return (
        sum(pick_among(replicas, warm, random.random()) is replicas[0] for _ in range(1000)) / 1000
    )


@pytest.mark.parametrize(
    ("state", "share"),
    [({"strikes": 1, "resting": True}, 0), ({"strikes": 1, "load": 1}, 0), ({"strikes": 1}, 1)],
    ids=["resting", "on trial", "rested"],
)
def test_a_new_session_avoids_a_replica_that_lately_failed(state, share):
    assert share_of_first([Replica("a", **state), Replica("b", load=5)]) == share


@pytest.mark.parametrize(("strikes", "share"), [(1, 1), (3, 0)])
def test_a_warm_session_leaves_only_after_several_failures(strikes, share):
    assert share_of_first([Replica("a", strikes=strikes, resting=True), Replica("b")], "a") == share


@pytest.mark.parametrize(("load", "usual", "stays"), [(12, 12, 0.75), (12, 2, 1), (2, 12, 1)])
def test_only_a_lasting_imbalance_moves_sessions_and_only_some(load, usual, stays):
    replicas = [Replica("a", load=load, usual_load=usual), Replica("b")]
    assert share_of_first(replicas, "a") == pytest.approx(stays, abs=0.04)
