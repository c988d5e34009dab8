"""Puts a draw of the Learned selector into words."""

from saar_router.policy._learned.draw import TRIAL_RATINGS, Draw, Estimate, Ground

_GROUNDS: dict[str, str] = {
    Ground.TRIAL: f"Learned tries {{}}, which has fewer than {TRIAL_RATINGS} ratings.",
    Ground.SPOT_CHECK: "Learned drew {} at random, as a spot check.",
    Ground.KEPT: "Learned keeps the session on {}.",
    Ground.PARENT: "Learned gives a sub-agent its parent's pool, {}.",
}


def draw_sentence(draw: Draw) -> str:
    if wording := _GROUNDS.get(draw.ground):
        return wording.format(draw.pool)
    return f"Learned drew {draw.pool}, from which it expects {_expectation(draw.pools[0])}."


def draw_lines(draw: Draw) -> list[str]:
    return [
        f"{each.pool}: on trial, with {each.ratings:g} ratings"
        if each.value is None
        else f"{each.pool}: {_expectation(each)}; worth {each.value:.4g}, "
        f"drawn as {each.drawn_value:.4g}"
        for each in draw.pools
    ]


def _expectation(each: Estimate) -> str:
    return f"{each.success:.0%} success at {each.cost:.4g} a session, on {each.ratings:g} ratings"
