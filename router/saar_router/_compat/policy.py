"""Steps of the policy that have since been cut differently."""

from saar_router.policy._lookahead.learning import with_trail
from saar_router.policy._selection.candidates import suited, uncordoned
from saar_router.policy.outcome import Choice, Refusal
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation


def eligible(situation: Situation, route: Route) -> list[Ref] | Refusal:
    refs = suited(situation, route)
    return refs if isinstance(refs, Refusal) else uncordoned(situation, route, refs)


def leave_trail(situation: Situation, choice: Choice) -> None:
    noted = with_trail(situation, choice)
    choice.session, choice.demand = noted.session, noted.demand
