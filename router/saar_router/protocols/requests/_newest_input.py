"""What the user has just sent, as against what the history still holds."""

from saar_router.protocols.requests._images import members_of, read_node
from saar_router.protocols.requests.base import Request
from saar_router.protocols.requests.size import PromptSize


def brings_image(request: Request) -> bool:
    """Only the last message counts, since clients resend a refused one before the next."""
    history = request.history
    newest = next((entry for entry in reversed(history.tail) if entry.role == "user"), None)
    # Chat has no images in tool results, so clients put those in a user message behind them.
    if newest is None or history.result_ids:
        return False
    entries = zip(history.entries, members_of(request.fields[request.history_field]), strict=True)
    message = next(raw for entry, raw in entries if entry is newest)
    size = PromptSize(b"")
    size.scan([read_node(message).content])
    return size.has_images
