"""Who waits for a full pool, and which replica takes a turn. Time is passed in."""
