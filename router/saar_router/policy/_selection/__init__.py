"""Who may serve a turn, and which pool and replica it prefers."""
