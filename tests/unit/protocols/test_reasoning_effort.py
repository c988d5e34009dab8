import pytest

from saar_router.policy._signals.matching import Matcher
from saar_router.protocols.facts import read_turn
from saar_router.protocols.identity import identify
from saar_router.protocols.requests import parse_request
from saar_router.resources.match import Match, ReasoningEffort
from saar_router.resources.pool import Api
from tests.unit.protocols.passing import body_for

FIELDS = {
    Api.CHAT: "reasoning_effort",
    Api.RESPONSES: "reasoning",
    Api.MESSAGES: "output_config",
}


def matched_efforts(api, fields):
    request = parse_request(api, body_for(api, [{"role": "user", "content": "hi"}], **fields))
    turn = read_turn(request, identify({}), {}, "")
    return [
        effort
        for effort in ReasoningEffort
        if Matcher([Match.model_validate({"reasoningEffort": [effort.value]})]).holds(turn, None)
    ]


def stating(api, effort):
    return {FIELDS[api]: effort if api is Api.CHAT else {"effort": effort, "summary": "auto"}}


@pytest.mark.parametrize("api", Api)
def test_each_effort_matches_in_any_letter_case(api):
    for effort in ReasoningEffort:
        assert matched_efforts(api, stating(api, effort.value)) == [effort]
        assert matched_efforts(api, stating(api, effort.upper())) == [effort]


@pytest.mark.parametrize("api", Api)
@pytest.mark.parametrize("value", ["ultra", "", None, 3, True, ["high"], {"high": 1}])
def test_an_unknown_or_ill_typed_effort_matches_nothing(api, value):
    assert matched_efforts(api, stating(api, value)) == []
    assert matched_efforts(api, {FIELDS[api]: value}) == []


@pytest.mark.parametrize("api", Api)
def test_another_apis_field_is_not_read(api):
    others = [stating(other, "high") for other in Api if other is not api]
    assert matched_efforts(api, others[0] | others[1]) == []
