"""The one way to call a pool, and the router's own calls."""
