from saar_operator.plan._status.traffic import decision_traffic
from saar_router.cluster._contract.report import DecisionFigures, OutcomeFigures, Traffic


def headline(figures):
    traffic = Traffic(decisions={"d": DecisionFigures(outcomes=figures)})
    return decision_traffic(traffic, "d").model_dump(exclude_none=True)["outcomes"]


def test_a_decision_shows_its_success_rate_with_the_interval():
    assert headline(OutcomeFigures(40, 20, 0.75, (0.531, 0.888), 0.3, 0.4)) == {
        "sessions": 40,
        "rated": 20,
        "successPercent": 75,
        "costPerSession": 0.3,
        "costPerSuccess": 0.4,
        "summary": "75% (53% to 89%)",
    }


def test_without_ratings_it_claims_no_success_rate():
    assert headline(OutcomeFigures(40)) == {"sessions": 40, "rated": 0, "costPerSession": 0}
