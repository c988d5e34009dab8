from itertools import product

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from saar_router._warnings.review import warnings
from saar_router._warnings.switch_price import priced_out
from saar_router.cli.main import app
from saar_router.policy.state import Session
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from tests.support import manifests
from tests.support.deciding import decided, pool, table_of
from tests.support.manifests import decision

SMALL = pool("small", quality=0.64, price={"input": 0.05, "cachedInput": 0.01})
LARGE = pool("large", quality=0.94, price={"input": 8, "cachedInput": 1.2})
JUDGE = {"judge": {"pool": "small"}}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saar.yaml"


@pytest.fixture
def warned(file):
    def check(*objects, **where):
        file.write_text(yaml.safe_dump_all(objects))
        load = FileLoad([file])
        assert load.faults == []
        return list(warnings(load.configuration, **where))

    return check


@pytest.mark.parametrize(
    ("first", "selector", "warning"),
    [
        ("a", {"judge": {"pool": "a"}}, "Hybrid ignores selector.judge"),
        ({"name": "a", "weight": 3}, {"type": "Static"}, "Static ignores weight"),
        ("a", {"type": "Classifier", "judge": {"pool": "a"}}, "have the same quality"),
    ],
)
def test_a_setting_without_effect_gets_a_warning(warned, first, selector, warning):
    (found,) = warned(pool("a"), pool("b"), decision("d", first, "b", selector=selector))
    assert warning in found.message


def test_every_keyword_in_another_case_gets_its_spelling(warned, file):
    session = {"policy": "sticky", "shadowPolicy": None, "ownerUnavailable": {"action": "WAIT"}}
    found = warned(
        pool("a", apis=["chat", "Messages"]),
        decision("d", "a", selector={"type": "static"}, session=session),
    )
    assert [(each.field, each.message.split()[-1]) for each in found] == [
        ("spec.external.apis[1]", "messages"),
        ("spec.selector.type", "Static"),
        ("spec.session.policy", "Sticky"),
        ("spec.session.ownerUnavailable.action", "Wait"),
    ]
    result = CliRunner().invoke(app, ["validate", "-f", str(file)])
    assert result.exit_code == 0
    assert "d: spec.session.policy: a cluster refuses sticky; write Sticky" in result.stderr


@pytest.mark.parametrize(
    ("price", "in_a_file", "in_a_cluster"),
    [
        ({"input": 8}, True, True),
        ({"input": 8, "cachedInput": None}, True, True),
        ({"input": 8, "cachedInput": 0}, False, True),
        ({"input": 8, "cachedInput": 1}, False, False),
        ({"output": 8}, False, False),
    ],
    ids=str,
)
def test_a_free_cache_gets_a_warning_unless_it_is_plainly_meant(
    warned, price, in_a_file, in_a_cluster
):
    for in_cluster, expected in ((False, in_a_file), (True, in_a_cluster)):
        found = warned(pool("a", price=price), in_cluster=in_cluster)
        assert [each.field for each in found] == ["spec.price.cachedInput"] * expected


@pytest.mark.parametrize(("replicas", "fields"), [(1, []), (3, ["spec.replicas"])])
def test_a_count_beside_autoscaling_gets_a_warning(warned, replicas, fields):
    scaled = manifests.pool("a", vllm={}, replicas=replicas, autoscaling={"maxReplicas": 4})
    assert [each.field for each in warned(scaled, in_cluster=True)] == fields


@pytest.mark.parametrize("selector", [{}, {"type": "Classifier", **JUDGE}], ids=str)
def test_a_price_above_the_gain_is_named_with_its_remedy(warned, selector):
    (found,) = warned(SMALL, LARGE, decision("d", "small", "large", selector=selector))
    for part in ("from small to large", "price is 0.57", "only 0.30", "session.policy: UserTurn"):
        assert part in found.message


@pytest.mark.parametrize(
    "spec",
    [
        {"selector": {"type": "Static"}},
        {"selector": {"type": "Random"}},
        {"selector": {"type": "Stage"}},
        {"selector": {"type": "Escalation", **JUDGE}},
        {"modelRefs": [{"name": "small"}, {"name": "large", "minDemand": 0}]},
        {"session": {"policy": "UserTurn"}},
        {"session": {"policy": "Lookahead"}},
        {"session": {"latchOnly": ["large"]}},
        {"session": {"prefixCacheWeight": 0.09}},
        {"session": {"idleTimeoutSeconds": 0}},
    ],
    ids=str,
)
def test_a_price_that_keeps_nobody_from_a_better_pool_gets_no_warning(warned, spec):
    assert warned(SMALL, LARGE, decision("d", "small", "large", **spec)) == []


def test_the_released_function_gives_the_warnings_as_text(warned, file):
    from saar_router.resources.checks import warnings as released

    (found,) = warned(SMALL, LARGE, decision("d", "small", "large"))
    assert list(released(FileLoad([file]).configuration)) == [f"RoutingDecision d: {found.message}"]


TENTHS = st.integers(0, 10).map(lambda n: n / 10)


@given(st.lists(st.tuples(TENTHS, TENTHS, st.none() | TENTHS), min_size=2, max_size=4), TENTHS)
def test_the_warning_comes_exactly_when_the_policy_holds_a_warm_session_down(tiers, weight):
    pools = [
        pool(f"p{n}", quality=quality, price={"input": price})
        for n, (quality, price, _) in enumerate(tiers)
    ]
    refs = [{"name": f"p{n}", "minDemand": demand} for n, (*_, demand) in enumerate(tiers)]
    route = decision("d", *refs, session={"prefixCacheWeight": weight / 2})
    table = table_of(*pools, route)
    demands = [0, 1, *(ref.min_demand for ref in table.routes["d"].refs)]

    held = set()
    for opening, later in product(demands, demands):
        first = decided(table, stated_demand=opening).pool
        session = Session(pool=first.name, decision="d", turns=20, cached_share=1)
        choice = decided(table, session, stated_demand=later, history_tokens=50_000)
        if choice.preferred.quality > choice.pool.spec.quality:
            held.add((first.name, choice.preferred.name))

    move = priced_out(parse_resource(route), {p.name: p for p in map(parse_resource, pools)})
    assert (move.current, move.better) in held if move else not held
