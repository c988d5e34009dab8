import pytest

from saar_router.resources.parsing import parse_resource
from saar_router.server._callers.claims import matching_caller
from tests.support.manifests import caller


def match(claims, **wanted):
    callers = [parse_resource(caller(name, claims=each)) for name, each in wanted.items()]
    assert matching_caller(claims, callers) == matching_caller(claims, callers[::-1])
    return matching_caller(claims, callers)


@pytest.mark.parametrize(
    ("wanted", "claims", "matches"),
    [
        ({"groups": "pay"}, {"groups": "pay"}, True),
        ({"groups": "pay"}, {"groups": ["ops", "pay"]}, True),
        ({"groups": "pay"}, {"groups": ["payments", "Pay"]}, False),
        ({"groups": "pay"}, {"groups": "ex pay"}, False),
        ({"groups": "pay"}, {"groups": {"pay": True}}, False),
        ({"groups": "null"}, {"groups": None}, False),
        ({"groups": "pay", "tier": "2"}, {"groups": ["pay"]}, False),
        ({"groups": "pay", "tier": "2"}, {"groups": ["pay"], "tier": 2}, True),
        ({"email_verified": "true"}, {"email_verified": True}, True),
        ({"email_verified": "true"}, {"email_verified": 1}, False),
        ({"scope": "llm"}, {"scope": "openid llm"}, True),
        ({"realm_access.roles": "pay"}, {"realm_access": {"roles": ["pay"]}}, True),
        ({"realm_access.roles": "pay"}, {"realm_access": "pay"}, False),
        ({"https://example.com/teams": "pay"}, {"https://example.com/teams": ["pay"]}, True),
        ({}, {"groups": "pay"}, False),
    ],
)
def test_a_caller_needs_all_of_its_claims(wanted, claims, matches):
    assert match(claims, team=wanted) == ("team" if matches else None)


def test_of_several_callers_the_one_with_most_claims_wins_and_then_the_first_name():
    claims = {"sub": "ada", "groups": ["pay", "ops"]}
    teams = {"pay": {"groups": "pay"}, "ops": {"groups": "ops"}}

    assert match(claims, **teams) == "ops"
    assert match(claims, **teams, solo={"groups": "pay", "sub": "ada"}) == "solo"
