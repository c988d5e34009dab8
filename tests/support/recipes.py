"""The recipes in docs/outcomes.md."""

from tests.support import pasting

PAGE = pasting.PAGE.with_name("outcomes.md")


def recipes(root):
    """The CI step, the hook's settings, the hook's script and the SDK's call."""
    return pasting.pasted("Recipes", root, PAGE)
