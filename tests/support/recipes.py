"""The recipes in docs/reference/outcomes.md."""

from tests.support import pasting

PAGE = pasting.PAGE.parent / "reference" / "outcomes.md"


def recipes(root):
    """The CI step, the hook's settings, the hook's script and the SDK's call."""
    return pasting.pasted("Recipes", root, PAGE)
