"""What a spent budget does to a turn, and what a turn is expected to cost."""
