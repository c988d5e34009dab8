"""The recipes in docs/guides/new-model.md."""

from tests.support import pasting

PAGE = pasting.DOCS / "guides" / "new-model.md"


def recipes(root):
    """The CI step, the hook's settings, the hook's script and the SDK's call."""
    return pasting.pasted("Recipes", root, PAGE)
