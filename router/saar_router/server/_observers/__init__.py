"""What follows a turn: traces, metrics, logs, presence and learning."""
