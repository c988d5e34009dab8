"""What a host knows of a reply, so far or at its end."""

import msgspec


class ReplyFacts(msgspec.Struct, kw_only=True, gc=False):
    now: float
    replay_id: str = ""
    prompt_tokens: int
    """The whole prompt, including what was read from the cache or written to it."""
    cached_tokens: int | None = None
    written_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """The pool did not report all of these counts."""
    called_tool: bool = False
    finished: bool = True
    """It ended, and without an error."""
    place: str = ""
    """Names its place in the conversation, if it or the one before is unfinished."""
