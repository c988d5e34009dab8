"""The local model that measures how alike two texts are."""
