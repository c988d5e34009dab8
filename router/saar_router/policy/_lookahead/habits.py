"""What Lookahead knows of a decision's traffic: a table of counts that any router can add to.

Every field is a sum to which a turn adds about 1 or less, so halving the table ages all of it
alike. A session's end is never counted: it shows as a state's turns that no move follows.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

FADE_ABOVE = 30_000
"""The table is halved when its sum passes this, which is after about 5,000 turns."""

STAGE_STARTS = (1, 2, 3, 5, 8, 13, 21, 34, 55)
"""A session's age in turns is known by the stage that it falls in."""

LONGEST_RUN = 3
_MAX_GROWTH = 64
_LARGE_PROMPT = 1e6
_MAX_OUTPUT_THOUSANDS = 16
_PRIOR_TURNS = 2


class State(NamedTuple):
    """A turn, as far as it says something about the next."""

    preferred: str
    """The preferred pool, which stands for the demand tier."""
    locked: bool
    run: int
    """How many turns in a row were locked, or free, up to `LONGEST_RUN`."""
    stage: int

    def key(self) -> str:
        return f"{self.preferred},{self.locked:d},{self.run},{self.stage}"

    @classmethod
    def from_key(cls, key: str) -> "State":
        preferred, locked, run, stage = key.split(",")
        return cls(preferred, locked == "1", int(run), int(stage))


def stage_of(earlier_turns: int) -> int:
    return bisect(STAGE_STARTS, earlier_turns)


def move_field(before: State, after: State) -> str:
    return f"move {before.key()} {after.key()}"


def turn_counts(
    state: State,
    pool: str,
    *,
    warm: bool,
    cached_share: float,
    growth: float,
    prompt_tokens: int,
    output_tokens: int,
) -> dict[str, float]:
    """`growth` is the prompt's size over that of the session's first."""
    cache = f"{'warm' if warm else 'cold'} {pool}"
    return {
        f"turn {state.key()}": 1,
        f"served {cache}": 1,
        f"cached {cache}": cached_share,
        f"growth {state.stage}": math.log(min(_MAX_GROWTH, max(1, growth)), _MAX_GROWTH),
        f"prompt {state.stage}": math.log(max(1, prompt_tokens), _LARGE_PROMPT),
        "output thousands": min(_MAX_OUTPUT_THOUSANDS, output_tokens / 1000),
        "output share": output_tokens / max(1, prompt_tokens + output_tokens),
    }


class Habits:
    """A table, read. States that name a pool which the decision no longer has are left out."""

    def __init__(self, counts: Mapping[str, float], pools: Collection[str]) -> None:
        fields: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for field, count in counts.items():
            kind, _, subject = field.partition(" ")
            fields[kind][subject] = count
        self._served, self._cached = fields["served"], fields["cached"]

        every = {State.from_key(key): count for key, count in fields["turn"].items()}
        self.turns = {state: count for state, count in every.items() if state.preferred in pools}
        self.moves = {
            tuple(map(State.from_key, keys.split())): count
            for keys, count in fields["move"].items()
        }
        total = sum(every.values()) or 1
        self.output_tokens = 1000 * fields["output"].get("thousands", 0) / total
        self.output_share = fields["output"].get("share", 0) / total

        by_stage: defaultdict[int, float] = defaultdict(float)
        for state, count in every.items():
            by_stage[state.stage] += count
        self.prompt_tokens = _geometric_means(fields["prompt"], by_stage, _LARGE_PROMPT)
        """By stage, the usual prompt."""
        growth = _geometric_means(fields["growth"], by_stage, _MAX_GROWTH)
        average = sum(growth[stage] * count for stage, count in by_stage.items()) / total or 1
        self.prompt_sizes = [size / average for size in growth]
        """By stage, a prompt's size relative to the average prompt of the same session."""

    def cached_share(self, pool: str, *, warm: bool) -> float:
        """What the pool has reported, drawn toward the other pools while it has served little."""
        kind = "warm " if warm else "cold "
        served, cached = (
            sum(count for key, count in table.items() if key.startswith(kind))
            for table in (self._served, self._cached)
        )
        usual = cached / served if served else 0
        own = self._cached.get(kind + pool, 0) + _PRIOR_TURNS * usual
        return min(1, own / (self._served.get(kind + pool, 0) + _PRIOR_TURNS))


def _geometric_means(
    logs: Mapping[str, float], turns: Mapping[int, float], base: float
) -> list[float]:
    """By stage. One that no session has reached is taken to be like the one before."""
    means: list[float] = []
    mean = 1.0
    for stage in range(len(STAGE_STARTS) + 1):
        if turns.get(stage, 0) >= 1:
            mean = base ** min(2, logs.get(str(stage), 0) / turns[stage])
        means.append(mean)
    return means
