"""One router process: its parts, its configuration, its tasks and its end."""
