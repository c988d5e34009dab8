"""The default estimate: the demand of the task that a conversation is at."""

from collections.abc import Sequence
from enum import Enum, auto

from saar_router.policy._signals.follow_up import invites_answer, shares_subject
from saar_router.policy._signals.notices import without_notices
from saar_router.policy._signals.progress import trouble
from saar_router.policy._signals.wording.reading import message_demand, role_of
from saar_router.policy._signals.wording.terms import Terms, terms_of
from saar_router.policy.turn import Activity

# Each is the share of the way to 1 that the sign, at its strongest, moves the estimate.
_TROUBLE = 0.8
_COMPLAINT = 0.4

_MOST_FOLLOW_UP_TERMS = 130
# These bound the time spent on earlier follow-ups. Effort is counted in terms.
_EFFORT_PER_TEXT, _MOST_EFFORT = 15, 50
_SURE_TASK_AFTER_QUESTION = 0.7
_NAMES_NO_WORK = 0.1
_MORE_THAN_A_CHORE = 0.45
_PASTE_ALONE = "<paste alone>"
_QUESTION_MARKS = frozenset("?？")
_QUESTIONS = frozenset(f"^ {word}" for word in ("which", "why", "how", "does", "is"))
_LOOKUPS = frozenset(["file", "files", "folder", "branch", "line", "lines", "version", "many"])


class _Move(Enum):
    NEW_TASK = auto()
    GREETING = auto()
    GO_ON = auto()
    ADDITION = auto()
    """It goes on, with words that may ask for more than the task did."""
    COMPLAINT = auto()


def conversation_demand(activity: Activity, last_demand: float | None = None) -> float:
    """`last_demand` is that of the session's previous turn."""
    *before, latest = map(without_notices, activity.user_texts or ("",))
    earlier = list(filter(None, before))
    terms = terms_of(latest)
    move = _Move.NEW_TASK
    if earlier or last_demand is not None:
        move = _move_of(latest, terms, invites_answer(activity.last_reply))
        if _PASTE_ALONE in terms.present and earlier[-1:] == [latest]:
            move = _Move.COMPLAINT

    steps = activity.steps
    if move in (_Move.NEW_TASK, _Move.GREETING):
        demand = message_demand(latest, terms)
        if earlier and move is _Move.NEW_TASK and latest == earlier[-1]:
            demand = _raised(demand, _COMPLAINT)
        elif earlier and _asks_about(latest, terms, earlier[-1]):
            demand = max(demand, _task_demand(earlier))
        else:
            # Failures from before a new task say nothing about it.
            steps = steps[-activity.steps_since_text :] if activity.steps_since_text else ()
        return _raised(demand, _TROUBLE * trouble(steps))

    demand = _raised(_after(_task_demand(earlier), move, latest, terms), _TROUBLE * trouble(steps))
    if last_demand is None:
        return demand
    # Within the tool loop that a complaint opened, the last demand already counts it.
    if move is _Move.COMPLAINT and not activity.steps_since_text:
        last_demand = _raised(last_demand, _COMPLAINT)
    return max(demand, last_demand)


def _move_of(text: str, terms: Terms, may_answer: bool) -> _Move:
    if not text:
        return _Move.GO_ON
    # A log or a traceback with no word of the user's is about the work at hand.
    unless_follow_up = _Move.ADDITION if _PASTE_ALONE in terms.present else _Move.NEW_TASK
    if len(terms.present) > _MOST_FOLLOW_UP_TERMS:
        return unless_follow_up
    role = role_of(terms)
    may_answer = may_answer and _QUESTION_MARKS.isdisjoint(terms.present)
    follows = role.continues + role.complains + may_answer * role.informs
    if role.greets > max(follows, role.task):
        return _Move.GREETING
    task = 1 - follows - role.greets
    if task > (_SURE_TASK_AFTER_QUESTION if may_answer else follows):
        return unless_follow_up
    if role.complains > max(follows - role.complains, task):
        return _Move.COMPLAINT
    return _Move.GO_ON if task < _NAMES_NO_WORK else _Move.ADDITION


def _task_demand(texts: Sequence[str]) -> float:
    """The demand of the latest task in `texts`, with what later messages made of it."""
    unread, effort = list(texts), 0
    follow_ups: list[tuple[_Move, str, Terms]] = []
    while unread:
        # When there is no time left to classify them, the longest is the likeliest task.
        text = unread.pop() if effort < _MOST_EFFORT else max(unread, key=len)
        terms = terms_of(text)
        if not unread or effort >= _MOST_EFFORT:
            break
        # The replies between these are not known, so each may have asked something.
        if (move := _move_of(text, terms, may_answer=True)) is _Move.NEW_TASK:
            break
        follow_ups.append((move, text, terms))
        effort += _EFFORT_PER_TEXT * (3 if "\n" in text else 1) + len(terms.present)
    else:
        return 0.0
    demand = message_demand(text, terms)
    for follow_up in reversed(follow_ups):
        demand = _after(demand, *follow_up)
    return demand


def _after(demand: float, move: _Move, text: str, terms: Terms) -> float:
    if move is _Move.COMPLAINT:
        return _raised(demand, _COMPLAINT)
    if move is _Move.ADDITION and (own := message_demand(text, terms)) > _MORE_THAN_A_CHORE:
        return max(demand, own)
    return demand


def _asks_about(text: str, terms: Terms, task: str) -> bool:
    """A question about the work is for the model that did it. A chore that names it is not."""
    return (
        not _QUESTIONS.isdisjoint(terms.present)
        and _LOOKUPS.isdisjoint(terms.present)
        and shares_subject(text, task)
    )


def _raised(demand: float, share: float) -> float:
    return demand + share * (1 - demand)
