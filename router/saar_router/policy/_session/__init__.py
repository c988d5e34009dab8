"""Whether a session stays or moves: ownership, the locks and the session rules."""
