"""Whether an agent's recent tool steps show progress or trouble."""

import re
from collections.abc import Sequence

from saar_router.policy.turn import READ_STEPS, Activity, ToolStep

_STEADY_STEPS = 2

# Tools announce a failure where their output starts or ends. The same words in the middle
# are usually the contents of a file or a search, so they do not count.
_EDGE = 120
_OPENING = re.compile(
    r"""\W{0,4}(?:
        (?:tool_use_|[\w.]*)(?:error|exception)(?:\[\w+\])?(?::|>|\ executing|\ occurred)
      | error(?:\s|$) | an\ error\ occurred | traceback\ \( | fatal\b | panic: | npm\ err
      | fail(?:ed|ure)?\b(?!:?\ 0) | segmentation\ fault
      | (?:tests?|command|build|compilation|execution|request|apply_patch\ verification)
        \ (?:failed|timed\ out)
      | permission\ denied | no\ such\ file | timed\ out | unable\ to | could\ not | cannot\b
      | 错误[:：] | 錯誤[:：] | エラー[:：] | .{0,10}(?:失败|失敗)(?![:：\ ]*0)
    )""",
    re.VERBOSE,
)
_LAST_LINE = re.compile(
    r"(?:[\w.]*(?:error|exception)(?::|$)|fail(?:ed)?\b(?!:? 0)|fatal:|make.{0,4}: \*)"
)
# Each pattern runs only when its literal is present, which keeps a clean output cheap.
_SIGNS = tuple(
    (literal, re.compile(pattern))
    for literal, pattern in (
        (" fail", r"[1-9](?<!\w.)\d* (?:tests? )?fail(?:ed|ing|ures?)\b"),
        ("exit", r"exit(?:ed with)?[ _](?:code|status)\W{1,3}[1-9]"),
        ('error"', r'^\s*\{[^{]*"(?:is_?)?error": ?(?:"[^"]|\{ ?[^}]|true)'),
        ('"status"', r'^\s*\{[^{]*"status": ?"(?:error|fail)'),
        ("false", r'^\s*\{[^{]*"(?:success|ok)": ?false'),
        (": error", r"(?m)^\S+[\d)]: error\b"),
        ("not found", r": (?:command )?not found\s*$"),
        ("directory", r": no such file or directory\s*$"),
        ("denied", r": permission denied\s*$"),
    )
)


def has_failed(step: ToolStep) -> bool:
    if step.flagged_error:
        return True
    head, tail = step.output[:_EDGE].lower(), step.output[-_EDGE:].rstrip().lower()
    if _OPENING.match(head) or _LAST_LINE.match(tail, tail.rfind("\n") + 1):
        return True
    edges = head if len(step.output) <= _EDGE else f"{head}\n{tail}"
    return any(pattern.search(edges) for literal, pattern in _SIGNS if literal in edges)


def trouble(steps: Sequence[ToolStep]) -> float:
    """From 0 for steady work to 1 for stuck. One failure alone stays below a half."""
    recent = steps[-READ_STEPS:]
    if not recent:
        return 0.0
    weights = (0.4, 0.35, 0.25, 0.2, 0.1, 0.1)
    failures = sum(
        w for w, step in zip(weights, reversed(recent), strict=False) if has_failed(step)
    )
    # The same call with the same result teaches nothing. Any new call or result ends the spin.
    last_news = max(map(recent.index, recent))
    return min(1.0, max(failures, (len(recent) - 1 - last_news) * 0.3))


def is_struggling(activity: Activity) -> bool | None:
    """True for repeated errors or spinning, False for steady progress, else None."""
    if trouble(activity.steps) >= 0.5:
        return True
    latest = activity.steps[-_STEADY_STEPS:]
    if len(latest) == _STEADY_STEPS and not any(map(has_failed, latest)):
        return False
    return None
