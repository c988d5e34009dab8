"""Whose ratings count for a session, so that no caller takes over a decision that others share."""

from collections.abc import Mapping, Sequence
from statistics import median_low

from saar_router.policy._learned.evidence import Arm, Evidence, Experience, contrast
from saar_router.policy._signals.chance import point

BORROWED_RATINGS = 20
"""Another caller's ratings of a pool weigh no more than this many of one's own."""
_DEAREST_BORROWED = 2
"""Another caller's sessions count as at most this many times as dear as the usual ones."""
_HEARD_SHARE = 0.5
_MOST_CONSULTED = 32
_DISSENT_NATS = 4.5
_NOTHING = Evidence()

_Testimony = Sequence[Evidence]
"""For each arm."""


def trusted(experience: Experience, arms: Sequence[Arm], caller: str, seed: str) -> list[Evidence]:
    """For each arm, the caller's own ratings in full, and a bounded part of the others'.

    Each other caller is heard for only half of the sessions, so it has no say at all in the rest.
    """
    own = [experience.get(caller, {}).get(arm, _NOTHING) for arm in arms]
    lots = sorted((point(seed, "caller", name), name) for name in experience if name != caller)
    others = [(lot, _borrowed(experience[name], arms)) for lot, name in lots[:_MOST_CONSULTED]]
    others = [(lot, said) for lot, said in others if any(each.ratings for each in said)]
    dissenter = _dissenter(own, [said for _, said in others])
    heard = [said for lot, said in others if lot < _HEARD_SHARE and said is not dissenter]
    if not heard:
        return own
    usual = list(map(_usual_cost, own, zip(*(said for _, said in others), strict=True)))
    return _together([own, *(list(map(_capped, said, usual)) for said in heard)])


def _usual_cost(own: Evidence, others: Sequence[Evidence]) -> float:
    """Of a session on one arm: the caller's own, or else the middle one among the others."""
    sources = [own] if own.ratings else [each for each in others if each.ratings]
    return median_low(each.cost / each.ratings for each in sources) if sources else 0


def _capped(said: Evidence, usual_cost: float) -> Evidence:
    """Costs have no bound, so one caller's huge sessions could outweigh everyone's ratings."""
    return said._replace(cost=min(said.cost, _DEAREST_BORROWED * usual_cost * said.ratings))


def _borrowed(evidence: Mapping[Arm, Evidence], arms: Sequence[Arm]) -> _Testimony:
    found = (evidence.get(arm, _NOTHING) for arm in arms)
    return [
        _NOTHING.plus(each, BORROWED_RATINGS / each.ratings)
        if each.ratings > BORROWED_RATINGS
        else each
        for each in found
    ]


def _together(testimonies: Sequence[_Testimony]) -> list[Evidence]:
    by_arm = zip(*testimonies, strict=True)
    return [Evidence(*map(sum, zip(*each, strict=True))) for each in by_arm]


def _dissenter(own: _Testimony, others: Sequence[_Testimony]) -> _Testimony | None:
    """The other caller that the rest contradict most, if they clearly do."""
    # Between two strangers who disagree, nothing says which is right.
    if not others or (len(others) < 3 and not any(each.ratings for each in own)):
        return None
    everyone = _together([own, *others])

    def dissent(said: _Testimony) -> float:
        return max(
            contrast(n, successes, total.ratings - n, total.successes - successes)
            for (n, successes, _), total in zip(said, everyone, strict=True)
        )

    furthest = max(others, key=dissent)
    return furthest if dissent(furthest) > _DISSENT_NATS else None
