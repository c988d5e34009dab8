import pytest
from hypothesis import given
from hypothesis import strategies as st

from saar_router.policy.outcome import Cause
from saar_router.policy.turn import Turn
from tests.support.deciding import decided, pool, table_of
from tests.support.manifests import decision


def matches(match, **facts):
    table = table_of(pool("p"), decision("d", "p", matches=[match]))
    return getattr(decided(table, **facts), "cause", None) is not Cause.NO_MATCH


@pytest.mark.parametrize(
    ("keyword", "text", "expected"),
    [
        ("api", "Call the API.", True),
        ("api", "the capital", False),
        ("c++", "port it to C++17", True),
        ("unit test", "write a unit\n  test", True),
        ("a.b", "axb", False),
        ("größe", "die GRÖẞE", True),
        ("café", "cafés", False),
        ("重构", "请重构这个函数", True),
        ("bug", "这个bug很难", True),
    ],
)
def test_keywords_are_whole_words_in_any_case(keyword, text, expected):
    assert matches({"keywords": [keyword]}, user_text=text) is expected


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1).filter(str.strip))
def test_any_keyword_finds_itself_and_is_never_read_as_a_pattern(keyword):
    assert matches({"keywords": [keyword]}, user_text=f"({keyword})")
    assert not matches({"keywords": [keyword]}, user_text="")


@pytest.mark.parametrize(
    ("match", "meets", "fails"),
    [
        ({"regex": r"^fix #\d+"}, {"user_text": "fix #12"}, {"user_text": "Fix #12"}),
        ({"headers": {"X-Task": "a"}}, {"headers": {"x-task": "a"}}, {"headers": {"x-task": "A"}}),
        ({"callers": ["ci"]}, {"caller": "ci"}, {"caller": "c"}),
        ({"minContextTokens": 10}, {"context_tokens": 10}, {"context_tokens": 9}),
        ({"maxContextTokens": 0}, {"context_tokens": 0}, {"context_tokens": 1}),
        ({"hasTools": False}, {}, {"has_tools": True}),
        ({"hasImages": True}, {"has_images": True}, {}),
        ({"subagent": True}, {"subagent": True}, {}),
        ({"reasoningEffort": ["xhigh", "max"]}, {"reasoning_effort": lambda: "max"}, {}),
        (
            {"not": {"keywords": ["a"], "hasTools": True}},
            {"user_text": "a"},
            {"user_text": "a", "has_tools": True},
        ),
        (
            {"keywords": ["a"], "allOf": [{"keywords": ["b"]}]},
            {"user_text": "b a"},
            {"user_text": "a"},
        ),
    ],
)
def test_each_condition(match, meets, fails):
    assert matches(match, **meets)
    assert not matches(match, **fails)


def test_a_pool_that_supports_no_tools_is_no_candidate_for_a_turn_with_tools():
    table = table_of(pool("a", supports={"tools": False}), pool("b"), decision("d", "a", "b"))
    assert [decided(table, has_tools=tools).pool.name for tools in (False, True)] == ["a", "b"]


def test_the_highest_priority_wins_and_ties_go_by_name():
    table = table_of(
        pool("p"),
        decision("z", "p", priority=1, matches=[{"keywords": ["x"]}, {"keywords": ["y"]}]),
        decision("b", "p"),
        decision("a", "p"),
    )
    assert [decided(table, user_text=text).route.name for text in "xyw"] == ["z", "z", "a"]


def test_only_a_star_is_special_in_a_model_name():
    table = table_of(pool("p"), decision("d", "p", models=["claude-*", "gpt-4.1", "x[1m]"]))
    for known in ("claude-", "claude-opus[1m]", "gpt-4.1", "x[1m]"):
        assert decided(table, model=known).pool.name == "p"
    for unknown in ("claude", "a-claude-b", "gpt-4x1", "x1", "auto"):
        assert decided(table, model=unknown).cause is Cause.UNKNOWN_MODEL


_TEXT_CONDITIONS = st.sampled_from(
    [
        {"keywords": ["b"]},
        {"hasTools": False},
        *({"regex": r} for r in ("(?i)A$", "^a", "a|c", r"\Qa", r"\Qc\E", "(?P<n>c)", "(?s)a.b")),
    ]
)
_MATCHES = st.builds(
    lambda wanted, unwanted: wanted | ({"not": unwanted} if unwanted else {}),
    _TEXT_CONDITIONS,
    st.none() | _TEXT_CONDITIONS,
)


@given(
    st.lists(st.lists(_MATCHES, min_size=1, max_size=2), min_size=2, max_size=4), st.text("aAbc \n")
)
def test_decisions_match_together_as_each_does_alone(decisions, text):
    manifests = (decision(f"d{n}", "p", matches=each) for n, each in enumerate(decisions))
    table = table_of(pool("p"), *manifests)
    routes, turn = table.routes.values(), Turn(model="auto", user_text=text)
    first = next((route for route in routes if route.matcher.holds(turn, None)), None)
    assert decided(table, user_text=text).route is first
