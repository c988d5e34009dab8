"""Says once that a client sends no session id."""

import logging

from saar_router.memory._ledger.trace import Trace

log = logging.getLogger(__name__)


class IdentityWarning:
    def __init__(self) -> None:
        self._has_warned = False

    def note(self, trace: Trace) -> None:
        if trace.lacks_session and not self._has_warned:
            self._has_warned = True
            log.warning(
                "A request came without a session id. Locks still hold, but each user turn is "
                "routed as new; send x-session-id. saar_requests_without_session_total counts them."
            )
