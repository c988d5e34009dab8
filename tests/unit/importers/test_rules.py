"""Semantic Router's signals and rule trees, checked through the router's own matcher."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router.importers.source import SourceError
from saar_router.policy._signals.matching import Matcher
from saar_router.policy.turn import Turn
from tests.support.importing import imported

SIGNALS = {
    "keywords": [
        {"name": "any", "operator": "OR", "keywords": ["red", "green"]},
        {"name": "both", "operator": "AND", "keywords": ["red", "blue"]},
        {"name": "neither", "operator": "NOR", "keywords": ["green", "blue"]},
        {"name": "pattern", "operator": "OR", "method": "regex", "keywords": ["gre+n"]},
    ],
    "context": [
        {"name": "middle", "min_tokens": "1K", "max_tokens": "2K"},
        {"name": "long", "min_tokens": 2000},
    ],
}
MEANINGS = {
    ("keyword", "any"): lambda words, tokens: "red" in words or "green" in words,
    ("keyword", "both"): lambda words, tokens: "red" in words and "blue" in words,
    ("keyword", "neither"): lambda words, tokens: "green" not in words and "blue" not in words,
    ("keyword", "pattern"): lambda words, tokens: "green" in words,
    ("context", "middle"): lambda words, tokens: 1000 <= tokens <= 2000,
    ("context", "long"): lambda words, tokens: tokens >= 2000,
}
REQUESTS = list(
    product(product(("", "red"), ("", "green"), ("", "blue")), (999, 1000, 1999, 2000, 2001))
)


def leaf(kind, name):
    return {"type": kind, "name": name}


def group(operator, *conditions):
    return {"operator": operator, "conditions": list(conditions)}


def trees(leaves):
    return st.recursive(
        st.sampled_from([leaf(*signal) for signal in leaves]),
        lambda inner: (
            inner.map(lambda part: group("NOT", part))
            | st.tuples(st.sampled_from(["AND", "OR"]), st.lists(inner, max_size=3)).map(
                lambda drawn: group(drawn[0], *drawn[1])
            )
        ),
        max_leaves=7,
    )


def source_holds(rule, words, tokens, is_law=False):
    if "type" in rule:
        meaning = MEANINGS.get((rule["type"], rule["name"]))
        return meaning(words, tokens) if meaning else is_law
    results = [source_holds(part, words, tokens, is_law) for part in rule["conditions"]]
    return {"AND": all(results), "OR": any(results), "NOT": not any(results)}[rule["operator"]]


def with_rules(rules, signals=SIGNALS):
    decision = {"name": "it", "rules": rules, "modelRefs": [{"model": "m"}]}
    return imported({"routing": {"signals": signals, "decisions": [decision]}})


def predicate(result):
    if "it" not in result.decisions:
        return lambda text, tokens=0: False
    matcher = Matcher(result.decisions["it"].matches)
    return lambda text, tokens=0: matcher.holds(
        Turn(model="auto", user_text=text, context_tokens=tokens), {}
    )


def with_signal(kind, family, **signal):
    return with_rules(leaf(kind, "s"), {family: [{"name": "s", **signal}]})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(trees(MEANINGS))
def test_any_rule_tree_matches_exactly_what_its_source_does(rules):
    holds = predicate(with_rules(rules))
    for words, tokens in REQUESTS:
        assert holds(" ".join(words), tokens) == source_holds(rules, words, tokens)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(trees([("keyword", "both"), ("context", "middle"), ("domain", "law")]))
def test_a_condition_that_cannot_be_carried_is_named_and_never_widens_a_decision(rules):
    result = with_rules(rules)
    holds = predicate(result)
    assert ("domain law" in result.notes) == ("law" in str(rules))
    for (words, tokens), is_law in product(REQUESTS, (True, False)):
        assert holds(" ".join(words), tokens) <= source_holds(rules, words, tokens, is_law)


def test_the_branches_without_a_lost_condition_stay():
    result = with_rules(group("OR", leaf("domain", "law"), leaf("keyword", "any")))
    assert [match.keywords for match in result.decisions["it"].matches] == [["red", "green"]]
    assert "matches less" in result.notes


def test_a_decision_that_loses_every_branch_is_printed_as_a_comment():
    result = with_rules(group("AND", leaf("keyword", "any"), group("NOT", leaf("pii", "ssn"))))
    assert result.decisions == {}
    assert "#   name: it\n" in result.printed
    assert "commented out: SAAR cannot test pii ssn" in result.notes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the IT desk", True),
        ("make it so", False),
        ("EXIT", False),
        ("in C++.", True),
        ("in Cxx", False),
        ("请重构它", True),
    ],
)
def test_case_sensitive_keywords_stay_whole_literal_words(text, expected):
    result = with_signal("keyword", "keywords", case_sensitive=True, keywords=["IT", "C++", "重构"])
    assert predicate(result)(text) is expected


@pytest.mark.parametrize("case_sensitive", [False, True])
def test_a_keyword_list_too_long_for_one_field_is_split(case_sensitive):
    words = [f"w{number}" for number in range(300)]
    holds = predicate(
        with_signal("keyword", "keywords", keywords=words, case_sensitive=case_sensitive)
    )
    assert [holds(word) for word in ("w0", "w256", "w299", "w300")] == [True, True, True, False]


def test_an_embedding_signal_keeps_its_examples_and_threshold():
    result = with_signal(
        "embedding", "embeddings", threshold=0.7, candidates=["a", "b"], aggregation_method="mean"
    )
    (match,) = result.decisions["it"].matches
    assert (match.similar_to, match.min_similarity) == (["a", "b"], 0.7)
    assert "another embedding model" in result.notes
    assert "not the mean: it matches more" in result.notes


def test_inexact_keywords_are_flagged():
    result = with_signal("keyword", "keywords", keywords=["urgent"], method="bm25")
    assert "a decision that negates it matches more" in result.notes


def test_offered_tools_become_has_tools():
    feature = {"type": "count", "source": {"type": "tool_definition"}}
    result = with_signal("conversation", "conversation", feature=feature, predicate={"gte": 1})
    assert result.decisions["it"].matches[0].has_tools is True


@pytest.mark.parametrize(
    ("kind", "family", "signal"),
    [
        ("keyword", "keywords", {"method": "regex", "keywords": ["a(?=b)"]}),
        ("embedding", "embeddings", {"threshold": 0.5, "negative_candidates": ["b"]}),
        ("embedding", "embeddings", {"threshold": 0.5, "query_modality": "image"}),
        ("input_modality", "input_modality", {"modality": "audio"}),
        (
            "conversation",
            "conversation",
            {
                "feature": {"type": "count", "source": {"type": "tool_definition"}},
                "predicate": {"gte": 3},
            },
        ),
    ],
)
def test_a_signal_with_no_equivalent_is_left_out(kind, family, signal):
    result = with_signal(kind, family, **signal)
    assert result.decisions == {}
    assert f"routing.signals.{family}[s]: left out" in result.notes


def test_rules_that_multiply_out_too_far_are_refused_by_name():
    signals = {"keywords": [{"name": f"k{n}", "keywords": [f"w{n}"]} for n in range(60)]}
    pairs = [
        group("OR", leaf("keyword", f"k{n}"), leaf("keyword", f"k{n + 30}")) for n in range(30)
    ]
    result = with_rules(group("AND", *pairs), signals)
    assert result.decisions == {}
    assert "more than 64 match entries" in result.notes


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"operator": "AND", "condition": [leaf("keyword", "any")]}, "neither type nor conditions"),
        (group("XOR", leaf("keyword", "any")), "must be AND, OR or NOT"),
        (group("NOT", leaf("keyword", "any"), leaf("keyword", "both")), "exactly one"),
        (group("OR", leaf("keyword", "any"), None), "is empty"),
        (group("AND", "keyword"), "must hold keys and values"),
    ],
)
def test_a_malformed_rule_is_an_error_and_no_catch_all(rules, message):
    with pytest.raises(SourceError, match=message):
        with_rules(rules)


def test_misspelled_rules_are_an_error_and_no_catch_all():
    with pytest.raises(SourceError, match="has rule, but no rules"):
        imported({"decisions": [{"rule": leaf("keyword", "any"), "modelRefs": [{"model": "m"}]}]})
