import pytest

from saar_router.policy._signals.demand import demand_in_session, estimate_demand
from saar_router.policy.turn import Activity, ToolStep, Turn
from training.demand import examples, measures
from training.demand.measures import BOTTOM, MIDDLE, TOP, pool_of

EASY, HARD = "Fix the typo in the design doc", "Port this module to Rust"
MEDIUM = "Add retries with backoff to the upload client"
LOGS = [
    "2031-05-01 10:00:01 ERROR [worker-3] deadlock detected, replication lag\n" * 40,
    "connection lost, replica stalled, leader election failed\n" * 60,
    "".join(f"tests/test_consensus.py::test_race_{n} PASSED\n" for n in range(70)),
    'Traceback (most recent call last):\n  File "raft.py", line 3, in vote\nKeyError: 7\n',
]
STEPS = tuple(ToolStep("shell", f"try {n}", "done") for n in range(12))


def demand(*texts, **rest):
    return estimate_demand(Activity(texts, **rest))


def in_session(last_demand, *texts, **rest):
    turn = Turn(model="auto", user_text=texts[-1], activity=lambda: Activity(texts, **rest))
    return demand_in_session(turn, None, last_demand)


def test_the_test_prompts_reach_their_pools():
    rows = examples.read(measures.TEST_PROMPTS)
    found = measures.agreement([row.label for row in rows], [demand(row.text) for row in rows])
    assert found.pairs > 0.9
    assert found.easy > 0.7
    assert found.medium > 0.55
    assert found.hard > 0.85


def test_the_test_conversations_end_on_the_right_pool():
    assert {(kind, text) for kind, text, right in measures.conversations() if not right} == set()


@pytest.mark.parametrize(("text", "pool"), [(EASY, BOTTOM), (MEDIUM, MIDDLE), (HARD, TOP)])
@pytest.mark.parametrize(
    "form",
    [
        "{text}\n{log}",
        "{log}{text}",
        "{log}\n{text}\n\n{log}",
        "Here's the log:\n```\n{log}```\n{text}",
    ],
)
def test_a_pasted_log_does_not_drown_the_request(text, pool, form):
    assert {pool_of(demand(form.format(text=text, log=log))) for log in LOGS} == {pool}


def test_steady_work_does_not_make_a_task_harder():
    assert demand(MEDIUM, "go ahead", steps=STEPS) == demand(MEDIUM)


def test_a_task_is_found_behind_many_follow_ups():
    assert demand("hi", HARD, "yes", "ok, go on", "continue", "keep going") == demand(HARD)


def test_each_complaint_counts_and_stays_counted():
    once = demand(EASY, "that is wrong")
    assert demand(EASY, "that is wrong", "go ahead") == once
    assert demand(EASY, "that is wrong", "still wrong") > once


def test_a_chore_that_comes_round_again_is_no_complaint():
    assert demand("commit it", HARD, "commit it") == demand("commit it")


def test_the_session_stands_in_for_a_task_that_the_request_lacks():
    assert in_session(0.9, "go ahead") == 0.9
    assert pool_of(in_session(0.9, "now commit it")) == BOTTOM
    assert pool_of(in_session(0.5, "that is still wrong")) == TOP


def test_a_complaint_counts_once_in_its_tool_loop():
    texts = (MEDIUM, "that is still wrong")
    opened = in_session(demand(MEDIUM), *texts)
    assert in_session(opened, *texts, steps=STEPS, steps_since_text=12) == opened


NOTICES = [
    "<task-notification>\n<task-id>b1</task-id>\n<status>completed</status>\n</task-notification>",
    "<ide_selection>The user selected the lines 1 to 2 from a.py:\nimport os\n</ide_selection>",
    "<command-name>/model</command-name>\n  <command-message>model</command-message>\n"
    "  <command-args></command-args>",
    "<bash-input>ls</bash-input>\n<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>",
    "<turn_aborted>\nThe user interrupted the previous turn on purpose.\n</turn_aborted>",
    "<image name=[Image #1]>\n</image>\n[Image #1]",
    "# Context from my IDE setup:\n\n## Active file: raft/election.rs\n\n## My request for Codex:",
]


@pytest.mark.parametrize(
    "notice", [*NOTICES, "Stop hook feedback:\n[npm run lint]: 3 errors", "[SYSTEM NOTIFICATION]"]
)
def test_a_clients_notice_is_no_new_task(notice):
    assert demand(HARD, notice) == demand(HARD, notice, notice, "go ahead") == demand(HARD)
    assert demand(notice, EASY, notice, notice) == demand(EASY)


@pytest.mark.parametrize("notice", NOTICES)
def test_the_words_behind_a_notice_count_alone(notice):
    assert demand(HARD, f"{notice}\ngo ahead") == demand(HARD)
    assert demand(HARD, f"{notice}\n{EASY}") == demand(EASY)


@pytest.mark.parametrize("log", LOGS, ids=range(len(LOGS)))
def test_a_paste_alone_belongs_to_the_task(log):
    assert demand(HARD, log, "go ahead") == demand(HARD, log) >= demand(HARD)
    assert in_session(0.9, HARD, LOGS[0], LOGS[1], log) >= 0.9
    assert demand(EASY, log, log) > demand(EASY, log)
