"""No sequence of turns, reloads and failures moves a locked turn."""

from random import Random

import pytest

from saar_router.policy.decide import decide
from saar_router.policy.outcome import Choice, Reason
from saar_router.policy.situation import Situation
from saar_router.policy.state import Owner, Recall
from saar_router.policy.turn import SideRequest, Turn
from saar_router.resources.decision import SessionPolicy
from tests.support.deciding import pool, table_of
from tests.support.manifests import decision


class Walk(Random):
    """One session with parallel branches: any earlier reply may be continued at any time."""

    def begin(self):
        self.session, self.now, self.replies, self.held = None, 0, [], 0
        self.reload()

    def chance(self, share=0.5):
        return self.random() < share

    def reload(self):
        manifests = [
            pool(
                name,
                self.randint(1, 2),
                quality=self.random(),
                cordoned=self.chance(0.2),
                contextLength=self.choice([None, 1000]),
            )
            for name in self.sample("abc", self.randint(2, 3))
        ]
        for name, matches in (("a-tools", [{"hasTools": True}]), ("b-rest", [])):
            rules = {
                "policy": self.choice(list(SessionPolicy)).value,
                "decisionDriftReset": self.chance(),
                "prefixCacheWeight": self.random(),
                "toolLoopHardLock": self.chance(0.8),
                "contextPortabilityHardLock": self.chance(0.8),
            }
            selector = {"type": self.choice(["Hybrid", "Static", "Random", "Stage"])}
            refs = self.sample("abc", self.randint(1, 3))
            if self.chance(0.8):
                spec = {"matches": matches, "selector": selector, "session": rules}
                manifests.append(decision(name, *refs, **spec))
        self.table = table_of(*manifests)

    def change_a_replica(self):
        replica = self.choice([r for p in self.table.pools.values() for r in p.replicas])
        replica.healthy, replica.draining = self.chance(), self.chance(0.3)

    def wait(self):
        self.now += 1000
        self.session = None if self.chance() else self.session

    def user_turn(self):
        if isinstance(choice := self.decide(Recall()), Choice):
            self.replies.append(Owner(choice.pool.name, choice.replica.id))

    def continue_a_reply(self):
        if not self.replies:
            return
        owner, stored, failed = self.choice(self.replies[-5:]), self.chance(), {}
        recall = Recall(state_owner=owner) if stored else Recall(call_owner=owner)
        facts = {"has_stored_state": stored, "has_tool_results": not stored}
        # Each attempt fails, until the policy gives up.
        while isinstance(choice := self.decide(recall, failed, **facts), Choice):
            if not stored and owner.pool not in self.table.pools:
                assert choice.reason in (Reason.OWNER_GONE, Reason.SIDE_REQUEST)
                return
            assert choice.locked
            assert choice.pool.name == owner.pool
            assert not stored or choice.replica.id == owner.replica
            failed.setdefault(choice.pool.name, set()).add(choice.replica.id)
            self.held += 1

    def continue_without_a_record(self):
        rules = [route.rules for route in self.table.routes.values()]
        if all(r.tool_loop_hard_lock and r.context_portability_hard_lock for r in rules):
            stored, recall = self.chance(), Recall(degraded=self.chance())
            choice = self.decide(recall, has_stored_state=stored, has_tool_results=not stored)
            if isinstance(choice, Choice):
                assert not recall.degraded
                assert choice.reason.startswith("owner_") or choice.beside_session

    def decide(self, recall, failed=(), **facts):
        recall.now, recall.session = self.now, self.session
        turn = Turn(
            model="auto",
            session_key="s",
            stated_demand=self.random(),
            draw=self.random(),
            has_tools=self.chance(),
            context_tokens=self.choice([10, 10, 10, 1200, 5000]),
            side_request=SideRequest.COMPACTION if self.chance(0.1) else None,
            **facts,
        )
        outcome = decide(Situation(turn, self.table, recall, failed=dict(failed)))
        if isinstance(outcome, Choice) and outcome.session:
            self.session = outcome.session
        return outcome


@pytest.mark.parametrize("seed", range(5))
def test_a_locked_turn_reaches_its_owner_or_nobody(seed):
    walk = Walk(seed)
    walk.begin()
    steps = [walk.reload, walk.change_a_replica, walk.wait, walk.continue_without_a_record]
    steps += [walk.user_turn, walk.continue_a_reply] * 4
    for _ in range(3000):
        walk.choice(steps)()
    assert walk.held > 300
