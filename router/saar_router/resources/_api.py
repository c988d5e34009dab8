"""The APIs in which a conversation can be held."""

from saar_router.resources.base import Keyword


class Api(Keyword):
    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"
