"""What a turn means: which decision it matches, and how much it demands."""
