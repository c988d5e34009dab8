import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router.policy._signals.demand import estimate_demand, is_follow_up
from saar_router.policy.turn import Activity, ToolStep

HARD = (
    "Refactor the payment module to use async IO, then migrate its callers and fix this:\n"
    'Traceback (most recent call last):\n  File "pay.py", line 3, in charge\nKeyError: 7'
)
FAILING = tuple(ToolStep("shell", f"try {n}", "Error: no such target") for n in range(3))
PASSING = tuple(ToolStep("shell", f"try {n}", "done") for n in range(3))

FOLLOW_UPS = [
    "go on",
    "Go ahead.",
    "go\xa0on",
    "yes",
    "ok",
    "Thanks, please continue",
    "Let’s do it",
    "option 2",
    "B",
    "why?",
    "try again with a smaller batch",
    "Now do the same for the billing module",
    "Yes, but keep the old interface",
    "why does it hang?",
    "Is that thread-safe?",
    "still failing on Windows",
    "继续",
    "好的，请继续。",
    "还是报错",
    "続けて",
    "はい、お願いします",
    "Продолжай",
    "",
]
NEW_AND_EASY = [
    "hi",
    "Thanks!",
    "What is the capital of France?",
    "Ok thanks. What's 2+2?",
    "Now tell me a joke",
    "What time is it in Tokyo?",
    "Is Pluto still a planet?",
    "Translate this to French: good morning",
    "Write a function that reverses a string.",
    "By the way, is it cold in Oslo?",
    "1+1=？",
    "法国的首都是哪里？",
    "你好",
    "フランスの首都はどこですか？",
]


def demand(*texts, **rest):
    return estimate_demand(Activity(texts, **rest))


@pytest.mark.parametrize(
    "text",
    [
        HARD,
        "Design a lock-free queue and prove that it is linearizable.",
        "请重构这个模块，修复并发死锁问题，并证明其正确性。",
        "このモジュールをリファクタリングして、デッドロックの原因を調査してください。",
        "请重构这个模块，修复并发死锁问题，并证明其正确性。\n" + "lock.take()  # 先加锁\n" * 200,
    ],
)
def test_hard_tasks_are_high(text):
    assert demand(text) > 0.8


@pytest.mark.parametrize(
    "text", ["Fix the failing test in auth.py", "Prove that there are infinitely many primes."]
)
def test_ordinary_tasks_lie_between(text):
    assert 0.3 < demand(text) < 0.75


@pytest.mark.parametrize("text", FOLLOW_UPS)
def test_a_follow_up_keeps_a_hard_task_hard(text):
    assert is_follow_up(text)
    assert demand(HARD, text) >= demand(HARD)


@pytest.mark.parametrize("text", NEW_AND_EASY)
@pytest.mark.parametrize("reply", ["Done.", "Shall I commit?"])
def test_a_new_easy_message_owes_nothing_to_the_past(text, reply):
    assert not is_follow_up(text)
    assert demand(HARD, text, steps=FAILING, last_reply=reply) == demand(text) < 0.3


def test_go_on_refers_to_the_latest_task_only():
    easy = "What is the capital of France?"
    assert demand(HARD, easy, "go on") == demand(easy)
    assert demand(easy, HARD, "go on", "thanks", "go on") >= demand(HARD)


def test_answers_to_the_assistant_continue_the_task():
    texts = (HARD, "Python 3.12", "My account is mia_3668")
    assert demand(*texts, last_reply="Which account shall I use?") >= demand(HARD)
    assert demand(*texts, last_reply="All done.") < 0.3


def test_a_message_on_the_same_subject_continues_the_task():
    assert demand(HARD, "Which callers use the payment module?") >= demand(HARD)


def test_a_follow_up_can_make_an_easy_task_hard():
    assert demand("Write a queue.", "Now prove it free of deadlocks.") > 0.8


def test_failing_tools_raise_an_easy_task():
    passing = demand("Run the build.", steps=PASSING, steps_since_text=3)
    failing = demand("Run the build.", steps=FAILING, steps_since_text=3)
    assert passing < 0.35 < 0.8 < failing
    assert demand("Run the build.", "go on", steps=FAILING) == failing


@pytest.mark.parametrize("again", ["That is wrong.", "Sort the list.", "不对"])
def test_a_complaint_or_a_repeated_request_raises_the_demand(again):
    assert demand("Sort the list.", again) > demand("Sort the list.", "go on") + 0.2


def test_padding_alone_does_not_make_a_task_hard():
    assert demand("Say hello. " + "la " * 3000) < 0.6


def test_a_task_after_a_long_paste_is_read():
    paste = "INFO request served\n" * 400
    assert demand(paste + "Debug the deadlock.") > demand(paste + "Any news?") + 0.3


texts = st.one_of(st.text(max_size=300), st.sampled_from([*FOLLOW_UPS, HARD, "\ud800", "?", "…"]))
steps = st.lists(st.builds(ToolStep, texts, texts, texts, st.booleans()), max_size=4).map(tuple)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(texts, max_size=6), steps, texts, st.integers(0, 5))
def test_any_activity_has_a_demand_from_0_to_1(user_texts, steps, reply, since):
    assert 0 <= estimate_demand(Activity(tuple(user_texts), steps, reply, since)) <= 1
