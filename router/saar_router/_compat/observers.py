"""What was called at a turn's end before there was a TurnResult."""

from saar_router.memory._ledger.contract import Batch
from saar_router.memory._ledger.recorder import Recorder
from saar_router.policy._lookahead.learning import lessons
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.protocols.passage import Passage
from saar_router.protocols.usage import Usage
from saar_router.server._inference.routing import Routing
from saar_router.server._observers import habits, presence


class SharedHabits(habits.SharedHabits):
    @staticmethod
    def learn(batch: Batch, situation: Situation, choice: Choice, usage: Usage) -> None:
        learnt = lessons(
            situation,
            choice,
            prompt_tokens=usage.prompt_tokens,
            cached_tokens=usage.cached_tokens,
            output_tokens=usage.completion_tokens,
        )
        habits.add_lessons(batch, learnt)


def note_presence(recorder: Recorder, routing: Routing, choice: Choice, passage: Passage) -> None:
    presence.note_presence(recorder, routing.situation, routing.request, choice, passage)
