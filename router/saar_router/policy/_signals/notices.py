"""What clients put ahead of the user's words, or send in their place.

Only the default estimate leaves these out. Calibration files and the places of stored calls rely
on protocols/boilerplate.py giving the texts that it always gave.
"""

import re

_MOST_NOTICES = 12
_WHOLE_MESSAGES = ("[SYSTEM NOTIFICATION", "Stop hook feedback:")
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_NOTICE = re.compile(
    r"""\s{0,40}(?:
        <( ide_selection | ide_opened_file | task-notification | subagent_notification
         | command-name | command-message | command-args | local-command-stderr
         | bash-input | bash-stdout | bash-stderr | user_shell_command | turn_aborted
         | image(?=\ name=) )[>\ ]
        | \[Image(?:\ \#\d+|:\ [^\]\n]{1,300})\]
    )""",
    re.VERBOSE,
)


def without_notices(text: str) -> str:
    if text.startswith("#"):
        return text.rpartition(_AFTER_EDITOR_CONTEXT)[2].lstrip()
    if text.startswith(_WHOLE_MESSAGES):
        return ""
    for _ in range(_MOST_NOTICES):
        if not (notice := _NOTICE.match(text)):
            break
        text = text[notice.end() :]
        if tag := notice[1]:
            text = text.split(f"</{tag}>", 1)[-1]
    return text.lstrip()
