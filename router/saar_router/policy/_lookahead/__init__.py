"""The Lookahead policy: what it learns, and how it plans."""
